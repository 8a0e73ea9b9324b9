"""Where the command's results go: standard output, or a folder."""

import json
import sys
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console

from earmark.cli.output.result_folder import NotWrittenError, ResultFolder, replace_file
from earmark.cli.output.result_names import result_name, result_stems, short_stem
from earmark.cli.output.terminal import show
from earmark.clock import STEP_SECONDS
from earmark.errors import EarmarkError, InvalidOptionError
from earmark.exports import EXPORTS, Format
from earmark.options import Options
from earmark.results import Analysis
from earmark.sources.finding import Input

# These name the file in every record, so several files can share one output.
_JOINABLE = (Format.JSON, Format.CSV, Format.RTTM, Format.LABEL_STUDIO)
_PICTURE = ".png"


def _check_joinable(format: Format | None) -> None:
    if format and format not in _JOINABLE:
        raise InvalidOptionError(
            f"The format {format} holds one recording, and there are several. Add --output-dir."
        )


class Outputs:
    """Without a format, results are shown as tables. `plot` holds the options of the analysis."""

    def __init__(
        self,
        inputs: Sequence[Input],
        format: Format | None,
        folder: Path | None,
        *,
        plot: Options | None,
        force: bool = False,
    ) -> None:
        if plot and not find_spec("matplotlib"):
            raise InvalidOptionError(
                "--plot needs Matplotlib. In Earmark's folder, run: pip install '.[plot]'"
            )
        if not folder and sum(item.expected for item in inputs) > 1:
            _check_joinable(format)
        self._format = format
        self._plot = plot
        self._force = force
        self._folder = ResultFolder(folder, force=force) if folder else None
        self._stems = result_stems(inputs)
        self._taken = {stem.casefold() for stem in self._stems.values()}
        self._console = Console(highlight=False)
        self._tasks: list[object] = []
        self._printed = False

    def write(self, item: Input, analysis: Analysis) -> None:
        """`NotExportableError` and `NotWrittenError` concern only this recording."""
        if self._format is None:
            show(self._console, analysis)
        else:
            self._export(item, analysis, self._format)
        if self._plot:
            self._draw(item, analysis, self._plot)
        self._retire(item, keeping=self._stems[item])

    def fail(self, item: Input) -> None:
        """This recording has no result now, so an earlier one must not pass for it."""
        self._retire(item, keeping=None)

    def _export(self, item: Input, analysis: Analysis, format: Format) -> None:
        export = EXPORTS[format]
        text = export.write(analysis)
        if self._folder:
            name = result_name(self._stems[item], export.suffix)
            self._folder.write(name, text.encode(), partial(_on_steps, from_s=analysis.audio.start))
        elif format is Format.LABEL_STUDIO:
            self._tasks += json.loads(text)
        else:
            self._print(text.partition("\n")[2] if format is Format.CSV and self._printed else text)

    def _draw(self, item: Input, analysis: Analysis, options: Options) -> None:
        from earmark.cli.output.plot import draw_plot

        name = result_name(self._stems[item], _PICTURE)
        picture = draw_plot(item.path, analysis, options)
        if self._folder:
            self._folder.write(name, picture, _is_plot)
        elif self._force or not Path(name).exists() or _is_plot(Path(name)):
            replace_file(Path(name), picture)
        else:
            raise NotWrittenError(f"{name} is another picture. Move it, or add --force.")

    def _retire(self, item: Input, *, keeping: str | None) -> None:
        """Under both of its stems, since a new neighbour of the same name changes the stem."""
        if not (self._folder and self._format):
            return
        others = {s for s in (short_stem(item), str(item.name)) if s.casefold() not in self._taken}
        for stem in ({self._stems[item]} | others) - {keeping}:
            self._folder.retire(result_name(stem, EXPORTS[self._format].suffix), _on_steps)
            if self._plot:
                self._folder.retire(result_name(stem, _PICTURE), _is_plot)

    def close(self) -> None:
        if self._tasks:
            self._print(json.dumps(self._tasks, ensure_ascii=False) + "\n")

    def _print(self, text: str) -> None:
        if self._printed:  # a file without a known extension may turn out to be audio too
            _check_joinable(self._format)
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
        self._printed = True


def _on_steps(path: Path, *, from_s: float = 0.0) -> bool:
    """Whether a file holds segments that all begin and end where a model's can."""
    from earmark.labels import read_label_file

    try:
        spans = [span for labelling in read_label_file(path) for span in labelling.spans]
    except EarmarkError:
        return False
    last_s = max((span.end for span in spans), default=0)  # may be the recording's end
    times = [span.start for span in spans] + [span.end for span in spans if span.end < last_s]
    steps = [(time - from_s) / STEP_SECONDS for time in times]
    return all(abs(step - round(step)) < 0.01 for step in steps)


def _is_plot(path: Path) -> bool:
    """A picture editor would have replaced the name of the software."""
    with path.open("rb") as file:
        return b"Software\0Matplotlib" in file.read(200)
