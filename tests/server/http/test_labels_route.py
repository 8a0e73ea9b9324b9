"""A label file comes back as the segments that it was written from."""

import re
from pathlib import Path

import pytest

from earmark.server import web
from support.media import programme, wav
from support.serving import assert_problem

_SOURCE = (Path(web.__file__).parent / "static/state/labelfiles.js").read_text("utf-8")
# The page calls corrections safe once they are downloaded in one of these.
WHOLE = re.findall(r'"(\w+)"', re.search(r"WHOLE_FORMATS = \[(.*?)\]", _SOURCE)[1])
SEGMENTS = [
    {"label": "speech", "start": 1.234, "end": 9.001, "confidence": 1},
    {"label": "music", "start": 3.5, "end": 3.61, "confidence": 1},
    {"label": "Door slam", "start": 8.0, "end": 12.0, "confidence": 1},
]


@pytest.fixture(scope="module")
def analysis(server):
    found = server.detect(wav(programme()), "my talk.wav").json()
    return found | {"results": [found["results"][0] | {"segments": SEGMENTS}]}


def read_back(server, analysis, format, recording):
    file = server.http.post("/v1/export", params={"format": format}, json=analysis)
    offered = re.search('filename="(.*?)"', file.headers.get("content-disposition", ""))
    query = {"name": offered[1] if offered else "talk.json", "recording": recording}
    return server.http.post("/v1/labels", params=query, content=file.content)


@pytest.mark.parametrize("format", WHOLE)
def test_a_format_that_the_page_trusts_holds_every_segment(server, analysis, format):
    assert read_back(server, analysis, format, "my talk.wav").json() == {"segments": SEGMENTS}


def test_another_recordings_file_and_chapters_are_refused(server, analysis):
    assert_problem(read_back(server, analysis, "json", "gala.wav"), 422, "bad_labels", "my talk")
    assert_problem(read_back(server, analysis, "cue", "my talk.wav"), 422, "bad_labels")
