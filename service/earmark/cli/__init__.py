"""The `earmark` command."""

import io
import os
import sys
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from earmark.errors import EarmarkError

_OWN_COMMANDS = ("detect", "serve", "worker")
_REFUSED = 2


def _print_version(asked: bool) -> None:
    if asked:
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


def main() -> None:
    # Set before NumPy loads: its threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name that the terminal cannot spell
        sys.stdout.reconfigure(errors="backslashreplace")
    from earmark.cli.detect import detect
    from earmark.cli.serve import serve, worker

    app = typer.Typer(
        callback=_root, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )
    for command in (detect, serve, worker):
        app.command()(command)
    # The trainer's commands plug in from outside, so the service never imports the trainer.
    if not set(sys.argv[1:2]).intersection(_OWN_COMMANDS):
        for plugin in entry_points(group="earmark.commands"):
            app.command(plugin.name)(plugin.load())
    try:
        app(prog_name="earmark")
    except (EarmarkError, OSError) as error:
        print(f"earmark: {error}", file=sys.stderr)
        sys.exit(_REFUSED)
