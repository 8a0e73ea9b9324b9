import json
import math

import numpy as np
import pytest

from earmark_training.corpus import read_corpora, read_corpus
from earmark_training.corpus.chunking import check_examples, into_pieces
from earmark_training.corpus.decoding import store_clips
from earmark_training.errors import CorpusError
from support.media import RATE, tone, wav

AUDIO = wav(tone(9))
EXPECTED = {"a.wav": [("Dog bark", 1, 2.5), ("speech", 3, 4)], "b.wav": [("Dog bark", 0.5, 1)]}


def cue(text):
    return f"1\n00:00:01,000 --> 00:00:02,000\n{text}\n"


def rttm(recording, start, length, label):
    return f"SPEAKER {recording} 1 {start} {length} <NA> <NA> {label} <NA> <NA>\n"


def task(audio, *regions, cancelled=False):
    result = [{"value": {"start": a, "end": b, "labels": [label]}} for label, a, b in regions]
    return {
        "data": {"audio": audio},
        "annotations": [{"was_cancelled": cancelled, "result": result}],
    }


SPOKEN = cue("Good evening, and welcome to the show.")


@pytest.fixture
def corpus(tmp_path):
    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )
        return tmp_path

    return write


def spans(clips):
    return {clip.path.name: [(s.label, s.start, s.end) for s in clip.spans] for clip in clips}


@pytest.mark.parametrize(
    "table",
    [
        "file,start,end,label\na.wav,1,2.5,Dog bark\na.wav,3,4,speech\nb.wav,0.5,1,Dog bark\n",
        "filename\tonset\toffset\tevent_label\naudio/a.wav\t1\t2.5\tDog bark\n"
        "audio\\a.wav\t3\t4\tspeech\nb.wav\t.5\t1\tDog bark",
        "a.wav\t1\t2.5\tDog bark\na.wav\t3\t4\tspeech\nb.wav\t0.5\t1\tDog bark\n",
        "\ufeffMy labels;;;\r\n;;;\r\nLabel; File ;Start Time;END\r\n"
        "Dog bark;A.WAV;1;2,5\r\n;;;\r\nSPEECH;a;0:03;0:04.0\r\nDog  bark;b.wav;0,5;1\r\n",
        "file,start,end,label,certainty\na.wav,0,9,duration,sure\na.wav,1,2.5,Dog bark,sure\n"
        "a.wav,3,4,speech,sure\na.wav,5,5,speech,sure\nb.wav,0.5,1,Dog bark,sure",
    ],
    ids=["csv", "dcase", "dcase without a header", "spreadsheet", "truth table"],
)
def test_tables_as_people_save_them_read_alike(corpus, table):
    folder = corpus(
        {"audio/a.wav": AUDIO, "audio/b.wav": AUDIO, "labels.csv": table, "README.txt": "Hello"}
    )
    assert spans(read_corpus(folder)) == spans(read_corpus(folder / "labels.csv")) == EXPECTED


@pytest.mark.parametrize(
    "labels",
    [
        "1.000000\t2.500000\tDog bark\n3\t4\tspeech\n",
        '1,0;2,5;"Dog bark";;\n3.0,4.0,speech\n',
        "# Episode 1\n1.0, 2.5, Dog bark\n3,0 4,0 speech",
        "\ufeffstart\tend\tlabel\r\n1,0\t2,5\tDog bark\r\n\\\t100.0\t900.0\r\n\r\n3 4 Speech\r\n",
    ],
)
def test_audacity_labels_beside_their_audio(corpus, labels):
    folder = corpus(
        {
            "a.wav": AUDIO,
            "a.txt": labels,
            "b.wav": AUDIO,
            "B.wav.TXT": "0.5\t1\tdog BARK",
            "c.wav": AUDIO,
            "c.txt": "",
        }
    )
    assert spans(read_corpus(folder)) == EXPECTED | {"c.wav": []}


def test_a_folder_per_class_takes_any_names(corpus):
    folder = corpus(
        {"=собака, 1/x/a.WAV": AUDIO, "Other/b.wav": AUDIO, "Other/Thumbs.db": "", ".git/c.wav": ""}
    )
    assert spans(read_corpus(folder)) == {"a.WAV": [("=собака, 1", 0, math.inf)], "b.wav": []}


