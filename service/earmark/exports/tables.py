"""One line per segment: CSV, Audacity labels and RTTM."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from functools import cache, partial

from earmark.exports.text import captioned, confidence_of, model_name, recording_name, stem
from earmark.results import Analysis

CSV_HEADER = ("file", "model", "label", "start", "end", "confidence")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+@-]")


def csv_text(rows: Iterable[Sequence[str | float]]) -> str:
    """RFC 4180. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    output = io.StringIO()
    csv.writer(output).writerows(
        [f"'{c}" if isinstance(c, str) and _FORMULA.match(c) else c for c in row] for row in rows
    )
    return output.getvalue()


def csv_cells(*cells: str) -> str:
    """Each with its comma, for cells that many rows repeat."""
    return csv_text([(*cells, "")]).removesuffix("\r\n")


def write_csv(analysis: Analysis) -> str:
    lines = [csv_text([CSV_HEADER])]
    for result in analysis.results:
        head = cache(partial(csv_cells, recording_name(analysis), model_name(result)))
        lines += [
            f"{head(s.label)}{s.start},{s.end},{confidence_of(s)}\r\n" for s in result.segments
        ]
    return "".join(lines)


def write_audacity(analysis: Analysis) -> str:
    return "".join(f"{s.start:.6f}\t{s.end:.6f}\t{text}\n" for s, text in captioned(analysis))


def write_rttm(analysis: Analysis, file_id: str | None = None) -> str:
    """NIST's ten fields. The type is SPEAKER, the only one that diarisation tools read."""
    file_id = rttm_field(file_id or stem(recording_name(analysis)))
    return "".join(
        f"SPEAKER {file_id} 1 {s.start:.3f} {s.end - s.start:.3f} <NA> <NA> "
        f"{text} {confidence_of(s):.3f} <NA>\n"
        for s, text in captioned(analysis, rttm_field)
    )


def rttm_field(text: str) -> str:
    # Spaces part the fields, `;` starts a comment, and readers take `"` for quoting.
    return re.sub(r'[\s\x00-\x1f;"]', "_", text)
