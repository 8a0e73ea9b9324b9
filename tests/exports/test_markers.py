import io
import re
from fractions import Fraction

import av
import numpy as np
import opentimelineio as otio
import pytest
from hypothesis import given
from hypothesis import strategies as st

import earmark
from earmark.errors import InvalidOptionError
from earmark.exports import EXPORTS, Format
from earmark.exports.timecode import FrameClock, TimecodeOptions
from earmark.labels.files import spans_for
from support.analyses import analysis, export
from support.media import RATE, audio_packets, bext, decode, ixml, tone, wav, with_chunks

NTSC = 1000 / 1001
TIMELINES = [
    (24 * NTSC, "00:59:58:00"),
    (24, None),
    (25, "10:00:00:00"),
    (30 * NTSC, "01:00:00:00"),
    (30 * NTSC, "00:59:59;28"),
    (50, "01:00:00:49"),
    (60 * NTSC, "09:58:00;04"),
]
SEGMENTS = [("speech", 0, 2.5), ("laughter", 60.06, 61), ('<a> & "犬"', 3599.9, 7200)]


def first_frame(timecode, rate):
    return otio.opentime.from_timecode(timecode or "00:00:00:00", rate).value


def resolve_markers(text, rate):
    """Name, first frame and length, by way of OpenTimelineIO's reader of CMX 3600."""
    markers = []
    for clip in otio.adapters.read_from_string(text, "cmx_3600", rate=rate).find_clips():
        (note,) = clip.metadata["cmx_3600"]["comments"]
        name, length = re.fullmatch(r"\|C:ResolveColor\w+ \|M:([^|]*) \|D:(\d+)", note).groups()
        markers.append((name, clip.source_range.start_time.value, int(length)))
    return markers


@pytest.mark.parametrize(("rate", "timecode"), TIMELINES)
def test_resolve_markers_lie_on_the_videos_frames(rate, timecode):
    text = export("edl", "a.mov", SEGMENTS, frame_rate=round(rate, 3), timecode=timecode)
    assert text.splitlines()[1] == f"FCM: {'' if ';' in str(timecode) else 'NON-'}DROP FRAME"
    assert resolve_markers(text, rate) == [
        (x, first_frame(timecode, rate) + round(a * rate), round(b * rate) - round(a * rate))
        for x, a, b in SEGMENTS
    ]


def test_segments_that_start_together_each_keep_a_marker_in_resolve():
    text = export("edl", "a.wav", [("music", 1, 2), ("speech", 1, 3), ("x\n|D:9", 1, 4)])
    assert resolve_markers(text, 24) == [("music", 24, 24), ("speech", 25, 47), ("x /D:9", 26, 70)]


@pytest.mark.parametrize(("rate", "timecode"), TIMELINES)
def test_premiere_markers_lie_on_the_videos_frames(rate, timecode):
    text = export("fcp7xml", "<a\0>.mov", SEGMENTS, frame_rate=round(rate, 3), timecode=timecode)
    timeline = otio.adapters.read_from_string(text, "fcp_xml")
    assert timeline.name == "<a >"
    assert timeline.global_start_time.rate == pytest.approx(rate)
    assert timeline.global_start_time.value == first_frame(timecode, rate)
    assert [
        (m.name, m.marked_range.start_time.value, m.marked_range.end_time_exclusive().value)
        for m in timeline.tracks.markers
    ] == [(x, round(a * rate), round(b * rate)) for x, a, b in SEGMENTS]


@given(st.sampled_from([30, 60]), st.integers(0, 1438), st.integers(-5, 5))
def test_drop_frame_timecode_is_that_of_opentimelineio(base, minute, offset):
    rate = base * NTSC
    clock = FrameClock.of(analysis("a", [], frame_rate=rate, timecode="00:00:00;00").audio)
    frame = max(0, round(60 * minute * rate) + offset)
    assert clock.timecode(frame) == otio.opentime.RationalTime(frame, rate).to_timecode(rate, True)


