import csv
import html
import io
import json

import pytest
import srt
import webvtt
from praatio import textgrid
from pyannote.database.util import load_rttm

from earmark.exports import EXPORTS, Format
from earmark.results import Analysis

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


def analysis(name, segments, models=("tcn",)):
    results = [
        {
            "model": model,
            "segments": [
                {"label": x, "start": a, "end": b, "confidence": 0.9} for x, a, b in segments
            ],
            "totals": dict.fromkeys(["music", "speech", *(s[0] for s in segments)], 0),
            "timing": {"inference_ms": 1, "segmentation_ms": 1, "times_real_time": 1},
        }
        for model in models
    ]
    audio = {"name": name, "duration": 36_001, "sample_rate": 16_000, "channels": 1, "codec": "mp3"}
    timing = {"decode_ms": 1, "features_ms": 1, "total_ms": 3}
    return Analysis(audio=audio, timing=timing, results=results, warnings=[])


def export(format, *arguments, **options):
    return EXPORTS[Format(format)].write(analysis(*arguments, **options))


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


READERS = {
    "csv": read_csv,
    "audacity": read_audacity,
    "rttm": read_rttm,
    "textgrid": read_textgrid,
    "vtt": read_vtt,
    "srt": read_srt,
    "labelstudio": read_label_studio,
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


@pytest.mark.parametrize("format", ["audacity", "rttm", "vtt", "srt"])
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
