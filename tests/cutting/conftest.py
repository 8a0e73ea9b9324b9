import pytest

from earmark import cut
from support.cuts import SPANS, segments


@pytest.fixture
def cut_of(tmp_path):
    """Keeps some stretches of a file with this content."""

    def cut_of(content, name="in.bin", spans=SPANS, **options):
        (tmp_path / name).write_bytes(content)
        speech = segments(*(("speech", *span) for span in spans))
        options = {"keep": "speech", "segments": speech} | options
        return cut(tmp_path / name, tmp_path / "out", **options)

    return cut_of