PROJECT = [
    task("/data/upload/3/0f9e8d7c-a.wav", ("Dog bark", 1, 2.5), ("speech", 3, 4)),
    task("https://files.example/audio/b.wav?signature=1", ("Dog bark", 0.5, 1)),
    task("/data/local-files/?d=audio/c.wav", cancelled=True),
    task("s3://bucket/elsewhere.wav", ("speech", 1, 2)),
]
TURNS = rttm("a", 1, 1.5, "Dog_bark") + rttm("b", 0.5, 0.5, "Dog_bark") + rttm("a", 3, 1, "speech")
DCASE = "audio/a.wav\t1\t2.5\tDog bark\naudio/a.wav\t3\t4\tspeech\naudio/b.wav\t.5\t1\tDog bark\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("project-3.json", json.dumps(PROJECT)),
        ("all.rttm", TURNS),
        ("audio/a.rttm", TURNS + rttm("absent", 1, 1, "speech")),
        ("meta.txt", DCASE),
        ("clips.csv", "path,start,end,labels\n" + DCASE.replace("\t", ",")),
    ],
)
def test_one_file_labels_each_of_several_recordings(corpus, name, text):
    files = {"audio/a.wav": AUDIO, "audio/b.wav": AUDIO, name: text}
    folder = corpus(files | ({"audio/c.wav": AUDIO} if "json" in name else {}))
    found = spans(read_corpora([folder], known=["Dog bark"]))
    assert found == EXPECTED


def test_a_table_points_at_audio_where_it_lies_and_marks_what_nobody_checked(corpus):
    folder = corpus({"elsewhere/a.wav": AUDIO, "elsewhere/b.wav": AUDIO})
    a, b = (folder / "elsewhere" / name for name in ("a.wav", "b.wav"))
    table = f"file,start,end,label,certainty\n{a},1,2,dog,\n{a},5,9,*,unsure\n{b},,,,\n"
    first, second = read_corpus(corpus({"export/labels.csv": table}) / "export")
    assert (first.path, first.labels, second.path, second.spans) == (a, {"dog"}, b, ())
    assert {s.label for s in first.spans if not s.sure and s.start == 5} >= {"dog", "music"}


@pytest.mark.parametrize(
    "stray",
    [
        {"speech/a.srt": SPOKEN},
        {"speech/a.srt": cue("Hello"), "speech/b.en.vtt": "WEBVTT\n\n" + cue("Yes")},
        {"speech/a.srt": cue("speech"), "dog/c.srt": cue("Woof")},
        {"testing_list.txt": "speech/a.wav\ndog/c.wav", "said.txt": "speech/a.wav|Good evening."},
        {"metadata.csv": "file_name,text\nspeech/a.wav,hello"},
        {"speech/a.tsv": "start\tend\ttext\n0\t2000\tGood evening."},
        {"dog/c.json": '{"text": "", "segments": []}', "notes.txt": "word" * 50_000},
        {"dog/lost.srt": cue("music")},
        {"speech/a.txt": "It was 1984, and 2 or 3 clocks were striking."},
        {"speech/a.json": '{"segments": [{"start": 0, "end": 1, "text": "Hello"}]}'},
        {"classes.csv": "label,description\ndog,barks", "speech/a.json": '{"title": "A"}'},
    ],
)
def test_subtitles_transcripts_and_notes_in_a_class_folder_change_nothing(corpus, stray):
    names = ("speech/a.wav", "speech/b.wav", "dog/c.wav", "dog/d.wav")
    clips = read_corpus(corpus(dict.fromkeys(names, AUDIO) | stray))
    assert len(clips) == 4
    assert all(clip.labels == {clip.path.parent.name} for clip in clips)


