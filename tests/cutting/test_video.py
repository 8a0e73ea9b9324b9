"""Cuts that keep the picture: its frames, its step with the sound, and its traits."""

import io
import struct
from bisect import bisect_right
from fractions import Fraction
from itertools import accumulate

import av
import numpy as np
import pytest
from av.stream import Disposition

from earmark import EarmarkError
from support.cuts import noise, source_spans, written
from support.media import encode
from support.videos import frames_in, lags_s, steady, video

TIMES = steady(6)
SPANS = [(0.53, 1.25), (3.31, 4.5)]
NTSC = Fraction(30_000, 1001)


@pytest.fixture
def cut_of(cut_of):
    return lambda content, spans=SPANS, **options: cut_of(
        content, spans=spans, **{"format": "mp4"} | options
    )


def numbers_in(path):
    return [number for _, number in frames_in(path)]


def assert_in_step(path, times, within_s, track=0):
    lags = lags_s(path, times, track)
    assert len(lags) >= 20
    assert np.abs(lags).max() <= within_s


@pytest.mark.parametrize("format", ["mp4", "mkv", "mov"])
def test_cuts_fall_on_the_nearest_frame_and_the_map_says_which(cut_of, format):
    result = cut_of(video(TIMES), format=format)
    assert (result.paths[0].name, result.warnings) == (f"in-speech.{format}", [])
    assert source_spans(result) == [[(0.52, 1.24), (3.32, 4.48)]]
    times, numbers = zip(*frames_in(*result.paths), strict=True)
    assert list(numbers) == [*range(13, 31), *range(83, 112)]
    assert np.diff(times) == pytest.approx(0.04, abs=1e-4)
    assert_in_step(*result.paths, TIMES, 0.002)


SOURCES = {
    "matroska": {"muxer": "matroska", "sound": "flac"},
    "transport stream": {"muxer": "mpegts", "sound": "mp2", "shift": 1000},
    "mpeg-2": {"muxer": "mpeg", "codec": "mpeg2video", "sound": "mp2", "options": {"bf": "2"}},
    "webm": {"muxer": "webm", "codec": "libvpx", "sound": "libopus"},
    "avi": {"muxer": "avi", "sound": "pcm_s16le"},
    "open groups": {"options": {"x264-params": "open-gop=1:b-adapt=0"}},
    "hevc": {"codec": "libx265", "options": {"x265-params": "log-level=none:b-adapt=0:scenecut=0"}},
    "rgb": {"muxer": "mov", "codec": "png", "pix_fmt": "rgb24", "sound": "pcm_s16le"},
}


@pytest.mark.parametrize("kind", SOURCES)
def test_any_source_keeps_its_frames_in_order_and_in_step(cut_of, kind):
    (path,) = cut_of(video(TIMES, **SOURCES[kind])).paths
    assert np.count_nonzero(np.diff(numbers_in(path)) != 1) == 1
    assert len(numbers_in(path)) == pytest.approx(48, abs=1)
    # AVI has no timestamps that could make up for the delay of reordered frames.
    assert_in_step(path, TIMES, 0.09 if kind == "avi" else 0.04)


def test_a_jump_in_the_timestamps_moves_the_picture_with_the_sound(cut_of):
    part = {"muxer": "mpegts", "sound": "mp2"}
    content = video(steady(4), shift=1000, **part) + video(TIMES, shift=10, **part)
    (path,) = cut_of(content, [(6, 8)]).paths
    assert numbers_in(path)[0] == pytest.approx(50, abs=3)
    assert_in_step(path, TIMES, 0.02)


