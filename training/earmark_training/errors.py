"""Failures of training that the user can mend."""

from earmark.errors import EarmarkError


class CorpusError(EarmarkError):
    """The corpus is malformed, or too small to train on."""

    code = "bad_corpus"