def test_a_point_label_is_left_out_with_a_word(corpus, capsys):
    clips = read_corpus(corpus({"a.wav": AUDIO, "a.txt": "1\t2\tdog\n3\t3\tcheck this"}))
    assert spans(clips) == {"a.wav": [("dog", 1, 2)]}
    assert "a.txt, line 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"t.csv": "file,label\na.wav,dog\ngone.wav,dog"},
            r"t\.csv, line 3: there is no recording 'gone\.wav'",
        ),
        (
            {"t.csv": "file,start,end,label\n\na.wav,5,2,dog"},
            r"t\.csv, line 3: 'dog' runs from 5 s to 2 s",
        ),
        ({"t.csv": "file,start,end,label\na.wav,1,soon,dog"}, r"line 2: end is 'soon'"),
        (
            {"t.csv": "file,start,end,label\na.wav,1,5,2,5,dog"},
            r"line 2: there are 6 cells under 4",
        ),
        ({"a.txt": "1\t2\tdog\n3\t4\t"}, r"a\.txt, line 2: the label is empty"),
        ({"a.txt": "#DIV/0!\t2\tdog\n3\t4\tdog"}, r"a\.txt, line 1: this is no Audacity label"),
        ({"a.txt": "A transcript, not labels."}, r"a\.txt, line 1: this is no Audacity label"),
        (
            {"a.txt": "1\t2\tdog", "b.txt": "1\t2\tdog"},
            r"b\.txt holds labels, but there is no recording",
        ),
        ({"a.txt": "1\t2\tdog", "a.rttm": ""}, r"disagree on a\.wav"),
        ({"a.txt": "1\t2\tdog", "b.wav": AUDIO}, r"b\.wav has no labels"),
        ({"all.rttm": rttm("gone", 1, 2, "dog")}, r"there is no recording 'gone'"),
        ({"a.csv": "file,start,end,label\na,1,2,dog\ngone,3,4,dog"}, r"no recording 'gone'"),
        ({"a.srt": SPOKEN}, r"a\.srt holds what is said"),
        ({"clips.csv": "path,labels,t_a,t_b\na.wav,dog,1,2"}, r"'t_a' and 't_b' may be times"),
        (
            {"a.txt": "", "2021/b.wav": AUDIO, "2021/b.srt": cue("music"), "2021/c.wav": AUDIO},
            r"c\.wav has no labels",
        ),
        (
            {"a.txt": "", "x/b.wav": AUDIO, "t.csv": "file,start,end,Geräusch\nb.wav,1,2,dog"},
            r"names the sound",
        ),
        (
            {"t.csv": "file,label\nb,dog", "x/b.wav": AUDIO, "y/b.wav": AUDIO},
            r"line 2: 'b' could be",
        ),
    ],
)
def test_mistakes_are_named_by_file_and_line(corpus, files, message):
    with pytest.raises(CorpusError, match=message):
        read_corpus(corpus({"a.wav": AUDIO} | files))


def test_a_class_with_too_few_examples_is_named_where_it_occurs(corpus):
    clips = read_corpus(
        corpus({"a.wav": AUDIO, "a.txt": "1\t2\tdog\n3\t4\tdog\n5\t6\tdgo\n7\t8\tdog"})
    )
    with pytest.raises(CorpusError, match=r"a\.txt, line 3: 'dgo' has 1 example"):
        check_examples(clips, ["dog", "dgo"])


def test_a_span_past_the_end_of_its_recording_is_named(corpus):
    folder = corpus({"a.wav": AUDIO, "a.txt": "1500\t2500\tdog"})
    with pytest.raises(
        CorpusError, match=r"line 1: 'dog' starts at 1500 s, but a\.wav lasts 9\.00 s"
    ):
        into_pieces(store_clips(read_corpus(folder), folder, jobs=1))


def test_long_recordings_are_cut_around_their_events_and_clips_are_trimmed_to_their_sound(corpus):
    long = np.zeros(200 * RATE, np.float32)
    for start in (10, 100, 150):
        long[start * RATE :][: 2 * RATE] = tone(2)
    files = {
        "long.wav": wav(long),
        "long.txt": "10\t12\tbeep\n100\t102\tbeep\n150\t152\tbeep",
        "boop/c.wav": wav(long[8 * RATE : 15 * RATE]),
    }
    folder = corpus(files)
    pieces = into_pieces(store_clips(read_corpus(folder), folder, jobs=1))
    events = [piece for piece in pieces if piece.clip.labels]
    assert len({piece.clip.group for piece in events}) == 4
    for piece in events:
        (span,) = piece.clip.spans
        loud = np.flatnonzero(piece.read(0, piece.length)) / RATE
        assert (span.start, span.end) == pytest.approx((loud[0], loud[-1]), abs=0.06)
    assert not any(piece.read(0, piece.length).any() for piece in pieces if not piece.clip.labels)
