import io
import re
from itertools import pairwise

import av
import cueparser
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.errors import EarmarkError
from support.analyses import export
from support.media import LABELS

# The music runs on through the first applause, as its rule bridges such a gap.
CONCERT = [
    ("music", 2, 400),
    ("applause", 200, 202.5),
    ("speech", 300, 301),
    ("applause", 399, 412),
    ("speech", 413, 420),
    ("speech", 421, 440),
    ("laughter", 430, 432),
    ("music", 442, 3700),
    ("music", 3704, 3900),
]
SONGS = [("music", 63 * n, 63 * n + 60) for n in range(400)]
segments = st.lists(
    st.builds(
        lambda label, start, length: (label, start / 10, (start + length) / 10),
        st.sampled_from([*LABELS, "cough"]),
        st.integers(0, 2000),
        st.integers(1, 400),
    ),
    max_size=30,
)


def ffmpeg_chapters(text):
    with av.open(io.BytesIO(text.encode()), format="ffmetadata") as container:
        return [
            (
                c["metadata"]["title"],
                *(float(c[edge] * c["time_base"]) for edge in ("start", "end")),
            )
            for c in container.chapters()
        ]


def youtube_chapters(text, duration):
    """Titles and starts, of a list that keeps YouTube's rules."""
    lines = [
        re.fullmatch(r"(?:(\d+):)?([0-5]\d):([0-5]\d) ([^<>:]+)", x) for x in text.splitlines()
    ]
    found = [(m[4], 3600 * int(m[1] or 0) + 60 * int(m[2]) + int(m[3])) for m in lines]
    assert text.startswith("00:00 ")
    assert len(found) >= 3
    assert len(text.encode()) <= 5000
    assert all(b - a >= 10 for a, b in pairwise([*(start for _, start in found), duration]))
    return found


def cue_tracks(text):
    sheet = cueparser.CueSheet()
    sheet.setOutputFormat("")
    sheet.setData(text)
    sheet.parse()
    tracks = [
        (track.title, int(minutes) * 60 + int(seconds) + int(frames) / 75)
        for track in sheet.tracks
        for minutes, seconds, frames in re.findall(r"^(\d{2,}):([0-5]\d):(\d\d)$", track.offset)
    ]
    assert len(tracks) == text.count("TRACK")
    assert tracks[0][1] == 0
    assert len(tracks) <= 99
    assert all(b - a >= 4 - 1e-9 for (_, a), (_, b) in pairwise(tracks))
    return tracks


def test_chapters_follow_the_songs_and_the_talk():
    assert ffmpeg_chapters(export("chapters", "a.mp3", CONCERT, duration=4000)) == [
        ("music", 0, 202.5),
        ("music", 202.5, 399),
        ("applause", 399, 413),
        ("speech", 413, 442),
        ("music", 442, 3704),
        ("music", 3704, 3900),
        ("other", 3900, 4000),
    ]


def test_a_cue_sheet_has_a_track_per_song_with_its_applause():
    text = export("cue", 'live/"Best" of.mp3', CONCERT, duration=3901)
    assert "FILE \"'Best' of.mp3\" MP3\r\n" in text
    assert cue_tracks(text) == [
        ("music", 0),
        ("music", pytest.approx(202.5, abs=1 / 75)),
        ("speech", 413),
        ("music", 442),
        ("music", 3704),
    ]


def test_youtube_chapters_pass_the_hour():
    text = export("youtube", "a.mp4", CONCERT, duration=3901)
    assert [start for _, start in youtube_chapters(text, 3901)] == [0, 202, 399, 413, 442, 3704]


def test_a_short_video_still_gets_three_chapters_that_say_what_they_hold():
    found = [("music", 0, 8), ("speech", 9, 26), ("applause", 28, 35)]
    text = export("youtube", "a.mp4", found, duration=36)
    assert youtube_chapters(text, 36) == [("music", 0), ("speech", 12), ("applause", 24)]


def test_short_sounds_alone_each_start_a_chapter():
    text = export("youtube", "a.mp4", [("laughter", t, t + 2) for t in (40, 90)], duration=200)
    assert youtube_chapters(text, 200) == [("other", 0), ("laughter", 40), ("laughter", 90)]


@given(segments, st.integers(30, 300))
def test_chapters_cover_any_recording_within_each_formats_rules(found, duration):
    found = [(x, a, min(b, duration)) for x, a, b in found if a < duration]
    chapters = ffmpeg_chapters(export("chapters", "a.wav", found, duration=duration))
    edges = [time for _, *times in chapters for time in times]
    assert (edges[0], edges[-1], edges[1:-1:2]) == (0, duration, edges[2::2])
    assert youtube_chapters(export("youtube", "a.wav", found, duration=duration), duration)
    assert cue_tracks(export("cue", "a.wav", found, duration=duration))[-1][1] <= duration - 4


def test_too_many_songs_share_chapters():
    assert 100 < len(ffmpeg_chapters(export("chapters", "a", SONGS, duration=25_200))) <= 255
    assert 30 < len(youtube_chapters(export("youtube", "a", SONGS, duration=25_200), 25_200)) <= 100
    assert len(cue_tracks(export("cue", "a", SONGS, duration=25_200))) > 30


def test_a_recording_too_short_for_youtube_is_refused():
    with pytest.raises(EarmarkError, match=r"3 chapters of 10 s each.*lasts only 29.9 s"):
        export("youtube", "a.mp4", [("speech", 1, 20)], duration=29.9)


def test_a_label_stays_a_title():
    label = '=;#"<b>" 1:23\n[CHAPTER] 犬\\'
    found = [(label, 0, 20), ("speech", 20, 40), ("music", 40, 60)]
    chapters = ffmpeg_chapters(export("chapters", "a", found, duration=60))
    assert [c[0].strip() for c in chapters] == [label.replace("\n", " "), "speech", "music"]
    assert len(youtube_chapters(export("youtube", "a", found, duration=60), 60)) == 3
    assert [start for _, start in cue_tracks(export("cue", label, found, duration=60))] == [
        0,
        20,
        40,
    ]
