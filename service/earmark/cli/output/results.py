"""Where the command's results go: standard output, or a folder."""

import json
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from rich.console import Console

from earmark.cli.output.result_names import result_name, result_stems, rttm_ids, short_stem
from earmark.cli.output.terminal import show
from earmark.errors import InvalidOptionError
from earmark.exports import EXPORTS, Export, Format
from earmark.exports.result_folder import NotWrittenError, ResultFolder, replace_file
from earmark.exports.tables import write_rttm
from earmark.options import Options
from earmark.results import Analysis
from earmark.sources.listing import File
from earmark.sources.names import folded

# These name the file in every record, so several files can share one output.
_JOINABLE = (Format.JSON, Format.CSV, Format.RTTM, Format.LABEL_STUDIO)
_PICTURE = ".png"


def _check_joinable(format: Format | None) -> None:
    if format and format not in _JOINABLE:
        raise InvalidOptionError(
            f"The format {format} holds one recording, and there are several. Add --output-dir."
        )


class Outputs:
    """Without a format, results are shown as tables. `plot` holds the options of the analysis.

    `export` takes the place of the format's own.
    """

    def __init__(
        self,
        inputs: Sequence[File],
        format: Format | None,
        folder: Path | None,
        *,
        plot: Options | None,
        force: bool = False,
        export: Export | None = None,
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
        self._own_export = export
        self._folder = ResultFolder(folder, force=force) if folder else None
        self._stems = result_stems(inputs)
        self._rttm_ids = rttm_ids(inputs) if format is Format.RTTM else {}
        self._taken = set(map(folded, self._stems.values()))
        self._console = Console(highlight=False)
        self._tasks: list[object] = []
        self._printed = False

    def write(self, item: File, analysis: Analysis) -> None:
        """`NotExportableError` and `NotWrittenError` concern only this recording."""
        if self._format is None:
            show(self._console, analysis)
        else:
            self._export(item, analysis, self._format)
        if self._plot:
            self._draw(item, analysis, self._plot)
        self._retire(item, keeping=self._stems[item])

    def fail(self, item: File) -> None:
        """This recording has no result now, so an earlier one must not pass for it."""
        self._retire(item, keeping=None)

    def _export(self, item: File, analysis: Analysis, format: Format) -> None:
        export = self._own_export or EXPORTS[format]
        rttm_id = self._rttm_ids.get(item)
        text = write_rttm(analysis, rttm_id) if rttm_id else export.write(analysis)
        if self._folder:
            name = result_name(self._stems[item], export.suffix)
            self._folder.write(name, text.encode())
        elif format is Format.LABEL_STUDIO:
            self._tasks += json.loads(text)
        else:
            self._print(text.partition("\n")[2] if format is Format.CSV and self._printed else text)

    def _draw(self, item: File, analysis: Analysis, options: Options) -> None:
        from earmark.cli.output.plot import draw_plot

        name = result_name(self._stems[item], _PICTURE)
        picture = draw_plot(item.location, analysis, options)
        if self._folder:
            self._folder.write(name, picture)
        elif self._force or not Path(name).exists() or _is_plot(Path(name)):
            replace_file(Path(name), picture)
        else:
            raise NotWrittenError(f"{name} is another picture. Move it, or add --force.")

    def _retire(self, item: File, *, keeping: str | None) -> None:
        """Under both of its stems, since a new neighbour of the same name changes the stem."""
        if not (self._folder and self._format):
            return
        others = {s for s in (short_stem(item), item.name) if folded(s) not in self._taken}
        for stem in ({self._stems[item]} | others) - {keeping}:
            self._folder.retire(result_name(stem, EXPORTS[self._format].suffix))
            if self._plot:
                self._folder.retire(result_name(stem, _PICTURE))

    def close(self) -> None:
        if self._tasks:
            self._print(json.dumps(self._tasks, ensure_ascii=False) + "\n")

    def _print(self, text: str) -> None:
        if self._printed:  # a file without a known extension may turn out to be audio too
            _check_joinable(self._format)
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
        self._printed = True


def _is_plot(path: Path) -> bool:
    """A picture editor would have replaced the name of the software."""
    with path.open("rb") as file:
        return b"Software\0Matplotlib" in file.read(200)
