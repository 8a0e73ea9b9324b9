import io
import struct
from functools import cache

import av
import numpy as np
import pytest

from earmark.audio.container import open_container
from earmark.audio.file_source import FileSource
from earmark.audio.repairs import Repairs
from earmark.audio.track import Track
from earmark.errors import InvalidOptionError, NotAudioError, TooLongError, UndecodableError
from support.cuts import noise, written
from support.media import (
    RATE,
    Trickle,
    decode,
    encode,
    flac,
    long_silence,
    onset_s,
    pitch_hz,
    tone,
    wav,
)


def late_beep(seconds=12, at_s=10, rate=RATE):
    samples = np.random.default_rng(0).normal(0, 0.01, seconds * rate).astype(np.float32)
    samples[at_s * rate :][:rate] += tone(1, rate=rate)
    return samples


@pytest.mark.parametrize(
    ("format", "codec", "rate", "channels", "video"),
    [
        ("wav", "pcm_u8", 32_000, 2, False),
        ("wav", "pcm_s16le", 16_000, 1, False),
        ("wav", "pcm_s24le", 96_000, 6, False),
        ("wav", "pcm_s32le", 44_100, 1, False),
        ("wav", "pcm_s64le", 44_100, 2, False),
        ("wav", "pcm_f64le", 48_000, 2, False),
        ("wav", "pcm_mulaw", 8_000, 1, False),
        ("wav", "adpcm_ima_wav", 22_050, 1, False),
        ("w64", "pcm_f32le", 48_000, 8, False),
        ("aiff", "pcm_s16be", 44_100, 2, False),
        ("caf", "pcm_s16le", 44_100, 1, False),
        ("au", "pcm_alaw", 8_000, 1, False),
        ("flac", "flac", 44_100, 2, False),
        ("wv", "wavpack", 44_100, 8, False),
        ("mp3", "libmp3lame", 44_100, 2, False),
        ("mp3", "libmp3lame", 8_000, 1, False),
        ("adts", "aac", 48_000, 2, False),
        ("ipod", "alac", 44_100, 2, False),
        ("ogg", "libopus", 48_000, 1, False),
        ("ogg", "flac", 22_050, 1, False),
        ("webm", "libopus", 48_000, 2, False),
        ("asf", "wmav2", 44_100, 2, False),
        ("ac3", "ac3", 48_000, 2, False),
        ("mp4", "aac", 44_100, 2, True),
        ("matroska", "aac", 48_000, 2, True),
        ("avi", "libmp3lame", 44_100, 2, True),
        ("mpegts", "mp2", 48_000, 2, True),
    ],
)
def test_common_formats_are_read_whole_at_the_right_pitch_and_level(
    format, codec, rate, channels, video
):
    source = np.tile(tone(3, rate=rate), (channels, 1))
    samples, warnings, recording = decode(
        encode(source, format=format, codec=codec, rate=rate, video=video)
    )
    assert len(samples) / RATE == pytest.approx(3, abs=0.2)
    assert pitch_hz(samples) == pytest.approx(440, abs=2)
    assert samples[RATE : 2 * RATE].std() == pytest.approx(0.5 / np.sqrt(2), rel=0.1)
    assert (recording.sample_rate, recording.channels, warnings) == (rate, channels, [])


@pytest.mark.parametrize(("frame_samples", "channels"), [(16_384, 6), (65_535, 8)])
def test_a_flac_with_frames_of_hundreds_of_kilobytes_is_read(frame_samples, channels):
    source = noise(12 * frame_samples / 192_000, 192_000, channels)
    content = written(
        source, "flac", "flac", 192_000, sample_format="s32", frame_size=str(frame_samples)
    )
    assert len(content) > 12 * 250_000
    samples, warnings, _ = decode(content)
    assert (len(samples), warnings) == (frame_samples, [])


def test_big_endian_wav_is_not_read_as_noise():
    data = (tone(1) * 32767).astype(">i2").tobytes()
    header = struct.pack(
        ">4sIHHIIHH4sI", b"fmt ", 16, 1, 1, RATE, 2 * RATE, 2, 16, b"data", len(data)
    )
    samples, _, _ = decode(b"RIFX" + struct.pack(">I", 36 + len(data)) + b"WAVE" + header + data)
    np.testing.assert_allclose(samples, tone(1), atol=1e-4)


