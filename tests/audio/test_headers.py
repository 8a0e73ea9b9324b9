import io
import struct
from datetime import date, time

import numpy as np
import pytest

from earmark.audio.broadcast import Broadcast
from earmark.audio.container import open_container
from earmark.audio.file_source import FileSource
from earmark.errors import TooLongError
from earmark.options import Options
from support.media import (
    RATE,
    Trickle,
    bext,
    chunk,
    decode,
    encode,
    ixml,
    pcm16,
    tone,
    wav,
    with_chunks,
)

NOISE = np.random.default_rng(0).bytes(20_001)
COVER = chunk(b"id3 ", NOISE)
ID3V1 = b"TAG" + 125 * b"x"


def claiming(content, size):
    """A plain WAV as its recorder left it, when it last wrote the sizes."""
    riff, data = (struct.pack("<I", value % 2**32) for value in (size + 36, size))
    return content[:4] + riff + content[8:40] + data + content[44:]


@pytest.mark.parametrize(
    "trailer",
    [b"", COVER, ixml() + COVER, ID3V1, COVER + ID3V1],
    ids=["none", "chunk", "chunks", "id3v1", "both"],
)
@pytest.mark.parametrize(
    ("claimed", "warnings"), [(2 * RATE, ["wrong_length"]), (0, []), (0xFFFFFFFF, [])]
)
def test_a_wav_is_read_to_the_end_of_its_sound_and_no_further(claimed, warnings, trailer):
    samples, found, _ = decode(claiming(wav(tone(3)), claimed) + trailer)
    np.testing.assert_allclose(samples, tone(3), atol=1e-4)
    assert found == warnings


@pytest.mark.parametrize(
    "trailer",
    [
        COVER,
        COVER[:9000],
        chunk(b"Zq_9", NOISE) + chunk(b"abcd", b"1"),
        bytes(4096),
        ID3V1,
        b"ID3\3\0\0" + NOISE,
        b"APETAGEX" + NOISE,
        b"\1\2\3",
    ],
    ids=["chunk", "cut-short", "unknown", "padding", "id3v1", "id3v2", "ape", "crumbs"],
)
def test_what_follows_a_true_size_is_not_played(trailer):
    samples, warnings, _ = decode(wav(tone(1)) + trailer)
    assert (len(samples), warnings) == (RATE, [])


@pytest.mark.parametrize(
    ("format", "codec", "options"),
    [
        ("wav", "pcm_f32le", {}),
        ("wav", "pcm_s24le", {"rf64": "always"}),
        ("w64", "pcm_s16le", {}),
        ("aiff", "pcm_s16be", {}),
    ],
)
def test_every_kind_of_stale_header_is_read_past_also_from_a_late_start(format, codec, options):
    early, whole = (encode(tone(s), format=format, codec=codec, options=options) for s in (3, 20))
    header = early.index(b"SSND" if format == "aiff" else b"data") + 24
    samples, _, recording = decode(early[:header] + whole[header:], start=15)
    np.testing.assert_allclose(samples, tone(20)[15 * RATE :], atol=1e-4)
    (notice,) = recording.notices()
    assert (notice.code, "near 3.0 s" in notice.detail) == ("wrong_length", True)


@pytest.mark.parametrize(
    ("claimed", "trailer"),
    [(2 * RATE, b""), (0, b""), (6 * RATE, COVER), (6 * RATE, ID3V1)],
    ids=["stale", "unknown", "chunk", "id3v1"],
)
def test_a_piped_wav_is_read_to_the_end_of_its_sound_and_no_further(claimed, trailer):
    pipe = Trickle(claiming(wav(tone(3)), claimed) + trailer, 777)
    np.testing.assert_allclose(np.concatenate(list(FileSource(pipe).blocks())), tone(3), atol=1e-4)


def test_a_stale_header_does_not_hide_a_file_that_is_too_long():
    decoded = []
    with pytest.raises(TooLongError):
        decode(claiming(wav(tone(30)), 2), max_duration_s=20, on_progress=lambda: decoded.append(1))
    assert not decoded


@pytest.mark.parametrize("trailer", [b"", COVER], ids=["bare", "tagged"])
def test_a_size_that_wrapped_at_4_gb_is_unwrapped(trailer, tmp_path):
    size = 2**32 + 4 * RATE
    with (tmp_path / "long.wav").open("w+b") as file:
        file.write(claiming(wav(tone(3)), size))
        file.seek(44 + size - 2 * RATE)  # the hole takes no room
        file.write(pcm16(tone(1)) + trailer)
        with open_container(file) as container:
            assert container.duration / 1e6 == pytest.approx(size / 2 / RATE)
        recording = FileSource(file, Options(start=size / 2 / RATE - 1))
        np.testing.assert_allclose(np.concatenate(list(recording.blocks())), tone(1), atol=1e-4)
    assert [notice.code for notice in recording.notices()] == ["wrong_length"]


@pytest.mark.parametrize("place", ["before", "after"])
def test_a_broadcast_wav_gives_its_clock(place):
    chunks = bext(2**32 + 5, b"2020:01:0210-30-05") + ixml("30000/1001", "DF")
    found = Broadcast.of(io.BytesIO(with_chunks(wav(tone(1)), **{place: chunks})))
    assert (found.origination_date, found.origination_time) == (date(2020, 1, 2), time(10, 30, 5))
    assert (found.time_reference, found.drop_frame) == (2**32 + 5, True)
    assert found.frame_rate == pytest.approx(29.97, abs=0.001)


@pytest.mark.parametrize(
    "chunks", [b"", chunk(b"bext", b"short"), bext(0, b"0000-00-0025:00:00") + ixml("25/0")]
)
def test_a_missing_or_malformed_clock_reads_as_none(chunks):
    found = Broadcast.of(io.BytesIO(with_chunks(wav(tone(1)), before=chunks)))
    assert (found.origination_date, found.origination_time, found.frame_rate) == (None, None, None)
    assert not found.time_reference
