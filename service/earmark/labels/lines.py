"""A span per line and no header: Audacity's labels, DCASE's older tables, and RTTM."""

import csv
import re
from collections.abc import Iterator

from earmark.labels.captions import refuse_transcript
from earmark.labels.spans import EVERY_LABEL, LabelFileError, Labelling, NotLabelsError, Span
from earmark.labels.times import is_time, parse_time
from earmark.sources.listing import has_media_suffix

# Longer lines are prose, and only their beginning is looked at.
_LONGEST_LINE = 10_000
# Line types of RTTM that describe speakers or the structure of sentences, and no sound.
_RTTM_REMARKS = {
    "SPKR-INFO",
    "SEGMENT",
    "NO_RT_METADATA",
    "FILLER",
    "EDIT",
    "IP",
    "SU",
    "CB",
    "A/P",
}
_RTTM_SOUNDS = {"SPEAKER", "LEXEME", "NON-SPEECH", "NON-LEX", "NOSCORE"}


def read_lines(text: str, source: str) -> list[Labelling]:
    """Lines of `[file [scene]] start end label`, `file labels` or `file`, under any title."""
    rows: list[tuple[str, list[str], int | None]] = []  # with the place of the start
    strays, titles = [], []
    for origin, line in _numbered(text, source):
        cells = _cells(line)
        named = has_media_suffix(cells[0])
        timed = [is_time(cell) for cell in cells]
        at = next((n for n in range(2 + named) if timed[n : n + 2] == [True, True]), None)
        if at is not None or (named and len(cells) <= 2 and not any(timed)):
            rows.append((origin, cells, at))
        elif rows or named or timed[0] or (len(cells) > 2 and any(timed[:3])):
            strays.append(origin)
        else:
            titles.append(origin)
    if strays or (titles and not rows):
        error = LabelFileError if len(rows) >= len(strays) > 0 else NotLabelsError
        raise error(
            f"{(strays or titles)[0]}: this is no Audacity label, and no row under a header. "
            "Write start, end and label with tabs between."
        )
    if rows and all(at is None for _, _, at in rows):
        if all(len(cells) == 1 for _, cells, _ in rows):
            raise NotLabelsError(f"{source} only lists files. Add each one's label after a tab.")
        refuse_transcript(("".join(cells[1:]) for _, cells, _ in rows), source)
    found: dict[str, Labelling] = {}
    for origin, cells, at in rows:
        recording = "" if at == 0 else cells[0]
        _mark(found.setdefault(recording, Labelling(recording, origin)), cells, at, origin)
    return list(found.values())


def _mark(labelling: Labelling, cells: list[str], at: int | None, origin: str) -> None:
    if at is None:
        labels = re.split("[;,]", "".join(cells[1:]))
        labelling.spans += [Span(x.strip(), origin=origin) for x in labels if x.strip()]
        return
    label, *rest = cells[at + 2 :] or [""]
    if rest and is_time(label):
        raise LabelFileError(
            f"{origin}: there are more than two numbers before the label. "
            "Add a header that names the columns, such as start, end and label."
        )
    start = parse_time(cells[at], "the start", origin)
    labelling.mark(label, start, parse_time(cells[at + 1], "the end", origin), origin)


def _cells(line: str) -> list[str]:
    """Audacity writes tabs. A spreadsheet or a person may have used another separator."""
    if has_media_suffix(line) and not re.search(r"[\t;|,]", line):
        return [line]
    # A comma between digits is a decimal one, unless only commas part the line's numbers.
    marks = re.findall(r"[;|]|(?<!\d),|,(?!\d)|,(?=[\d.:]+,)|(?<=\d) (?=[\d.])", line)
    separator = "\t" if "\t" in line else next(iter(marks), " ")
    reader = csv.reader([line[:_LONGEST_LINE]], delimiter=separator, skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader)]
    if separator == " ":  # the label is all that follows the times
        first = next((n for n, cell in enumerate(cells) if is_time(cell)), len(cells))
        cells = [" ".join(cells[:first]), *cells[first : first + 2], " ".join(cells[first + 2 :])]
    return [cell for cell in cells if cell] or [""]


def read_rttm(text: str, source: str) -> list[Labelling]:
    found: dict[str, Labelling] = {}
    lines = [(o, line.split()) for o, line in _numbered(text, source) if not line.startswith(";;")]
    with_turns = {fields[1] for _, fields in lines if fields[1:] and fields[0].upper() == "SPEAKER"}
    for origin, fields in lines:
        kind = fields[0].upper()
        if kind not in _RTTM_REMARKS | _RTTM_SOUNDS:
            raise LabelFileError(f"{origin}: RTTM has no lines of type {kind!r:.80}. Remove it.")
        if len(fields) < 8:
            raise LabelFileError(f"{origin}: RTTM needs at least 8 fields. Export it again.")
        labelling = found.setdefault(fields[1], Labelling(fields[1], origin))
        if kind in _RTTM_SOUNDS and not (kind == "LEXEME" and fields[1] in with_turns):
            start, length = (parse_time(field, "a time", origin) for field in fields[3:5])
            label = _rttm_label(kind, *(x if x.upper() != "<NA>" else "" for x in fields[6:8]))
            labelling.mark(label, start, round(start + length, 6), origin, sure=kind != "NOSCORE")
    return list(found.values())


def _rttm_label(kind: str, subtype: str, name: str) -> str:
    match kind, subtype.lower():
        case "NOSCORE", _:
            return EVERY_LABEL
        case "SPEAKER", _:
            return name or "speech"
        case "LEXEME", _:
            return "speech"
        case "NON-LEX", "laugh":
            return "laughter"
        case "NON-SPEECH", "" | "other":
            return name or "other"
    return subtype or "other"


def _numbered(text: str, source: str) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(text.split("\n"), 1):
        # Audacity gives a label's frequency range on a line of its own, after a backslash.
        if line.strip(' \t;,|"') and not re.match(r"# |\\[\s;,]", line):
            yield f"{source}, line {number}", line.strip()
