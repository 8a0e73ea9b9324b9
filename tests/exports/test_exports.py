import csv
import html
import io
import json
import sys

import pytest
import srt
import webvtt
from praatio import textgrid
from pyannote.database.util import load_rttm

from earmark.exports import EXPORTS, Format
from earmark.exports.text import safe_stem
from support.analyses import analysis, export

PLAIN = [
    ("music", 0, 12.5),
    ("speech", 2.25, 7.001),
    ("speech", 7.001, 9),
    ("music", 3599.9, 36_000.001),
]
AWKWARD = 'say "hi", <b>&amp; 犬'
CASES = {
    "overlaps and hours": ("show.mp3", PLAIN),
    "no segments": ("show.mp3", []),
    "awkward names": ('my "best" передача 1.mp3', [(AWKWARD, 1, 2)]),
}


def read_csv(path):
    rows = csv.DictReader(path.open(encoding="utf-8", newline=""))
    return [(row["label"], float(row["start"]), float(row["end"])) for row in rows]


def read_audacity(path):
    rows = [line.split("\t") for line in path.read_text("utf-8").splitlines()]
    return [(label, float(start), float(end)) for start, end, label in rows]


def read_rttm(path):
    if not path.read_text("utf-8"):
        return []
    (annotation,) = load_rttm(path).values()
    return [(label, s.start, s.end) for s, _, label in annotation.itertracks(yield_label=True)]


def read_textgrid(path):
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=True, reportingMode="error")
    for tier in grid.tiers:
        edges = [time for entry in tier.entries for time in entry[:2]]
        assert (edges[0], edges[-1], edges[1:-1:2]) == (0, 36_001, edges[2::2])
    return [(e.label, e.start, e.end) for tier in grid.tiers for e in tier.entries if e.label]


def read_vtt(path):
    def seconds(t):
        return t.hours * 3600 + t.minutes * 60 + t.seconds + t.milliseconds / 1000

    cues = webvtt.read(path, encoding="utf-8")
    return [(html.unescape(c.text), seconds(c.start_time), seconds(c.end_time)) for c in cues]


def read_srt(path):
    cues = list(srt.parse(path.read_text("utf-8")))
    assert [cue.index for cue in cues] == list(range(1, len(cues) + 1))
    return [(c.content, c.start.total_seconds(), c.end.total_seconds()) for c in cues]


def read_label_studio(path):
    (task,) = json.loads(path.read_text("utf-8"))
    regions = task["predictions"][0]["result"]
    assert len({region["id"] for region in regions}) == len(regions)
    assert {(r["from_name"], r["to_name"], r["type"]) for r in regions} <= {
        ("label", "audio", "labels")
    }
    return [(*r["value"]["labels"], r["value"]["start"], r["value"]["end"]) for r in regions]


def read_reaper(path):
    def seconds(text):
        assert ":" in text
        return sum(float(part) * 60**n for n, part in enumerate(reversed(text.split(":"))))

    rows = list(csv.DictReader(path.open(encoding="utf-8", newline="")))
    assert [row["#"] for row in rows] == [f"R{n}" for n in range(1, len(rows) + 1)]
    for row in rows:
        assert seconds(row["Start"]) + seconds(row["Length"]) == pytest.approx(seconds(row["End"]))
    return [(row["Name"], seconds(row["Start"]), seconds(row["End"])) for row in rows]


READERS = {
    "csv": read_csv,
    "audacity": read_audacity,
    "rttm": read_rttm,
    "textgrid": read_textgrid,
    "vtt": read_vtt,
    "srt": read_srt,
    "labelstudio": read_label_studio,
    "reaper": read_reaper,
}
# These two formats cannot escape, so they replace.
RESPELT = {"rttm": "say__hi_,_<b>&amp__犬", "srt": 'say "hi", \uff1cb\uff1e&amp; 犬'}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("format", READERS)
def test_an_independent_reader_gets_the_segments_back(format, case, tmp_path):
    name, segments = CASES[case]
    path = tmp_path / f"result.{format}"
    path.write_bytes(export(format, name, segments).encode())
    found = sorted((label, round(a, 3), round(b, 3)) for label, a, b in READERS[format](path))
    spelling = {AWKWARD: RESPELT.get(format, AWKWARD)}
    assert found == sorted((spelling.get(x, x), a, b) for x, a, b in segments)


@pytest.mark.parametrize("format", ["audacity", "rttm", "vtt", "srt", "reaper"])
def test_a_line_break_in_a_name_cannot_forge_a_segment(format, tmp_path):
    forged = "a\n\n2\n00:00:05.000 --> 00:00:06.000\n5\t6\tb"
    path = tmp_path / f"result.{format}"
    path.write_bytes(export(format, forged, [(forged, 1, 2)]).encode())
    assert [times for _, *times in READERS[format](path)] == [[1, 2]]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1"])
def test_a_spreadsheet_runs_no_name_as_a_formula(name):
    (row,) = csv.DictReader(io.StringIO(export("csv", name, [(name, 1, 2)])))
    assert (row["file"], row["label"]) == (f"'{name}", f"'{name}")


def test_rttm_lines_have_the_ten_fields_of_the_specification():
    assert export("rttm", "my show.mp3", [("speech", 1.5, 4)]) == (
        "SPEAKER my_show 1 1.500 2.500 <NA> <NA> speech 0.900 <NA>\n"
    )


def test_several_models_in_one_file_stay_apart():
    text = export("audacity", "a.wav", [("speech", 1, 2)], models=("tcn", "gmm"))
    assert text == "1.000000\t2.000000\ttcn:speech\n1.000000\t2.000000\tgmm:speech\n"


@pytest.mark.parametrize("format", Format)
def test_half_a_surrogate_pair_and_absurd_confidences_are_written(format):
    sound = analysis("a.wav", [("x", 1, 20), ("y", 20, 40)])
    (result,) = sound.results
    segments = [
        s.model_copy(update={"label": f"{s.label}\ud800", "confidence": 1.7e308})
        for s in result.segments
    ]
    odd = sound.model_copy(
        update={
            "audio": sound.audio.model_copy(update={"name": "\udfff.wav"}),
            "results": [result.model_copy(update={"segments": segments})],
        }
    )
    written = EXPORTS[format].write(odd).encode()
    assert "x\ufffd".encode() in written
    assert len(written) < 2500
    assert safe_stem(odd.audio.name) == "\ufffd"


@pytest.mark.parametrize("format", Format)
def test_long_names_are_not_repeated_in_full_for_every_segment(format):
    segments = [("speech", n, n + 0.5) for n in range(200)]
    large = analysis("n" * 20_000, segments, models=("a" * 20_000, "b" * 20_000))
    assert len(EXPORTS[format].write(large)) < 4 * len(large.model_dump_json())


def steps_to_write(format, count):
    """The lines of Python that run, which unlike seconds are the same on every machine."""
    many = analysis("a.wav", [(f"label {n}", 7 * n, 7 * n + 900) for n in range(count)])
    steps = 0

    def count_step(*_):
        nonlocal steps
        steps += 1
        return count_step

    tracer = sys.gettrace()
    sys.settrace(count_step)
    try:
        EXPORTS[format].write(many)
    finally:
        sys.settrace(tracer)
    return steps


@pytest.mark.parametrize("format", Format)
def test_the_work_grows_in_step_with_the_segments_and_labels(format):
    assert steps_to_write(format, 1200) < 8 * steps_to_write(format, 300)
