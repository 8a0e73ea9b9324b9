"""Label files that sit beside one recording: Audacity's, and every format that Earmark exports."""

import csv
import html
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import ValidationError

from earmark.results import Analysis
from earmark_training.corpus.clips import Span
from earmark_training.corpus.tables import parse_number, read_text
from earmark_training.errors import CorpusError

_TIME = re.compile(r"-?\d[\d.,:]*(?:[eE][-+]?\d+)?")
_CUE = re.compile(r"^[ \t]*([\d:.,]+)[ \t]*-->[ \t]*([\d:.,]+).*\n?(.*)", re.MULTILINE)
_INTERVAL = re.compile(r'xmin\s*=\s*(\S+)\s+xmax\s*=\s*(\S+)\s+text\s*=\s*"((?:[^"]|"")*)"')


def _span(label: str, start: str, end: str, origin: str) -> Span:
    times = (parse_number(start, "the start", origin), parse_number(end, "the end", origin))
    return Span(label.strip(), *times, origin=origin)


def _numbered(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip(" \t;,|") and not line.startswith("# "):
            yield f"{path}, line {number}", line.strip()


def _matches(
    path: Path, text: str, pattern: re.Pattern[str]
) -> Iterator[tuple[str, str, str, str]]:
    line, position = 1, 0
    for match in pattern.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        yield f"{path}, line {line}", match[1], match[2], match[3]


def _audacity(path: Path) -> Iterator[Span]:
    started, title = False, None
    for origin, line in _numbered(path):
        if line.startswith("\\"):  # the frequency range of the label above
            continue
        cells = _cells(line)
        timed = [bool(_TIME.fullmatch(cell)) for cell in cells[:2]]
        if timed == [True, True]:
            started = True
            yield _span(" ".join(cells[2:]), cells[0], cells[1], origin)
        elif started or any(timed):
            raise _not_audacity(origin)
        else:
            title = title or origin
    if title and not started:
        raise _not_audacity(title)


def _cells(line: str) -> list[str]:
    """Audacity writes tabs. A spreadsheet or a person may have used another separator."""
    separator = "\t" if "\t" in line else next(iter(re.findall(r"[;| ]|,(?=[\d.]+,)", line)), ",")
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip().removesuffix(",") for cell in cells]


def _not_audacity(origin: str) -> CorpusError:
    return CorpusError(
        f"{origin}: this is no Audacity label. Write start, end and label with tabs between, "
        "or move the file away from its recording."
    )


def _rttm(path: Path) -> Iterator[Span]:
    for origin, line in _numbered(path):
        if (fields := line.split())[0].upper() == "SPEAKER":
            if len(fields) < 8:
                raise CorpusError(f"{origin}: RTTM needs at least 8 fields. Export it again.")
            start, length = (parse_number(field, "a time", origin) for field in fields[3:5])
            yield Span(fields[7], start, round(start + length, 6), origin=origin)


def _cues(path: Path) -> Iterator[Span]:
    for origin, start, end, text in _matches(path, read_text(path), _CUE):
        yield _span(html.unescape(text), start, end, origin)


def _textgrid(path: Path) -> Iterator[Span]:
    if "xmin" not in (text := read_text(path)):
        raise CorpusError(f"{path} is not in Praat's long format. Use Save as text file.")
    for origin, start, end, label in _matches(path, text, _INTERVAL):
        if label.strip():
            yield _span(label.replace('""', '"'), start, end, origin)


def _json(path: Path) -> Iterator[Span]:
    try:
        document = json.loads(read_text(path))
        if isinstance(document, dict):
            for n, s in enumerate(Analysis.model_validate(document).segments, 1):
                yield Span(s.label, s.start, s.end, origin=f"{path}, segment {n}")
            return
        (task,) = document
        # A person's corrections count before the model's predictions.
        for n, region in enumerate(
            (task.get("annotations") or task["predictions"])[0]["result"], 1
        ):
            value = region["value"]
            for label in value["labels"]:
                yield Span(label, value["start"], value["end"], origin=f"{path}, region {n}")
    except json.JSONDecodeError as error:
        raise CorpusError(f"{path}, line {error.lineno}: {error.msg}. Export it again.") from error
    except (ValidationError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise CorpusError(
            f"{path} is neither Earmark's JSON nor one Label Studio task. "
            "Export it again, or move it away from its recording."
        ) from error


READERS: dict[str, Callable[[Path], Iterator[Span]]] = {
    ".txt": _audacity,
    ".rttm": _rttm,
    ".vtt": _cues,
    ".srt": _cues,
    ".textgrid": _textgrid,
    ".json": _json,
}