@pytest.mark.parametrize("copy", [False, True])
def test_the_picture_is_followed_when_a_broadcast_gives_it_a_new_id(cut_of, copy):
    def with_new_ids(container, _):
        container.container_options.update(mpegts_start_pid="512", tables_version="1")

    part = {"muxer": "mpegts", "sound": "mp2"}
    content = video(steady(4), shift=10, **part)
    result = cut_of(
        content + video(TIMES, shift=14, prepare=with_new_ids, **part), [(6.2, 7.9)], copy=copy
    )
    assert {warning.code for warning in result.warnings} <= {"key_frames"}
    assert {*range(56, 95)} <= {*numbers_in(*result.paths)}
    assert_in_step(*result.paths, TIMES, 0.02)


def test_a_picture_that_ends_before_the_sound_stays_and_is_pointed_out(cut_of):
    content = encode(noise(6, 16_000, 1), format="matroska", codec="flac", video=True)
    result = cut_of(content, [(3, 4), (5, 6)], clips=True)
    assert [warning.code for warning in result.warnings] == ["picture_ends"]
    assert all(frames_in(path) for path in result.paths)


def assert_copied_in_step(path, content, pieces):
    """Each packet of sound is within half its length of where the time map puts it."""
    with av.open(io.BytesIO(content)) as container:
        own_s = {bytes(p): float(p.pts * p.time_base) for p in container.demux(audio=0) if p.size}
    starts = [piece.start for piece in pieces]
    with av.open(str(path)) as container:
        for packet in filter(bytes, container.demux(audio=0)):
            time_s = float(packet.pts * packet.time_base)
            piece = pieces[bisect_right(starts, time_s + 0.032) - 1]
            lag_s = own_s[bytes(packet)] - (piece.source_start + time_s - piece.start)
            assert abs(lag_s) <= 0.033
    assert time_s == pytest.approx(pieces[-1].end, abs=0.1)


def uneven(count):
    steps = np.random.default_rng(0).choice([1500, 3000, 3003, 4500], count)
    return [Fraction(int(ticks), 90_000) for ticks in accumulate(steps, initial=0)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("times", "muxer", "format", "copy"),
    [
        (steady(110, NTSC), "matroska", "mp4", False),
        (uneven(3300), "mp4", "mkv", False),
        (steady(110, NTSC), "matroska", "mp4", True),
        (uneven(3300), "mov", "mov", True),
    ],
    ids=["steady", "variable", "steady copy", "variable copy"],
)
def test_sound_and_picture_are_in_step_after_500_joins(cut_of, times, muxer, format, copy):
    content = video(times, muxer, rate=NTSC, sound="aac", options={"g": "1" if copy else "25"})
    spans = [(0.213 * n, 0.213 * n + 0.127) for n in range(501)]
    result = cut_of(content, spans, format=format, copy=copy)
    assert len(result.files[0].pieces) == 501
    if copy:
        assert_copied_in_step(*result.paths, content, result.files[0].pieces)
    else:
        assert_in_step(*result.paths, times, 0.002)
    shown = frames_in(*result.paths)
    back = [result.files[0].source_time(time_s - shown[0][0] + 0.002) for time_s, _ in shown]
    assert back == pytest.approx([float(times[number]) for _, number in shown], abs=0.004)


def test_a_frame_that_stays_for_long_is_divided_and_not_waited_for(cut_of):
    times = [0, 1, 9, 10]
    result = cut_of(video(times), [(4, 5.5), (8.5, 9.5)])
    assert source_spans(result) == [[(4, 5.5), (8.5, 9.5)]]
    assert [frames_in(*result.paths)[n] for n in (0, -1)] == [(0, 1), (2, 2)]
    with av.open(str(*result.paths)) as container:
        assert container.duration / av.time_base == pytest.approx(2.5, abs=0.07)


def test_clips_and_parts_keep_the_picture_even_where_they_overlap(cut_of):
    content = video(TIMES)
    clips = cut_of(content, [(n, n + 0.2) for n in range(1, 6)], clips=True, lead=5)
    assert list(map(numbers_in, clips.paths)) == [[*range(25 * n + 5)] for n in range(1, 6)]
    parts = cut_of(content, [(2, 3)], keep=(), split_at="speech")
    assert list(map(numbers_in, parts.paths)) == [[*range(50)], [*range(75, 150)]]