def test_timecode_starts_again_at_midnight():
    clock = FrameClock.of(analysis("a", [], frame_rate=25, timecode="23:59:59:24").audio)
    assert clock.timecode(1) == "00:00:00:00"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "10:00:02;00"),
        ({"frame_rate": 25}, "10:00:02:00"),
        ({"timecode": " 1:00:00:00"}, "01:00:02:00"),
        ({"frame_rate": 59.94, "timecode": "01;00;00;00"}, "01:00:02;00"),
    ],
)
def test_options_replace_the_videos_rate_and_timecode(options, expected):
    own = analysis("a.mov", [("speech", 2, 3)], frame_rate=29.97, timecode="10:00:00;00")
    clock = FrameClock.of(TimecodeOptions.checked(**options).applied_to(own).audio)
    assert clock.timecode(clock.frame_at(2)) == expected


@pytest.mark.parametrize(
    ("rate", "timecode", "message"),
    [
        (25, "01:00:00;00", "does not exist at 25"),
        (25, "01:00:00:25", "does not exist at 25"),
        (None, "01:61:00:00", "does not exist at 24"),
        (29.97, "00:01:00;01", "does not exist at 29.97"),
        (25, "1:00", "Write it as 01:00:00:00"),
        (0, None, "frame_rate=0"),
    ],
)
def test_an_impossible_timeline_is_refused(rate, timecode, message):
    with pytest.raises(InvalidOptionError, match=message):
        TimecodeOptions.checked(frame_rate=rate, timecode=timecode).applied_to(analysis("a", []))


@pytest.mark.parametrize("format", ["mov", "matroska"])
def test_an_analysis_carries_the_videos_rate_and_timecode(format, tmp_path):
    file = io.BytesIO()
    with av.open(file, "w", format) as container:
        container.metadata["timecode"] = "01:02:03;04"
        picture = container.add_stream("mpeg4", Fraction(30_000, 1001), width=32, height=32)
        sound = container.add_stream("aac", RATE, layout="mono")
        for _ in range(30):
            container.mux(picture.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), "u1"))))
        container.mux([*picture.encode(None), *audio_packets(sound, tone(1))])
    (tmp_path / "video").write_bytes(file.getvalue())
    audio = earmark.detect(tmp_path / "video", model="tcn").audio
    assert (audio.frame_rate, audio.timecode) == (29.97, "01:02:03;04")


def broadcast_wav(start_s, chunks=b""):
    content = with_chunks(wav(tone(3)), before=bext(round(start_s * RATE)) + chunks)
    audio = decode(content)[2].info("take.wav")
    return analysis("take.wav", [("speech", 2, 3)], **audio.model_dump(exclude={"name"}))


@pytest.mark.parametrize(
    ("start_s", "chunks", "options", "marker"),
    [
        (36_000, b"", {}, "10:00:02:00"),
        (36_000.5, b"", {"frame_rate": 50}, "10:00:02:25"),
        (36_000.2, ixml("25/1"), {}, "10:00:02:05"),
        (36_036, ixml("24000/1001"), {}, "10:00:02:00"),
        (35_999.964, ixml("30000/1001", "DF"), {}, "10:00:02;00"),
        (36_000, b"", {"timecode": "01:00:00:00"}, "01:00:02:00"),
        (0, b"", {}, "00:00:02:00"),
        (2**40, b"", {}, "00:00:02:00"),
    ],
    ids=["plain", "other-rate", "ixml", "ntsc", "drop-frame", "overruled", "unset", "nonsense"],
)
def test_a_broadcast_wavs_markers_start_at_its_time_reference(start_s, chunks, options, marker):
    found = TimecodeOptions(**options).applied_to(broadcast_wav(start_s, chunks))
    assert EXPORTS[Format.EDL].write(found).splitlines()[3].split()[4] == marker
    start = re.sub(r"02(?=.\d\d$)", "00", marker)
    assert f"<string>{start}</string>" in EXPORTS[Format.FCP7_XML].write(found)


@pytest.mark.parametrize(("start_s", "shown"), [(36_000, "10:00:02.000"), (1.5, "0:03.500")])
def test_reapers_regions_lie_at_the_time_reference_and_still_cut_right(start_s, shown, tmp_path):
    path = tmp_path / "take.regions.csv"
    path.write_text(EXPORTS[Format.REAPER].write(broadcast_wav(start_s)))
    assert f"R1,speech,{shown}," in path.read_text()
    spans = spans_for(path, tmp_path / "take.wav")
    assert [(span.label, span.start, span.end) for span in spans] == [("speech", 2, 3)]
