"""The `earmark` command."""

import gc
import io
import os
import sys
from pkgutil import resolve_name
from typing import Annotated

import typer

from earmark.errors import EarmarkError

# By name, so that a command loads only its own libraries.
_COMMANDS = {
    "detect": "earmark.cli.commands.detect:detect",
    "labels": "earmark.cli.commands.labels:labels",
    "cut": "earmark.cli.commands.cut:cut",
    "index": "earmark.cli.commands.index:index",
    "search": "earmark.cli.commands.search:search",
    "report": "earmark.cli.commands.report:report",
    "export": "earmark.cli.commands.export:export",
    "corrections": "earmark.cli.commands.corrections:corrections",
    "forget": "earmark.cli.commands.forget:forget",
    "serve": "earmark.cli.commands.serve:serve",
    "worker": "earmark.cli.commands.serve:worker",
}
_REFUSED = 2


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"earmark {version('earmark')}")
        raise typer.Exit


def _root(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Time-stamped speech, music, applause and laughter in any audio or video file."""


def _commands_for(arguments: list[str]) -> dict[str, str]:
    if arguments and arguments[0] in _COMMANDS:
        return {arguments[0]: _COMMANDS[arguments[0]]}
    from importlib.metadata import entry_points

    # The trainer's commands plug in from outside, so the service never imports the trainer.
    return _COMMANDS | {own.name: own.value for own in entry_points(group="earmark.commands")}


def main() -> None:
    # Set before NumPy loads: its threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot spell
        sys.stdout.reconfigure(errors="backslashreplace")
    app = typer.Typer(
        callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    # What imports make lasts to the end. Searching it for garbage would slow start and exit.
    gc.disable()
    for name, function in _commands_for(sys.argv[1:]).items():
        app.command(name)(resolve_name(function))
    gc.freeze()
    gc.enable()
    try:
        app(prog_name="earmark")
    except (EarmarkError, OSError) as error:
        print(f"earmark: {error}", file=sys.stderr)
        sys.exit(_REFUSED)