def dressed(container, picture):
    picture.set_display_rotation(90)
    context = picture.codec_context
    context.sample_aspect_ratio = Fraction(4, 3)
    context.color_primaries, context.color_trc, context.colorspace = 9, 18, 9
    context.color_range = 2
    container.metadata.update(title="Show", timecode="01:00:00:00")
    for stream, language in zip(container.streams.audio, ["eng", "fra"], strict=True):
        stream.metadata.update(language=language, title=f"In {language}")
    second = Fraction(1)
    container.set_chapters(
        [
            {"id": n, "start": a, "end": b, "time_base": second, "metadata": {"title": title}}
            for n, (title, a, b) in enumerate([("One", 0, 4), ("Two", 4, 6)], 1)
        ]
    )


@pytest.mark.parametrize("copy", [False, True])
@pytest.mark.parametrize("format", ["mp4", "mkv", "mov"])
def test_rotation_aspect_colour_tracks_chapters_and_timecode_are_kept(cut_of, format, copy):
    content = video(TIMES, "mov", tracks=2, prepare=dressed)
    result = cut_of(content, [(1, 2), (3, 5)], format=format, copy=copy, track=1)
    assert result.warnings == []
    with av.open(str(*result.paths)) as container:
        frame, picture = next(container.decode(video=0)), container.streams.video[0]
        assert (frame.rotation, picture.sample_aspect_ratio) == (90, Fraction(4, 3))
        colour = frame.color_primaries, frame.color_trc, frame.colorspace, frame.color_range
        assert colour == (9, 18, 9, 2)
        assert [
            (s.language, s.metadata.get("title") or s.metadata["name"])
            for s in container.streams.audio
        ] == [("eng", "In eng"), ("fra", "In fra")]
        assert [bool(s.disposition & Disposition.default) for s in container.streams.audio] == [
            0,
            1,
        ]
        chapters = container.chapters()
        assert [c["metadata"]["title"] for c in chapters] == ["One", "Two"]
        assert chapters[1]["start"] * chapters[1]["time_base"] == pytest.approx(2, abs=0.07)
        tags = {key.lower(): x for key, x in (container.metadata | picture.metadata).items()}
        assert (tags["title"], tags["timecode"]) == ("Show", "01:00:01:00")
    for track in (0, 1):
        assert_in_step(*result.paths, TIMES, 0.033 if copy else 0.002, track)


def test_ten_bits_keep_their_depth_and_their_light_levels(cut_of):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    options = {"x265-params": f"log-level=none:master-display={display}:max-cll=1000,400"}
    content = video(steady(2), codec="libx265", pix_fmt="yuv420p10le", options=options)
    with av.open(str(*cut_of(content, [(0.2, 1)]).paths)) as container:
        frame = next(container.decode(video=0))
        assert (container.streams.video[0].codec_tag, frame.format.name) == ("hvc1", "yuv420p10le")
        assert struct.unpack("2I", frame.side_data["CONTENT_LIGHT_LEVEL"]) == (1000, 400)
        red_x = struct.unpack_from("2i", frame.side_data["MASTERING_DISPLAY_METADATA"])
        assert Fraction(*red_x) == Fraction(34_000, 50_000)


@pytest.mark.parametrize("copy", [False, True])
def test_prores_with_uncompressed_sound_stays_so(cut_of, copy):
    traits = {"codec": "prores_ks", "pix_fmt": "yuv422p10le", "options": {"profile": "1"}}
    content = video(steady(2), "mov", sound="pcm_s24le", **traits)
    (path,) = cut_of(content, [(0.2, 1)], format="mov", copy=copy).paths
    with av.open(str(path)) as container:
        assert container.streams.video[0].codec_tag == "apcs"
        assert container.streams.audio[0].name == "pcm_s24le"
    assert numbers_in(path) == [*range(5, 25)]


