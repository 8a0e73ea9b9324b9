"""One label file, from its path to its spans."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath
from typing import BinaryIO

import chardet

from earmark.labels.captions import of_best_model
from earmark.labels.documents import read_json
from earmark.labels.lines import read_lines, read_rttm
from earmark.labels.markers import read_final_cut
from earmark.labels.names import grouped, match
from earmark.labels.spans import LabelFileError, Labelling, NotLabelsError, Span
from earmark.labels.subtitles import read_subtitles
from earmark.labels.table_checks import check_table
from earmark.labels.tables import Row, labellings_of, read_rows
from earmark.labels.textgrid import read_textgrid
from earmark.sources.files import open_file
from earmark.sources.listing import File

MAX_BYTES = 100_000_000
MAX_UPLOAD_BYTES, MAX_UPLOAD_LINES = 20_000_000, 200_000
# Unicode and the code pages of Windows. A few words cannot tell more than these apart.
_ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 "
    "cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp874 cp932 cp949 gb18030 big5"
)


def _read_table(text: str, source: str) -> list[Labelling]:
    rows = read_rows(text, source)
    # Audacity's columns under a header are still Audacity's lines, which may be typed loosely.
    if rows is None or (rows and _is_audacity(rows[0]) and source.lower().endswith(".txt")):
        return read_lines(text, source)
    check_table(rows, source)
    return labellings_of(rows)


def _is_audacity(row: Row) -> bool:
    columns = [(column.name, column.unit) for column in row.columns.values()]
    return columns == [("start", 1), ("end", 1), ("label", 1)]


TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".ann", ".lab")
SUBTITLE_SUFFIXES = (".vtt", ".srt")
_Reader = Callable[[str, str], list[Labelling]]
_READERS: dict[str, _Reader] = {
    **dict.fromkeys(TABLE_SUFFIXES, _read_table),
    **dict.fromkeys(SUBTITLE_SUFFIXES, read_subtitles),
    **dict.fromkeys((".json", ".jsonl"), read_json),
    ".rttm": read_rttm,
    ".textgrid": read_textgrid,
    ".xml": read_final_cut,
}
SUFFIXES = tuple(_READERS)


def read_label_file(path: Path) -> list[Labelling]:
    """What the file says about each recording. A file without spans may name none."""
    read = _reader(str(path))
    with open_file(path) as file:
        return list(map(of_best_model, read(read_text(file, str(path)), str(path))))


def spans_for(path: Path, recording: PurePath) -> list[Span]:
    """The spans that a file is sure of for one recording, by start."""
    return _only(read_label_file(path), str(path), os.path.abspath(recording))


def spans_by_name(path: Path, files: Sequence[File]) -> dict[str, list[Span] | LabelFileError]:
    """The same for each file of a listing, or else why there are none for it."""
    found = read_label_file(path)
    named = {labelling.recording for labelling in found} - {""}
    if len(named) == 1 and sum(file.expected for file in files) > 1:
        raise LabelFileError(
            f"{path} holds the segments of {named.pop()!r:.80} only, and there are several "
            "recordings. Cut that one, or give a file that covers them all."
        )
    # A picture or a note must not compete with the recording whose stem it shares.
    recordings = {file.name: os.path.abspath(file.path) for file in files if file.expected}
    matched, by_name = match(found, str(path), recordings), grouped(found)
    for name in (file.name for file in files if not file.expected):
        own = by_name.get(name) if named else found
        matched[name] = LabelFileError(f"{path} does not name it.") if own is None else own
    return {name: _sure_spans(own) for name, own in matched.items()}


def spans_in(upload: BinaryIO, name: str, recording: PurePath) -> list[Span]:
    """As `spans_for`, under a server's tighter limits. `name` gives the format."""
    read = _reader(name)
    text = read_text(upload, name, most_bytes=MAX_UPLOAD_BYTES)
    if text.count("\n") > MAX_UPLOAD_LINES:
        raise LabelFileError(
            f"{name} has over {MAX_UPLOAD_LINES:,} lines. Send only this recording's labels."
        )
    return _only(list(map(of_best_model, read(text, name))), name, str(recording))


def _only(found: list[Labelling], source: str, path: str) -> list[Span]:
    spans = _sure_spans(match(found, source, {path: path})[path])
    if isinstance(spans, LabelFileError):
        raise spans
    return spans


def _sure_spans(found: list[Labelling] | LabelFileError) -> list[Span] | LabelFileError:
    if isinstance(found, LabelFileError):
        return found
    if any(labelling.skipped for labelling in found):
        return LabelFileError(f"{found[0].origin} was skipped or never labelled. Label it first.")
    spans = [span for labelling in found for span in labelling.spans if span.sure]
    return sorted(spans, key=lambda span: (span.start, span.end))


def read_text(file: BinaryIO, name: str, *, most_bytes: int = MAX_BYTES) -> str:
    if file.seek(0, os.SEEK_END) > most_bytes:
        raise LabelFileError(f"{name} is larger than {most_bytes // 10**6} MB. Split it.")
    file.seek(0)
    content = file.read()
    found = chardet.detect(content, max_bytes=most_bytes, include_encodings=_ENCODINGS.split())
    if not found["encoding"]:
        raise NotLabelsError(f"{name} is not a text file. Export it as text.")
    return re.sub(r"\r+\n?", "\n", content.decode(found["encoding"], errors="replace"))


def _reader(name: str) -> _Reader:
    if not (read := _READERS.get(PurePath(name).suffix.lower())):
        raise NotLabelsError(
            f"{name} is no label file that Earmark reads. Give one of {', '.join(SUFFIXES)}."
        )
    return read
