import itertools
import tempfile
from datetime import timedelta
from pathlib import Path

import pytest
import srt
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark import Analysis, EarmarkError
from support.analyses import analysis
from support.media import programme, wav
from support.serving import assert_problem, earmark

SOUNDS = [("speech", 2, 8), ("music", 10, 18)]
SRT = """1
00:00:02,000 --> 00:00:05,000 X1:10 X2:90 Y1:10 Y2:30
{\\an8}<font color="#ff0000">Grüß Gott, schöne Müllerin!</font>
<i>R&D</i> --> 1 < 2

2
00:00:05,500 --> 00:00:08,000
1984

"""
MUSIC = "3\n00:00:10,000 --> 00:00:17,000\n[music]\n\n"
VTT = """WEBVTT - a talk
Language: en

REGION
id:low
lines:2

STYLE
::cue(.loud) { color: red }

NOTE checked twice

opening
00:00:02.000 --> 00:00:08.000 line:0 align:left
<v Ann><c.loud>Tom &amp; Jerry</c> <i>ran</i> &lt;b&gt;
"""


def merged(subtitles, sounds=SOUNDS, format="srt", name="talk.srt", **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(subtitles if isinstance(subtitles, bytes) else subtitles.encode())
        found = Analysis(**dict(analysis("talk.mp4", sounds, duration=100)))
        return found.export(format, captions=path, **options)


def subtitles(*cues):
    seconds = [(timedelta(seconds=a), timedelta(seconds=b), text) for a, b, text in cues]
    return srt.compose(srt.Subtitle(0, *cue) for cue in seconds)


def cues_of(text):
    return [(c.start.total_seconds(), c.end.total_seconds(), c.content) for c in srt.parse(text)]


def test_the_given_cues_keep_their_text_times_and_styling():
    assert merged(SRT) == SRT + MUSIC
    assert merged(VTT, format="vtt") == VTT + "\n00:00:10.000 --> 00:00:17.000\n[music]\n"


def test_styling_is_carried_into_the_other_format():
    as_vtt = merged(SRT, format="vtt")
    assert "::cue(.colour-ff0000) { color: #ff0000; }" in as_vtt
    assert (
        "00:00:05.000 line:0\n<c.colour-ff0000>Grüß Gott, schöne Müllerin!</c>\n"
        "<i>R&amp;D</i> --&gt; 1 &lt; 2\n"
    ) in as_vtt
    text = '{\\an8}<font color="red">Tom & Jerry</font> <i>ran</i> \uff1cb>'
    assert cues_of(merged(VTT)) == [(2, 8, text), (10, 17, "[music]")]


SAVED = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "utf-16": lambda text: text.encode("utf-16"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "old-mac": lambda text: text.replace("\n", "\r"),
    "no-empty-lines": lambda text: text.replace("\n\n", "\n"),
    "more-empty-lines": lambda text: "\n\n" + text.replace("\n", "\n\n"),
    "spaces-between": lambda text: text.replace("\n\n", "\n \t\n"),
    "no-numbers": lambda text: text[2:].replace("\n2\n", "\n"),
    "title": lambda text: "Subtitles of the talk\n\n" + text,
    "short-times": lambda text: text.replace("00:00:05,500 --> 00:00:08,000", " 0:05.5-->0:0:8"),
    "colons": lambda text: text.replace("05,500", "05:500"),
    "out-of-order": lambda text: "\n\n".join(reversed(text.split("\n\n"))),
}


@pytest.mark.parametrize("saved", SAVED)
def test_srt_as_users_save_it_gives_the_same_result(saved):
    assert merged(SAVED[saved](SRT)) == SRT + MUSIC


@pytest.mark.parametrize(
    "saved",
    [
        "\n\nwebvtt\n00:02.000 --> 00:08.000\nHello\n \n00:20,000 --> 00:21,000\nBye",
        "00:02.000 --> 00:08.000\nHello\n00:20.000 --> 00:21.000\nBye\n\nThe end",
        "WEBVTT\n\n00:02.000 --> 00:08.000\n \nHello\n\n00:20.000 --> 00:21.000\nBye",
    ],
    ids=["loose", "no-header", "youtube"],
)
def test_vtt_as_users_save_it_loses_no_cue(saved):
    cues = cues_of(merged(saved, name="talk.vtt"))
    assert cues == [(2, 8, "Hello"), (10, 17, "[music]"), (20, 21, "Bye")]


@pytest.mark.parametrize(
    ("sounds", "added"),
    [
        ([("laughter", 9, 9.3)], [(9, 10, "[laughter]")]),
        ([("laughter", 19.5, 21)], [(18.916, 19.916, "[laughter]")]),
        ([("laughter", 3, 7)], []),
        ([("music", 1.5, 60)], [(0.916, 1.916, "[music]")]),
        ([("music", 3, 60)], [(8.084, 15.084, "[music]")]),
        ([("laughter", 9, 10), ("laughter", 11, 12)], [(9, 12, "[laughter]")]),
        ([("applause", 9, 12), ("laughter", 9.5, 11)], [(9, 12, "[applause]\n[laughter]")]),
        ([("music", 9, 18), ("dog", 12, 14)], [(9, 11.916, "[music]"), (12, 14, "[dog]")]),
        ([("applause", 99.8, 100)], [(99, 100, "[applause]")]),
    ],
    ids=["brief", "early", "hidden", "intro", "bed", "bursts", "together", "in-turn", "last"],
)
def test_a_sound_is_shown_in_its_first_pause(sounds, added):
    dialogue = [(2, 8, "Hello"), (20, 25, "Bye")]
    assert cues_of(merged(subtitles(*dialogue), sounds)) == sorted(dialogue + added)


@pytest.mark.parametrize(
    ("text", "is_added"),
    [
        ("(MUSIC PLAYING)", False),
        ("<i>♪ La la la ♪</i>", False),
        ("[door slams]", True),
        ("I love music", True),
    ],
)
def test_a_sound_that_the_author_has_captioned_is_left_alone(text, is_added):
    assert ("[music]" in merged(subtitles((14, 16, text)))) == is_added


def spans(longest_ms):
    pairs = st.tuples(st.integers(0, 60_000), st.integers(100, longest_ms))
    return pairs.map(lambda pair: (pair[0] / 1000, sum(pair) / 1000))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(spans(5000), min_size=1, max_size=12),
    st.lists(st.tuples(st.sampled_from(["music", "laughter", "applause"]), spans(9000))),
    st.sampled_from([{}, {"music": "Musik", "laughter": "*Gelächter im ganzen Saal*"}]),
)
def test_new_cues_can_be_read_overlap_nothing_and_are_never_doubled(dialogue, sounds, words):
    sounds = [(label, *times) for label, times in sounds]
    once = merged(subtitles(*((*times, "Words") for times in dialogue)), sounds, caption_text=words)
    cues = cues_of(once)
    assert sorted(cue[:2] for cue in cues if cue[2] == "Words") == sorted(dialogue)
    for first, second in itertools.combinations(cues, 2):
        assert first[1] <= second[0] or first[2] == second[2] == "Words"
    assert all(end - start > 0.998 for start, end, text in cues if text != "Words")
    assert merged(once, sounds, caption_text=words) == once


