"""Corrected recordings as a corpus: one table that the trainer reads."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from earmark.archive.corrections.document import clipped, extent_of
from earmark.archive.records import Stored, open_audio, read_recording
from earmark.archive.tenant import Tenant
from earmark.errors import SourceUnavailableError
from earmark.exports.result_folder import ResultFolder
from earmark.exports.tables import csv_text
from earmark.intervals import Interval, without
from earmark.sources.locations import in_bucket

_TABLE = "corpus.csv"
_AUDIO = "audio"
_HEADER = ("file", "start", "end", "label", "group", "certainty")
_ANY_LABEL, _UNSURE = "*", "unsure"
# The trainer takes a span that runs past the end as ending there.
_FAR_S = 86_400.0


@dataclass
class Corpus:
    table: Path
    recordings: int = 0
    left_out: list[tuple[str, str]] = field(default_factory=list)  # names and reasons


def write_corpus(tenant: Tenant, ids: Sequence[str], folder: Path, *, force: bool) -> Corpus:
    """Writes nothing if no recording can go in."""
    corpus, included = Corpus(folder / _TABLE), []
    for recording_id in ids:
        with tenant.reading() as connection:
            stored = read_recording(tenant, connection, recording_id)
        try:
            if stored.corrections:
                included.append((_file_for(stored, folder), _Checked.of(stored)))
        except SourceUnavailableError as error:
            corpus.left_out.append((stored.recording.name, str(error)))
    if included:
        labels = sorted({label for _, checked in included for label in checked.seen})
        rows = [(file, *row) for file, checked in included for row in checked.rows(labels)]
        ResultFolder(folder, force=force).write(_TABLE, csv_text([_HEADER, *rows]).encode())
    corpus.recordings = len(included)
    return corpus


@dataclass(frozen=True)
class _Checked:
    """What a person has vouched for. The rest of the file is marked as unsure."""

    spans: list[tuple[float, float, str]]
    seen: dict[str, list[Interval]]
    start: float
    end: float
    reaches_the_end: bool
    group: str  # copies of one file must not fall on both sides of a split

    @classmethod
    def of(cls, stored: Stored) -> "_Checked":
        corrections, audio = stored.corrections, stored.document.analysis.audio
        assert corrections
        start, end = extent_of(audio)
        spans = [(s.start, s.end, s.label) for s in clipped(corrections.segments, (start, end))]
        whole = stored.part.end is None or end < stored.part.end
        labels = [*stored.document.analysis.results[0].totals, *corrections.seen]
        seen = {label: corrections.seen.get(label, []) for label in labels}
        return cls(spans, seen, start, end, whole, stored.row.content_hash)

    def rows(self, all_labels: Sequence[str]) -> Iterator[tuple[str | float, ...]]:
        if not self.spans:
            yield "", "", "", self.group, ""
        for span in self.spans:
            yield *span, self.group, ""
        unsure = [
            (*span, x)
            for x in all_labels
            for span in without((self.start, self.end), self.seen.get(x, ()))
        ]
        if self.start:
            unsure.append((0, self.start, _ANY_LABEL))
        if not self.reaches_the_end:
            unsure.append((self.end, self.end + _FAR_S, _ANY_LABEL))
        for span in unsure:
            yield *span, self.group, _UNSURE


def _file_for(stored: Stored, folder: Path) -> str:
    """The source itself, or a copy where the table could not name it."""
    if stored.part.track is not None or stored.part.channel is not None:
        raise SourceUnavailableError(
            "One track or channel of it was analysed, and a corpus names whole files. "
            "Save that sound as a file, and index it."
        )
    with open_audio(stored) as file:
        location = stored.location or ""
        if location.isprintable() and location == location.strip() and not in_bucket(location):
            return location
        suffix = Path(location).suffix
        copy = f"{_AUDIO}/{stored.recording.id}{suffix if suffix[1:].isalnum() else ''}"
        (folder / _AUDIO).mkdir(parents=True, exist_ok=True)
        with (folder / copy).open("wb") as output:
            shutil.copyfileobj(file, output)
        return copy