@pytest.mark.parametrize("claimed", [0, 0xFFFFFFFF, 0x7FFFFFFF])
def test_a_streamed_wav_header_neither_cuts_nor_refuses_the_audio(claimed):
    content = bytearray(wav(tone(3)))
    content[4:8] = content[40:44] = struct.pack("<I", claimed)
    assert len(decode(bytes(content), max_duration_s=60)[0]) == 3 * RATE


def test_tags_that_are_not_utf8_do_no_harm():
    content = encode(tone(1), format="ipod", codec="aac", tags={"title": "vXdeo"})
    assert len(decode(content.replace(b"vXdeo", b"v\xeddeo"))[0]) >= RATE


def test_cover_art_is_not_taken_for_the_sound():
    file = io.BytesIO()
    with av.open(file, "w", "mp3") as container:
        cover = container.add_stream("png", width=8, height=8, pix_fmt="rgb24")
        sound = container.add_stream("libmp3lame", RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone(2)[None], "flt", "mono")
        frame.sample_rate = RATE
        picture = av.VideoFrame.from_ndarray(np.zeros((8, 8, 3), np.uint8))
        container.mux([*cover.encode(picture), *cover.encode(None)])
        container.mux([*sound.encode(frame), *sound.encode(None)])
    assert pitch_hz(decode(file.getvalue())[0]) == pytest.approx(440, abs=2)


def test_damaged_packets_are_skipped_and_later_times_stay_right():
    whole = encode(late_beep(), format="matroska", codec="aac")
    content = bytearray(whole)
    with av.open(io.BytesIO(whole)) as container:
        for packet in list(container.demux())[40:70]:
            at = whole.index(bytes(packet))
            content[at : at + packet.size] = b"\x5a" * packet.size
    samples, warnings, _ = decode(bytes(content))
    assert "damaged_packets" in warnings
    assert onset_s(samples, 8) == pytest.approx(onset_s(decode(whole)[0]), abs=0.01)


@pytest.mark.parametrize(("format", "codec"), [("mpegts", "mp2"), ("matroska", "aac")])
def test_a_gap_in_the_timestamps_is_filled(format, codec):
    content = encode(late_beep(), format=format, codec=codec, retime=lambda t: t + 5 * (t > 3))
    samples, warnings, _ = decode(content)
    assert warnings == ["timestamp_gap"]
    assert onset_s(samples) == pytest.approx(15, abs=0.12)


def test_a_jump_of_hours_is_neither_filled_nor_taken_for_length():
    content = encode(
        late_beep(), format="mpegts", codec="mp2", retime=lambda t: t + 20_000 * (t > 3)
    )
    samples, warnings, _ = decode(content, max_duration_s=60)
    assert warnings == ["timestamp_jump"]
    assert onset_s(samples) == pytest.approx(10, abs=0.12)


def test_one_damaged_timestamp_moves_nothing():
    content = bytearray(encode(late_beep(), format="mpegts", codec="mp2"))
    headers = [n for n in range(len(content)) if content[n : n + 4] == b"\0\0\1\xc0"]
    content[headers[5] + 10] ^= 0x01  # adds 46 s to one packet's time
    samples, warnings, _ = decode(bytes(content))
    assert (onset_s(samples), warnings) == (pytest.approx(10, abs=0.12), [])


def test_sound_that_starts_after_the_picture_keeps_the_players_clock():
    content = encode(
        late_beep(), format="matroska", codec="flac", video=True, retime=lambda t: t + 2
    )
    assert onset_s(decode(content)[0]) == pytest.approx(12, abs=0.02)


def test_rate_and_layout_may_change_within_a_stream():
    bare = {"id3v2_version": "0", "write_xing": "0"}
    first = encode(
        np.tile(tone(3, 440, 44_100), (2, 1)),
        format="mp3",
        codec="libmp3lame",
        rate=44_100,
        options=bare,
    )
    second = encode(
        tone(3, 880, 22_050), format="mp3", codec="libmp3lame", rate=22_050, options=bare
    )
    samples, warnings, _ = decode(first + second)
    assert "format_change" in warnings
    assert len(samples) / RATE == pytest.approx(6, abs=0.2)
    assert [pitch_hz(samples[s * RATE :][:RATE]) for s in (1, 4)] == pytest.approx([440, 880])


