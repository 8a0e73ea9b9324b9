"""The sound that a cut writes: its samples, its format, its tags and its clock."""

import io

import av
import numpy as np
import pytest
from av.stream import Disposition

from earmark import EarmarkError
from earmark.audio.converter import channels_of
from earmark.cutting.excerpt import write_excerpt
from support.cuts import SPANS, assert_is_joined, noise, read, segments, source_spans, written
from support.media import RATE, decode, encode, tone

DEEP_FLAC = {"sample_format": "s32", "bits_per_raw_sample": "24", "frame_size": "4096"}


@pytest.mark.parametrize(
    ("muxer", "codec", "rate", "channels", "options", "suffix"),
    [
        ("wav", "pcm_u8", 8000, 1, {}, ".wav"),
        ("wav", "pcm_mulaw", 8000, 1, {}, ".wav"),
        ("wav", "pcm_s24le", 96_000, 6, {}, ".wav"),
        ("wav", "pcm_s32le", 48_000, 10, {}, ".wav"),
        ("wav", "pcm_f64le", 48_000, 2, {}, ".wav"),
        ("w64", "pcm_s16le", 48_000, 4, {}, ".w64"),
        ("aiff", "pcm_s24be", 44_100, 2, {}, ".aiff"),
        ("caf", "pcm_f32be", 44_100, 2, {}, ".caf"),
        ("flac", "flac", 44_100, 2, {}, ".flac"),
        ("flac", "flac", 96_000, 8, DEEP_FLAC, ".flac"),
        ("flac", "flac", 48_000, 2, {"sample_format": "s32", "bits_per_raw_sample": "32"}, ".flac"),
        ("ogg", "flac", 44_100, 2, {}, ".ogg"),
        ("matroska", "flac", 44_100, 2, {}, ".mka"),
        ("ipod", "alac", 44_100, 2, {"sample_format": "s32p"}, ".m4a"),
        ("wv", "wavpack", 44_100, 2, {"sample_format": "fltp"}, ".wv"),
        ("tta", "tta", 44_100, 2, {"sample_format": "s16"}, ".tta"),
    ],
)
def test_a_lossless_cut_is_exact_to_the_sample_and_the_bit(
    cut_of, muxer, codec, rate, channels, options, suffix
):
    content = written(noise(2, rate, channels), muxer, codec, rate, **options)
    result = cut_of(content)
    found, *format = read(*result.paths)
    assert (result.paths[0].suffix, format, result.warnings) == (suffix, [rate, codec], [])
    assert_is_joined(found, read(content)[0], rate, SPANS)


@pytest.mark.parametrize(
    ("muxer", "encoder", "rate", "suffix"),
    [
        ("mp3", "libmp3lame", 44_100, ".mp3"),
        ("mp2", "mp2", 48_000, ".mp2"),
        ("ipod", "aac", 44_100, ".m4a"),
        ("adts", "aac", 22_050, ".aac"),
        ("ogg", "libopus", 48_000, ".opus"),
        ("webm", "libopus", 48_000, ".webm"),
        ("ogg", "vorbis", 44_100, ".ogg"),
        ("ac3", "ac3", 48_000, ".ac3"),
        ("asf", "wmav2", 44_100, ".wma"),
    ],
)
def test_a_lossy_source_keeps_its_format_rate_and_channels(cut_of, muxer, encoder, rate, suffix):
    sound = np.stack([tone(2, 440, rate), tone(2, 1000, rate)])
    content = written(sound, muxer, encoder, rate, b="128000")
    result = cut_of(content)
    found, *format = read(*result.paths)
    assert (result.paths[0].suffix, format) == (suffix, list(read(content)[1:]))
    assert found.shape[1] / rate == pytest.approx(result.files[0].duration, abs=0.1)
    loudest_hz = np.abs(np.fft.rfft(found)).argmax(axis=1) * rate / found.shape[1]
    assert loudest_hz == pytest.approx([440, 1000], abs=15)