def test_an_ffmpeg_without_the_gpl_encoders_gives_vp9(cut_of, monkeypatch):
    content = video(TIMES)
    monkeypatch.setattr(av, "codecs_available", av.codecs_available - {"libx264", "libx265"})
    (path,) = cut_of(content).paths
    with av.open(str(path)) as container:
        assert container.streams.video[0].name == "vp9"
    assert numbers_in(path) == [*range(13, 31), *range(83, 112)]


def test_what_is_left_out_is_named(cut_of):
    def with_more(container, _):
        container.add_mux_stream("subrip").metadata["language"] = "deu"
        container.add_attachment("font.ttf", "font/ttf", b"font")

    (warning,) = cut_of(video(TIMES, "matroska", prepare=with_more), format="mkv").warnings
    assert warning.detail == "The cut leaves out subtitle stream 2 (deu), attachment stream 3."


def packets_in(path, kind):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(**{kind: 0}) if packet.size]


@pytest.mark.parametrize(("name", "muxer"), [("in.mp4", "mp4"), ("in.mkv", "matroska")])
def test_a_copy_is_widened_to_key_frames_and_encodes_nothing(cut_of, tmp_path, name, muxer):
    result = cut_of(video(TIMES, muxer), name=name, format=None, copy=True)
    (path,) = result.paths
    assert (path.suffix, source_spans(result)) == (name[2:], [[(0, 2), (3, 5)]])
    assert "keeps 2.1 s more" in result.warnings[0].detail
    assert numbers_in(path) == [*range(50), *range(75, 125)]
    for kind in ("video", "audio"):
        assert set(packets_in(path, kind)) < set(packets_in(tmp_path / name, kind))
    assert_in_step(path, TIMES, 0.033)


@pytest.mark.parametrize("format", ["mp4", "mkv"])
@pytest.mark.parametrize("kind", ["transport stream", "mpeg-2", "hevc"])
def test_a_copy_shows_only_whole_frames_and_those_of_the_map(cut_of, kind, format):
    content = video(TIMES, **SOURCES[kind])
    result = cut_of(content, [(1.2, 1.5), (3.31, 4.5)], format=format, copy=True)
    steps = np.diff(numbers := numbers_in(*result.paths))
    assert (np.count_nonzero(steps != 1), steps.min()) == (1, 1)
    assert len(numbers) == pytest.approx(25 * result.files[0].duration)
    assert_in_step(*result.paths, TIMES, 0.04)


@pytest.mark.parametrize(
    ("kind", "message"),
    [("webm", r"vp8 picture .* as \.mp4"), ("open groups", "open GOP"), ("avi", "in which order")],
)
def test_what_cannot_be_copied_is_refused_with_a_remedy(cut_of, kind, message):
    with pytest.raises(EarmarkError, match=f"{message}.*eave out the option copy"):
        cut_of(video(TIMES, **SOURCES[kind]), copy=True)


def test_frames_that_an_earlier_trim_hid_stay_hidden(cut_of):
    content = video(TIMES, shift=-1, options={"g": "50"})
    for copy in (False, True):
        (path,) = cut_of(content, [(0, 1)], copy=copy, force=True).paths
        assert numbers_in(path) == [*range(25, 50)]
        assert_in_step(path, TIMES, 0.033)


def test_a_recording_without_a_picture_gives_its_sound_and_cannot_be_copied(cut_of):
    content = written(noise(5), "flac", "flac")
    assert [warning.code for warning in cut_of(content).warnings] == ["no_video"]
    with pytest.raises(EarmarkError, match="has no picture"):
        cut_of(content, format="mkv", copy=True)


def test_progress_rises_to_the_end(cut_of):
    shares = []
    cut_of(video(TIMES), on_progress=shares.append)
    assert (shares, shares[0]) == (sorted(shares), 0)
    assert 0.9 < shares[-1] <= 1
