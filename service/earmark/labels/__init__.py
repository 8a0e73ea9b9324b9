"""Label files back into spans: every format that Earmark exports, and as other tools save them."""

from earmark.labels.files import read_label_file, spans_by_name, spans_for, spans_in
from earmark.labels.spans import EVERY_LABEL, LabelFileError, Labelling, NotLabelsError, Span

__all__ = [
    "EVERY_LABEL",
    "LabelFileError",
    "Labelling",
    "NotLabelsError",
    "Span",
    "read_label_file",
    "spans_by_name",
    "spans_for",
    "spans_in",
]