def test_the_words_can_be_changed_and_stay_text():
    german = merged(SRT, caption_text={"Music": "Musik"})
    assert cues_of(german)[-1][2] == "[Musik]"
    assert merged(german) == german
    assert merged(VTT, format="vtt", caption_text=["music:♪ <b>\n-->"]).endswith(
        "\n♪ &lt;b&gt; --&gt;\n"
    )


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("Just a transcript.", {}, "holds no cue"),
        (SRT.replace("08,000", "O8,000"), {}, "line 7: the end is"),
        (SRT.replace("00:00:05,500", "99999999999999:00:05,500"), {}, "line 7: the time is too"),
        (SRT.replace("00:00:", "10:00:"), {}, "first cue .* is at 10:00:02.0"),
        (SRT.replace("1984", "<b>" * 2000), {}, "line 7: the cue has over 4,000"),
        (SRT, {"format": "csv"}, "Choose the format srt or vtt"),
        (SRT, {"caption_text": ["Musik"]}, "as in music:Musik"),
        (SRT, {"caption_text": ["musik:Musik"]}, "no label 'musik'"),
    ],
    ids=["empty", "prose", "typo", "huge", "timecode", "long", "format", "no-label", "wrong-label"],
)
def test_what_cannot_be_merged_is_named(content, options, message):
    with pytest.raises(EarmarkError, match=message):
        merged(content, **options)


@pytest.mark.slow
def test_the_command_and_the_route_give_the_same_subtitles(server, tmp_path):
    (tmp_path / "talk.wav").write_bytes(wav(programme()))
    (tmp_path / "talk.srt").write_text(SRT, encoding="cp1252")
    flags = "--captions", "talk.srt", "--caption-text", "music:Musik"
    run = earmark("detect", "talk.wav", *flags, cwd=tmp_path, encoding="utf-8")
    assert run.stdout.startswith(SRT)
    assert cues_of(run.stdout)[2] == (
        pytest.approx(10, abs=0.5),
        pytest.approx(17, abs=0.5),
        "[Musik]",
    )

    files = {"file": ("talk.wav", wav(programme())), "captions": ("talk.srt", SRT.encode("utf-16"))}
    reply = server.http.post("/v1/detect?format=srt&caption_text=music:Musik", files=files)
    assert reply.text == run.stdout
    assert_problem(server.http.post("/v1/detect", files=files), 422, "invalid_option")

    over_itself = earmark("detect", "talk.wav", *flags, "--output-dir", ".", cwd=tmp_path)
    assert over_itself.returncode == 1
    assert (tmp_path / "talk.srt").read_text(encoding="cp1252") == SRT