@pytest.mark.parametrize(
    ("muxer", "codec", "options", "bits"),
    [
        ("flac", "flac", DEEP_FLAC, 24),
        ("wav", "pcm_s16le", {}, 16),
        ("wav", "pcm_s24le", {}, 24),
        ("wav", "pcm_f32le", {}, 24),
        ("mp3", "libmp3lame", {}, 16),
    ],
)
def test_a_flac_states_its_length_and_is_no_deeper_than_needed(cut_of, muxer, codec, options, bits):
    (path,) = cut_of(written(noise(2), muxer, codec, **options), format="flac").paths
    streaminfo = int.from_bytes(path.read_bytes()[18:26])
    assert ((streaminfo >> 36 & 31) + 1, streaminfo % 2**36) == (bits, read(path)[0].shape[1])


def test_a_variable_bit_rate_source_is_cut_exactly_into_a_lossless_format(cut_of):
    sound = noise(12) * (np.arange(12 * 44_100) // 30_000 % 2)
    content = written(sound, "mp3", "libmp3lame", flags="+qscale", global_quality="236")
    spans = [(0.7, 1.3), (10.5, 11.25)]
    result = cut_of(content, segments=segments(*(("speech", *s) for s in spans)), format="FLAC")
    assert_is_joined(read(*result.paths)[0], read(content)[0], 44_100, spans, tolerance=2**-15)


def test_a_join_fades_and_a_clip_does_not(cut_of):
    content = written(np.full((1, 88_200), 0.5), "wav", "pcm_s16le")
    (joined,) = read(*cut_of(content).paths)[0]
    assert (joined[0], joined[-1], joined.min()) == (0.5, 0.5, 0)
    assert np.abs(np.diff(joined)).max() < 0.004
    assert all((read(path)[0] == 0.5).all() for path in cut_of(content, clips=True).paths)


def with_click(seconds, at_s, rate=RATE):
    samples = tone(seconds, 200, rate) / 50
    samples[round(at_s * rate) :][: rate // 1000] = 0.9
    return samples


def mp3_parts(*parts):
    bare = {"write_xing": "0", "id3v2_version": "0"}
    return b"".join(
        encode(part, format="mp3", codec="libmp3lame", rate=rate, options=bare)
        for part, rate in parts
    )


def damaged(content):
    middle = len(content) // 3
    return content[:middle] + bytes(3000) + content[middle + 3000 :]


AWKWARD = {
    "late start": lambda: encode(
        with_click(14, 13), format="matroska", codec="flac", video=True, retime=lambda t: t + 1.5
    ),
    "gap": lambda: encode(
        with_click(14, 13), format="mpegts", codec="mp2", retime=lambda t: t + 2.3 * (t > 3)
    ),
    "jump": lambda: encode(
        with_click(14, 13), format="mpegts", codec="mp2", retime=lambda t: t + 5000 * (t > 3)
    ),
    "damage": lambda: damaged(encode(with_click(14, 13), format="flac", codec="flac")),
    "change of format": lambda: mp3_parts(
        (np.stack([tone(3, 200, 44_100) / 50] * 2), 44_100), (with_click(11, 10, 22_050), 22_050)
    ),
    "chained": lambda: b"".join(
        encode(part, format="ogg", codec="libopus") for part in (tone(3) / 50, with_click(11, 10))
    ),
}


def click_s(samples, rate):
    return np.argmax(np.abs(samples) > 0.4) / rate


@pytest.mark.parametrize("case", AWKWARD)
def test_a_cut_and_an_excerpt_lie_on_the_clock_of_the_detection(cut_of, case):
    content = AWKWARD[case]()
    heard_s = click_s(decode(content)[0], RATE)
    assert heard_s > 12.5
    around = segments(("speech", heard_s - 0.5, heard_s + 0.5))
    found, rate, _ = read(*cut_of(content, segments=around, format="wav").paths)
    assert click_s(found[0], rate) == pytest.approx(0.5, abs=0.0005)
    output = io.BytesIO()
    write_excerpt(io.BytesIO(content), output, start_s=heard_s - 0.5, end_s=heard_s + 0.5)
    # An excerpt skips what comes before it, and so cannot count a lost packet.
    slack_s = 0.1 if case in ("damage", "change of format") else 0.001
    found, rate, _ = read(output.getvalue())
    assert click_s(found[0], rate) == pytest.approx(0.5, abs=slack_s)


def test_a_stream_that_starts_late_is_cut_exactly(cut_of):
    sound = noise(1, RATE, 1)
    content = encode(sound, format="matroska", codec="flac", video=True, retime=lambda t: t + 0.4)
    result = cut_of(content)
    on_clock = np.pad(read(content)[0], [(0, 0), (round(0.4 * RATE), 0)])
    assert_is_joined(read(*result.paths)[0], on_clock, RATE, SPANS)
    assert source_spans(result)[0][-1] == (0.75, 1.4)


@pytest.mark.parametrize(
    ("muxer", "codec"),
    [("wav", "pcm_s16le"), ("flac", "flac"), ("mp3", "libmp3lame"), ("ipod", "alac")],
)
def test_an_excerpt_is_exact_without_decoding_what_comes_before(muxer, codec, monkeypatch):
    content = written(noise(40, RATE, 1), muxer, codec, RATE)
    output, decoded = io.BytesIO(), []

    def counting(frame):
        decoded.append(frame.samples)
        return channels_of(frame)

    monkeypatch.setattr("earmark.cutting.sound.channels_of", counting)
    assert write_excerpt(io.BytesIO(content), output, start_s=37.5, end_s=99) == 2.5
    assert 2.5 * RATE < sum(decoded) < 9 * RATE
    assert_is_joined(read(output.getvalue())[0], read(content)[0], RATE, [(37.5, 40)], 2**-15)
    with pytest.raises(EarmarkError, match="no sound from start=41"):
        write_excerpt(io.BytesIO(content), io.BytesIO(), start_s=41, end_s=42)


def test_a_video_gives_the_chosen_tracks_sound_and_says_so(cut_of):
    content = encode(tone(2, 440), tone(2, 1000), format="mp4", codec="aac", video=True)
    result = cut_of(content, "talk.mp4", track=1)
    assert [path.name for path in result.paths] == ["talk-speech.m4a"]
    (warning,) = result.warnings
    assert "as aac in a .m4a file. To keep the picture, add --format mp4" in warning.detail
    (found,) = read(*result.paths)[0]
    assert np.abs(np.fft.rfft(found)).argmax() * RATE / len(found) == pytest.approx(1000, abs=5)


def test_a_format_that_cannot_be_written_becomes_a_lossless_one(cut_of):
    content = written(noise(2), "wav", "adpcm_ms")
    result = cut_of(content)
    assert [warning.code for warning in result.warnings] == ["other_format"]
    assert_is_joined(read(*result.paths)[0], read(content)[0], 44_100, SPANS)


def test_a_format_that_cannot_hold_the_sound_converts_it_and_says_so(cut_of):
    result = cut_of(written(noise(2, 96_000, 6), "wav", "pcm_s16le", 96_000), format="mp3")
    found, rate, _ = read(*result.paths)
    assert (len(found), rate) == (2, 48_000)
    assert "6 channels at 96000 Hz, so they become 2 at 48000 Hz" in result.warnings[0].detail


@pytest.mark.parametrize("format", ["wav", "mp3", "m4a", "opus"])
def test_samples_that_are_no_numbers_reach_no_encoder(cut_of, format):
    sound = noise(2)
    sound[:, 10_000:10_003] = np.nan, np.inf, 1e30
    result = cut_of(written(sound, "wav", "pcm_f32le"), format=format)
    assert np.isfinite(read(*result.paths)[0]).all()


def tones(count, rate=48_000):
    return np.stack([tone(2, 1000 + 300 * n, rate) for n in range(count)]) / 2


def pitches(samples, rate):
    """For each channel, the tones of `tones` that it holds at a fair level."""
    spectra = np.abs(np.fft.rfft(samples[:, 2000 : 2000 + rate // 10])) / (rate // 20)
    return [[n for n in range(16) if spectrum[100 + 30 * n] > 0.01] for spectrum in spectra]


@pytest.mark.parametrize("format", ["m4a", "opus", "flac", "mp4"])
@pytest.mark.parametrize("count", [3, 5, 6, 7, 8])
def test_no_microphone_is_taken_for_a_subwoofer(cut_of, count, format):
    result = cut_of(written(tones(count), "matroska", "pcm_s16le", 48_000), format=format)
    assert pitches(*read(*result.paths)[:2]) == [[n] for n in range(count)]
    with av.open(str(*result.paths)) as container:
        assert "LFE" not in [c.name for c in container.streams.audio[0].layout.channels]


@pytest.mark.parametrize(("muxer", "codec"), [("matroska", "pcm_s16le"), ("flac", "flac")])
@pytest.mark.parametrize("count", [3, 6])
def test_a_mix_down_to_stereo_holds_every_channel(cut_of, count, muxer, codec):
    result = cut_of(written(tones(count), muxer, codec, 48_000), format="mp3")
    left, right = pitches(*read(*result.paths)[:2])
    assert {*left, *right} == set(range(count))


def test_surround_sound_keeps_its_subwoofer(cut_of):
    (path,) = cut_of(written(tones(6), "flac", "flac", 48_000), format="m4a").paths
    with av.open(str(path)) as container:
        assert container.streams.audio[0].layout.name == "5.1"


def tracks_in(path):
    """The pitches of each track, and which is the default."""
    with av.open(str(path)) as container:
        flags = [s.disposition & Disposition.default for s in container.streams.audio]
    each = [pitches(*read(path, track)[:2])[0] for track in range(len(flags))]
    return each, int(np.argmax(flags))


@pytest.mark.parametrize(
    ("codec", "options", "suffix", "expected", "warned"),
    [
        ("aac", {}, ".m4a", [[0], [1]], {"other_tracks"}),
        ("aac", {"track": 1}, ".m4a", [[1], [0]], set()),
        ("aac", {"track": "all", "format": "mka"}, ".mka", [[0], [1]], set()),
        ("flac", {"track": "all"}, ".mka", [[0], [1]], set()),
        ("flac", {"track": 1}, ".flac", [[1]], {"tracks_left_out"}),
        ("aac", {"track": "all", "format": "wav"}, ".wav", [[0, 1]], {"tracks_mixed"}),
        ("aac", {"track": "all", "mono": True}, ".m4a", [[0, 1]], set()),
    ],
)
def test_every_track_is_kept_where_the_format_can(cut_of, codec, options, suffix, expected, warned):
    low, high = tone(2, 1000, 48_000), tone(2, 1300)
    content = encode(low, high, format="matroska", codec=codec, rate=[48_000, RATE], video=True)
    result = cut_of(content, **options)
    assert (result.paths[0].suffix, tracks_in(*result.paths)) == (suffix, (expected, 0))
    assert {warning.code for warning in result.warnings} == {"video_left_out"} | warned


def test_a_track_that_starts_a_moment_late_stays_in_step(cut_of):
    late = [None, lambda time_s: time_s + 0.06]
    clicks = with_click(2, 1), with_click(2, 0.94)
    content = encode(*clicks, format="matroska", codec="flac", retime=late)
    (path,) = cut_of(content, segments=segments(("speech", 0.5, 1.5))).paths
    assert [click_s(read(path, n)[0][0], RATE) for n in (0, 1)] == pytest.approx([0.5, 0.5])


def test_a_conversion_keeps_the_clock_and_an_inverted_channel_does_not_cancel(cut_of):
    sound = with_click(2, 1, 44_100)
    content = written(np.stack([sound, -sound]), "wav", "pcm_s24le")
    result = cut_of(content, segments=segments(("speech", 0.5, 1.5)), sample_rate=8000, mono=True)
    found, *format = read(*result.paths)
    assert (found.shape, format) == ((1, 8000), [8000, "pcm_s24le"])
    assert click_s(found[0], 8000) == pytest.approx(0.5, abs=0.0003)


def test_mono_is_the_channel_that_was_listened_to(cut_of):
    result = cut_of(written(tones(2), "wav", "pcm_s16le", 48_000), mono=True, channel=1)
    assert pitches(*read(*result.paths)[:2]) == [[1]]


def test_a_rate_that_was_asked_for_is_never_changed(cut_of):
    content = written(noise(2, 48_000), "ogg", "libopus", 48_000)
    assert read(*cut_of(content, sample_rate=22_050).paths)[1:] == (22_050, "flac")
    with pytest.raises(EarmarkError, match="cannot hold 2 channels at 22050 Hz"):
        cut_of(content, sample_rate=22_050, format="opus")
