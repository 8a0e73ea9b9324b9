"""One labelling, as many tools and people save it."""

import io
import json
import math
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from praatio import textgrid

import earmark
from earmark.exports import EXPORTS
from earmark.labels import LabelFileError, files, read_label_file, spans_for, spans_in

CLEAN = [("speech", 1, 4), ("music", 9, 15.5)]
REGIONS = [{"start": a, "end": b, "labels": [label]} for label, a, b in CLEAN]
RESULT = [{"type": "labels", "value": region} for region in REGIONS]
WRONG = [{"value": {"start": 0, "end": 20, "labels": ["applause"]}}]
TURNS = "SPEAKER talk 1 1.0 3.0 <NA> <NA> speech <NA> <NA>\n"


def table(header, *rows):
    return "\n".join([header, *(rows or ("talk.wav,1,4,speech", "talk.wav,9,15.5,music"))])


def task(name="talk.wav", **fields):
    return {"data": {"audio": f"/data/upload/1/1a2b3c4d-{name}"}, **fields}


@pytest.fixture
def read(tmp_path):
    def spans(name, content, recording="talk.wav"):
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [(s.label, s.start, s.end) for s in spans_for(tmp_path / name, Path(recording))]

    return spans


SAVED = {
    **{
        f"{times}.csv": table(f"file,{times},label")
        for times in (
            "start_sec,end_sec",
            "tmin,tmax",
            "In,Out",
            "startTime,endTime",
            "Start (in seconds),End (in seconds)",
            "t_start,t_stop",
            "Début,Fin",
        )
    },
    "milliseconds.csv": table("start_ms,end_ms,class", "1000,4000,speech", "9000,15500,music"),
    "units in cells.csv": table("start,end,label", "1 s,4000ms,speech", "0:09,00:00:15.5,music"),
    "duration.csv": table("file,start,duration,label", "talk,1,3,speech", "talk,9,6.5,music"),
    "offset and duration.csv": table("offset,dur,label", "1,3,speech", "9,6.5,music"),
    "end and duration.csv": table("start,end,length,label", "1,4,3,speech", "9,,6.5,music"),
    "file column by content.csv": table(
        "Aufnahme,start,end,label", "talk.wav,1,4,speech", "talk.wav,9,15.5,music", "b.wav,1,2,x"
    ),
    "spaces.csv": table("label start end", "speech 1 4", "music 9 15.5"),
    "praat table.tsv": table("tmin\ttier\ttext\ttmax", "1\tA\tspeech\t4", "9\tA\tmusic\t15.5"),
    "raven.txt": table(
        "Selection\tView\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tAnnotation",
        "1\tSpectrogram 1\t1\t4\t80\tspeech",
        "2\tSpectrogram 1\t9\t15.5\t80\tmusic",
    ),
    "audition.csv": table(
        "Name\tStart\tDuration\tTime Format\tType\tDescription",
        "speech\t0:01.000\t0:03.000\tdecimal\tCue\t",
        "music\t0:09.000\t0:06.500\tdecimal\tCue\t",
        "check\t0:18.000\t0:00.000\tdecimal\tCue\t",
    ),
    "elan.txt": table(
        "Begin Time - ss.msec\tBegin Time - msec\tEnd Time - ss.msec\tEnd Time - msec\tlabel",
        "1.0\t1000\t4.0\t4000\tspeech",
        "9.0\t9000\t15.5\t15500\tmusic",
    ),
    "audacity points.txt": "0\t0\t\n1\t4\tspeech\n\\\t80\t900\n9\t15.5\tmusic\n18\t18\tcheck this",
    "audacity with scores.txt": "1\t4\tspeech\t0.93\n9\t15.5\tmusic\t0.5",
    "dcase.tsv": "quiet.wav\ntalk.wav\t1\t4\tspeech\ntalk.wav\t9\t15.5\tmusic\n",
    "dcase with scenes.txt": "talk.wav\thome\t1\t4\tspeech\tmix\ntalk.wav\thome\t9\t15.5\tmusic",
    "dcase with commas.csv": "talk.wav,1.0,4.0,speech\ntalk.wav,9.0,15.5,music",
    "dcase with spaces.ann": "talk.wav 1 4 speech\ntalk.wav 9 15,5 music",
    "title.txt": "Labels, episode 12\n\n\uff11\t4\tspeech\n9\t15.5\tmusic",
    "no header.csv": "1,4,speech\n9,15.5,music",
    "two recordings.rttm": TURNS
    + "SPEAKER other 1 16 4 <NA> <NA> speech <NA> <NA>\n"
    + "SPEAKER talk 1 9 6.5 <NA> <NA> music <NA> <NA>\n",
    "line types.rttm": ";; a comment\nSPKR-INFO talk 1 <NA> <NA> <NA> unknown speech <NA> <NA>\n"
    + TURNS
    + "LEXEME talk 1 1.2 0.3 hello lex speech <NA> <NA>\n"
    + "SEGMENT talk 1 0 20 <NA> eval <NA> <NA> <NA>\n"
    + "NOSCORE talk 1 18 2 <NA> <NA> <NA> <NA> <NA>\n"
    + "NON-SPEECH talk 1 9 6.5 <NA> music <NA> <NA> <NA>\n",
    "markup.vtt": "WEBVTT - a title\n\nSTYLE\n::cue { color: red }\n\nNOTE 1:00 --> 2:00\nodd\n\n"
    "intro\n00:01.000 --> 00:04.000 align:start\n<v.loud Host><i>spe<00:02.000>ech</i></v>\n\n"
    "00:09.000 --> 00:15.500\n<c.yellow>&#109;usic</c>&nbsp;\n",
    "markup.srt": '1\r\n00:00:01,000 --> 00:00:04,000 X1:1\r\n{\\an8}<font size="9">speech</font>'
    "\r\n2\r\n00:00:09,000 --> 00:00:15,500\r\n[music]\r\n",
    "chronological.TextGrid": '"Praat chronological TextGrid text file"\n0 20 ! Time domain.\n2\n'
    '"IntervalTier" "sounds" 0 20\n"TextTier" "marks" 0 20\n\n! sounds 1\n1 1 4\n"speech"\n'
    '2 5\n"check"\n1 4 9\n""\n1 9 15.5\n"music"\n',
    "cancelled.json": [
        task(annotations=[{"was_cancelled": True, "result": WRONG}, {"result": RESULT}])
    ],
    "ground truth.json": task(
        annotations=[{"result": WRONG}, {"ground_truth": True, "result": RESULT}],
        predictions=[{"result": WRONG}],
    ),
    "revised.json": task(
        annotations=[
            {"updated_at": "2024-01-01T00:00:00Z", "result": WRONG},
            {"updated_at": "2024-02-01T00:00:00Z", "result": RESULT},
        ]
    ),
    "project.json": [
        task("other.wav", annotations=[{"result": WRONG}], predictions=[7]),
        task(
            annotations=[
                {"result": [*RESULT, {"value": {"choices": ["good"]}}, {"type": "relation"}]}
            ]
        ),
    ],
    "project min.json": [{"audio": "talk.wav", "label": REGIONS}, {"audio": "other.wav"}],
    "project.csv": 'audio,id,label\ntalk.wav,1,"{}"'.format(json.dumps(REGIONS).replace('"', '""')),
    "reaper.csv": table(
        "#,Name,Start,End,Length,Color",
        "R1,speech,0:01.000,0:04.000,0:03.000,",
        "M1,check,0:05.000,,,",
        "R2,music,0:09.000,0:15.500,0:06.500,FF0000",
    ),
    "final cut.xml": '<?xml version="1.0" encoding="UTF-8"?><!DOCTYPE xmeml><xmeml><sequence>'
    "<rate><timebase>30</timebase><ntsc>FALSE</ntsc></rate>"
    "<marker><name>speech</name><in>30</in><out>120</out></marker>"
    "<marker><name>check</name><in>150</in><out>-1</out></marker>"
    "<marker><name>music</name><in>270</in><out>465</out></marker></sequence></xmeml>",
    "records.json": [{"label": label, "start": a, "end": b} for label, a, b in CLEAN],
}


