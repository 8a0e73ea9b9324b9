"""Cuts as work for a child process, where a decoder's crash costs only one file."""

import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, BinaryIO

from earmark.cutting.cutter import Cutter
from earmark.cutting.destinations import OneFile, Staging, Zip, full_disk_named
from earmark.cutting.manifest import MANIFEST_NAME, as_text, rows_of
from earmark.cutting.plan import cut_stem, refuse_if_empty
from earmark.cutting.time_map import Cut
from earmark.exports.text import safe_name
from earmark.labels import spans_in
from earmark.progress import Progress

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser


@dataclass(frozen=True)
class CutIntoFolder:
    """Its one file is the source."""

    cutter: Cutter
    staging: Staging

    def run(self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Progress) -> Cut:
        return self.cutter.cut(files[0], self.staging, analyser, on_progress)[0]


@dataclass(frozen=True)
class Download:
    name: str
    media_type: str
    warnings: list[str]  # their codes


@dataclass(frozen=True)
class CutIntoFile:
    """Its files are the source, the output, and a label file if that has a name."""

    cutter: Cutter
    labels_name: str | None
    as_zip: bool

    def run(
        self, analyser: "Analyser", files: Sequence[BinaryIO], on_progress: Progress
    ) -> Download:
        (source, output, *beside), cutter = files, self.cutter
        if self.labels_name is not None:
            (labels := beside[0]).seek(0)
            spans = spans_in(labels, self.labels_name, PurePosixPath(cutter.name))
            cutter = replace(cutter, segments=spans)
        output.seek(0)
        with full_disk_named():
            if self.as_zip:
                with zipfile.ZipFile(output, "w") as archive:
                    cut, _ = cutter.cut(source, members := Zip(archive), analyser, on_progress)
                    refuse_if_empty(cut)
                    if cutter.options.manifest:
                        rows = rows_of(cut, cutter.options, cutter.name)
                        members.add_text(MANIFEST_NAME, as_text(rows))
                name = cut_stem(safe_name(cutter.stem), cutter.options) + ".zip"
                media_type = "application/zip"
            else:
                cut, media_type = cutter.cut(source, OneFile(output), analyser, on_progress)
                name = cut.files[0].name
            output.flush()
        return Download(name, media_type, list(dict.fromkeys(w.code for w in cut.warnings)))