def test_an_inverted_channel_does_not_cancel_the_sound():
    samples, warnings, _ = decode(flac(np.stack([tone(2), -tone(2)])))
    np.testing.assert_allclose(samples, tone(2), atol=1e-4)
    assert warnings == ["inverted_channel"]


def test_polarity_holds_through_wide_and_lopsided_passages():
    left, other = np.random.default_rng(0).normal(0, 0.1, (2, 40 * RATE)).astype(np.float32)
    right = -left
    right[10 * RATE : 20 * RATE] = other[10 * RATE : 20 * RATE]
    right[20 * RATE : 30 * RATE] *= 3
    samples, _, _ = decode(encode(np.stack([left, right]), format="wav", codec="pcm_f32le"))
    np.testing.assert_allclose(samples, (left - right) / 2, atol=1e-6)


def test_a_recording_joined_from_both_polarities_loses_neither_part():
    right = np.concatenate([tone(20), -tone(20), tone(20)])
    samples, _, _ = decode(flac(np.stack([tone(60), right])))
    for start_s in (0, 25, 42):
        part = slice(start_s * RATE, (start_s + 15) * RATE)
        np.testing.assert_allclose(samples[part], tone(60)[part], atol=1e-4)


@cache
def links():
    return [
        encode(tone(2, 300), format="ogg", codec="libopus"),
        encode(np.tile(tone(2, 500), (2, 1)), format="ogg", codec="libopus"),
        encode(tone(2, 700, 22_050), format="ogg", codec="flac", rate=22_050),
        encode(tone(2, 900), format="ogg", codec="libopus"),
    ]


@pytest.mark.parametrize("read_size", [None, 5, 4096])
def test_a_chained_ogg_is_read_through_every_change_from_a_file_or_a_pipe(read_size):
    content = b"".join(links())
    recording = FileSource(Trickle(content, read_size) if read_size else io.BytesIO(content))
    samples = np.concatenate(list(recording.blocks()))
    assert len(samples) / RATE == pytest.approx(8, abs=0.02)
    assert [pitch_hz(part) for part in np.array_split(samples, 4)] == pytest.approx(
        [300, 500, 700, 900], abs=1
    )
    assert [notice.code for notice in recording.notices()] == ["format_change"]


def test_a_damaged_link_costs_only_itself():
    samples, warnings, _ = decode(links()[0] + links()[1].replace(b"Opus", b"Nope") + links()[3])
    assert (len(samples) / RATE, warnings) == (pytest.approx(4, abs=0.02), ["damaged_container"])


def test_the_streams_of_one_ogg_are_not_taken_for_links():
    content = encode(tone(2, 300), tone(2, 500), format="ogg", codec="libopus")
    samples, warnings, _ = decode(content, track=1)
    assert (len(samples), pitch_hz(samples), warnings) == (2 * RATE, 500, [])