@pytest.mark.parametrize("name", SAVED)
def test_each_way_of_saving_gives_the_same_spans(read, name):
    assert read(name, SAVED[name]) == CLEAN


@pytest.mark.parametrize("form", ["short_textgrid", "long_textgrid"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_praat_files_give_their_intervals_and_not_their_points(read, tmp_path, form, encoding):
    grid, intervals = textgrid.Textgrid(), [*CLEAN, ('a "2" [3] ! b', 16, 17)]
    grid.addTier(textgrid.PointTier("marks 1", [(18, "check")], 0, 20))
    grid.addTier(textgrid.IntervalTier("sounds", [(a, b, x) for x, a, b in intervals], 0, 20))
    grid.save(str(tmp_path / "saved"), form, includeBlankSpaces=True)
    assert read("a.TextGrid", (tmp_path / "saved").read_text().encode(encoding)) == intervals


@pytest.mark.parametrize(
    ("encoding", "label"),
    [
        ("utf-8", "éternuement"),
        ("utf-8", "ü ö"),
        ("utf-8-sig", "掌声"),
        ("utf-16", "掌声"),
        ("utf-16-be", "Gelächter"),
        ("cp1252", "Gelächter"),
        ("cp1252", "éternuement"),
        ("cp1250", "dveře"),
        ("cp1251", "аплодисменты в зале"),
    ],
)
def test_text_in_the_encodings_of_windows_keeps_its_letters(read, encoding, label):
    text = table("file,start,end,label", f"talk.wav,1,4,{label}", f"talk.wav,9,15.5,{label}")
    assert read("a.csv", text.encode(encoding)) == [(label, 1, 4), (label, 9, 15.5)]


EXACT = ("json", "csv", "audacity", "rttm", "textgrid", "vtt", "srt", "labelstudio", "reaper")


@pytest.fixture(scope="module")
def analysis(programme_file):
    return earmark.detect(programme_file, model=["tcn", "gmm"])


@pytest.mark.parametrize(
    "format",
    [name for name in EXPORTS if name in EXACT],
)
@pytest.mark.parametrize("models", [1, 2])
def test_every_export_reads_back_as_its_best_models_segments(read, analysis, format, models):
    export = EXPORTS[format]
    text = export.write(analysis.model_copy(update={"results": analysis.results[:models]}))
    assert sorted(read(f"a{export.suffix}", text, "programme.wav")) == sorted(
        (s.label, s.start, s.end) for s in analysis.segments
    )


def test_a_table_without_times_labels_whole_clips(read):
    text = table(",filename,fold,target,category,duration", "0,talk.wav,1,12,dog;rain,5.0")
    assert read("a.csv", text) == [("dog", 0, math.inf), ("rain", 0, math.inf)]


def test_rttm_names_laughter_in_its_own_way(read):
    assert read("a.rttm", "NON-LEX talk 1 2 1 <NA> laugh ann <NA> <NA>") == [("laughter", 2, 3)]


def test_a_file_applies_to_the_closest_path_and_never_to_another_recording(read):
    with pytest.raises(LabelFileError, match=r"names 'talk\.wav'.* other\.mp3"):
        read("a.csv", table("file,start,end,label"), "other.mp3")
    text = table("file,start,end,label", "/x/a/1.wav,1,2,dog", "/x/b/1.wav,3,4,cat")
    assert read("a.csv", text, "/moved/b/1.wav") == [("cat", 3, 4)]
    with pytest.raises(LabelFileError, match=r"does not single out 1\.wav"):
        read("a.csv", text, "/moved/c/1.wav")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", table("file,t_a,t_b,label"), "line 2: the numbers under 't_a' and 't_b' may be"),
        ("a.csv", table("file,when,label", "a.wav,0:01-0:04,dog"), "numbers under 'when'"),
        ("a.csv", table("file,start,t_b,label"), "no column gives the end or duration"),
        ("a.csv", table("file,start_sample,end_sample,label"), "whose rate is unknown"),
        ("a.csv", table("In,Out,Name", "00:00:01:00,00:00:04:00,dog"), "frame rate is unknown"),
        ("a.csv", table("file,start,end,Geräusch"), "none of file, start, end, Geräusch names"),
        ("a.csv", table("onset,begin,end,label"), "'onset' and 'begin' could both give the start"),
        ("a.csv", table("start,end,label", "-0:01,4,dog"), "start is '-0:01'"),
        ("a.csv", table("start;end;label", "1.5;1,300;dog"), "comma in '1,300' under 'end'"),
        ("a.tsv", "a.wav\tNaN\t4\tdog\na.wav\t5\t6\tdog", "line 1: this is no Audacity label"),
        ("a.csv", table("file,group", "a.wav,g1"), "none of file, group names the sound"),
        ("a.txt", "1\t4\t3\tdog", "line 1: there are more than two numbers"),
        ("a.rttm", TURNS + "SPEEKER talk 1 1 3 <NA> <NA> x", "line 2: RTTM has no lines of type"),
        ("a.rttm", (TURNS + TURNS.replace("talk", "b")).replace("talk", "a"), "single out talk"),
        ("a.srt", "1\n00:00:01,000 -> 00:00:04,000\ndog", "line 2: write the times as"),
        ("a.json", [task(annotations=[{"was_cancelled": True}], predictions=[1])], "was skipped"),
        (
            "a.json",
            [task(annotations=[{"result": [{"value": {"start": 1, "labels": ["a"]}}]}])],
            "'end' is missing",
        ),
        ("a.json", "[" * 100_000, "no JSON of labels"),
        ("a.TextGrid", b"ooBinaryFile\x08TextGrid" + bytes(range(256)), "text"),
        ("a.csv", "start,end,label" + ",x" * 1000, "over 1000 columns"),
        ("a.xlsx", "", r"Give one of \.csv"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_is_ambiguous_or_broken_is_named_and_never_guessed(read, name, content, message):
    with pytest.raises(LabelFileError, match=message):
        read(name, content)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    with pytest.raises(LabelFileError, match="larger than 100 MB"):
        read_label_file(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("line", "limit"), [(b"\n", "200,000 lines"), (b" " * 100, "20 MB")], ids=["lines", "bytes"]
)
def test_an_upload_has_tighter_limits(line, limit):
    with pytest.raises(LabelFileError, match=limit):
        spans_in(io.BytesIO(line * 200_001), "a.csv", Path("talk.wav"))


@given(st.randoms(use_true_random=False))
def test_a_damaged_file_is_read_or_refused_but_never_crashes_the_reader(tmp_path_factory, rng):
    folder = tmp_path_factory.getbasetemp()
    for name, content in rng.sample(sorted(SAVED.items()), 10):
        text = content if isinstance(content, str) else json.dumps(content)
        cut = rng.randrange(len(text))
        damaged = text[:cut] + rng.choice('",;\t\n\0.-[{ ') + text[cut + rng.randrange(12) :]
        (path := folder / f"damaged{Path(name).suffix}").write_bytes(damaged.encode())
        with suppress(LabelFileError):
            assert all(span.start < span.end for span in spans_for(path, Path("talk.wav")))