@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf, 3e38])
def test_invalid_samples_do_not_poison_the_rest(poison):
    source = tone(2, rate=44_100)
    source[1000:1010] = poison
    samples, warnings, _ = decode(encode(source, format="wav", codec="pcm_f32le", rate=44_100))
    np.testing.assert_allclose(samples[RATE // 2 : RATE], tone(2)[RATE // 2 : RATE], atol=1e-3)
    assert warnings == ["invalid_samples"]


def test_a_file_that_is_cut_short_gives_what_it_has():
    content = flac(late_beep())
    assert len(decode(content[: len(content) // 2])[0]) / RATE == pytest.approx(6, abs=1)


def test_tracks_and_channels_can_be_chosen():
    content = encode(
        tone(1, 300), np.stack([tone(1, 500), tone(1, 700)]), format="matroska", codec="flac"
    )
    samples, warnings, _ = decode(content)
    assert (pitch_hz(samples), warnings) == (300, ["other_tracks"])
    samples, warnings, _ = decode(content, track=1, channel=1)
    assert (pitch_hz(samples), warnings) == (700, [])


def test_a_range_gives_exactly_its_samples():
    content = wav(late_beep(seconds=20))
    part, _, _ = decode(content, start=7.5, end=17.25)
    np.testing.assert_array_equal(part, decode(content)[0][120_000:276_000])


def sweep(seconds, rate):
    """No stretch of it resembles another, so a shift in time shows."""
    times = np.arange(seconds * rate) / rate
    return (0.4 * np.sin(2 * np.pi * (100 + 10 * times) * times)).astype(np.float32)


@pytest.mark.parametrize(
    ("format", "codec", "rate", "options"),
    [
        ("wav", "pcm_s24le", 44_100, {}),
        ("aiff", "pcm_s16be", 16_000, {}),
        ("flac", "flac", 22_050, {}),
        ("mp3", "libmp3lame", 44_100, {}),
        ("mp3", "libmp3lame", 22_050, {"options": {"write_xing": "0"}}),
        ("ipod", "aac", 22_050, {}),
        ("ipod", "alac", 22_050, {}),
        ("adts", "aac", 22_050, {}),
        ("ogg", "libopus", 16_000, {}),
        ("mpegts", "mp2", 48_000, {"video": True}),
        ("mov", "pcm_s16le", 16_000, {"video": True, "retime": lambda t: t + 2}),
    ],
)
def test_a_late_range_skips_what_lies_before_it_and_keeps_exact_times(format, codec, rate, options):
    content = encode(sweep(20, rate), format=format, codec=codec, rate=rate, **options)
    with Track(io.BytesIO(content), 0, Repairs()) as track:
        assert 10 < track.skip_towards(16) <= 16
    part, warnings, _ = decode(content, start=17.3, end=19)
    assert warnings == []
    np.testing.assert_allclose(part, decode(content)[0][276_800:304_000], atol=0.01)


@pytest.mark.parametrize(
    ("format", "codec"), [("mpegts", "mp2"), ("mp4", "aac"), ("matroska", "aac")]
)
@pytest.mark.parametrize(
    "retime",
    [lambda t: t + 700 * (t > 3), lambda t: t + 2 * (t > 3), lambda t: 0.98 * t],
    ids=["jump", "gap", "drift"],
)
def test_a_late_range_stays_right_where_timestamps_are_not_the_clock(format, codec, retime):
    content = encode(sweep(20, RATE), format=format, codec=codec, retime=retime)
    np.testing.assert_array_equal(decode(content, start=17)[0], decode(content)[0][17 * RATE :])


def test_a_late_range_of_a_chain_stays_right():
    content = 3 * b"".join(links())
    np.testing.assert_array_equal(decode(content, start=17)[0], decode(content)[0][17 * RATE :])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"track": 1}, "no track 1: this file has 1"),
        ({"channel": 3}, "no channel 3: this track has 1"),
        ({"start": 5}, "ends at 1.00 s"),
        ({"start": 500}, "ends at 1.00 s"),
    ],
)
def test_options_that_the_file_cannot_meet_are_named(options, message):
    with pytest.raises(InvalidOptionError, match=message):
        decode(wav(tone(1)), **options)


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile '{}'\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_cannot_open_other_files(playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.wav").write_bytes(wav(tone(1)))
    with pytest.raises(NotAudioError, match="playlist"):
        decode(playlist.format("private.wav").encode())


def test_files_without_sound_say_so():
    with pytest.raises(NotAudioError, match="no audio track"):
        decode(encode(format="mp4", codec="aac", video=True))
    with pytest.raises(UndecodableError, match="empty"):
        decode(wav(tone(0)))


def test_hours_in_a_few_kilobytes_are_refused_before_any_is_decoded():
    decoded = []
    with pytest.raises(TooLongError, match="limit of 3600 s"):
        decode(long_silence(2), max_duration_s=3600, on_progress=lambda: decoded.append(1))
    assert not decoded


def test_the_limit_counts_silence_that_fills_gaps():
    content = encode(late_beep(), format="mpegts", codec="mp2", retime=lambda t: t + 500 * (t > 3))
    with pytest.raises(TooLongError, match="limit of 60 s"):
        decode(content, max_duration_s=60)


def test_the_start_of_an_overlong_recording_can_still_be_analysed():
    assert len(decode(long_silence(2), max_duration_s=60, end=30)[0]) == 30 * RATE


def test_opening_a_wav_does_not_search_megabytes_of_it():
    file = io.BytesIO(wav(tone(300)))
    with open_container(file):
        assert file.tell() < 2**20
