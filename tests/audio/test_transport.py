import io
from fractions import Fraction

import av
import numpy as np
import pytest

import earmark
from earmark.audio.file_source import FileSource
from earmark.cutting.sound import open_sound
from earmark.options import Options
from support.media import RATE, Trickle, audio_packets, decode, onset_s, pitch_hz, tone

WRAP_S = 2**33 / 90_000


def broadcast(tracks, *, at_s=10, late_s=0, codec="mp2", programme=1, fps=25, picture=256):
    """One programme whose picture starts at `at_s`. `tracks` maps ids to sound."""
    file = io.BytesIO()
    options = {
        "mpegts_service_id": str(programme),
        "mpegts_pmt_start_pid": str(4095 + programme),
        "mpegts_copyts": "1",
    }
    with av.open(file, "w", "mpegts", options=options) as container:
        video = container.add_stream("mpeg2video", fps, width=32, height=32)
        video.id, packets = picture, []
        for id, sound in tracks.items():
            stream = container.add_stream(codec, RATE, layout="mono")
            stream.id, stream.bit_rate = id, 32_000
            packets += [(late_s, packet) for packet in audio_packets(stream, sound)]
        frame = av.VideoFrame(32, 32, "yuv420p")
        for number in range(round(fps * (late_s + max(map(len, tracks.values())) / RATE))):
            frame.pts, frame.time_base = number, Fraction(1, fps)
            packets += [(0, packet) for packet in video.encode(frame)]
        packets += [(0, packet) for packet in video.encode(None)]
        for delay_s, packet in packets:
            shift = round((at_s + delay_s) / packet.time_base)
            packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
        container.mux(sorted((p for _, p in packets), key=lambda p: p.dts * p.time_base))
    return file.getvalue()


def packets_of(content):
    return [content[at : at + 188] for at in range(0, len(content), 188)]


def multiplex(*programmes):
    """Interleaves programmes 1, 2 and so on, under a list that names them all."""
    listed = b"".join(bytes([0, n + 1, 0xF0, n]) for n in range(len(programmes)))
    section = bytes([0, 0xB0, 9 + len(listed), 0, 1, 0xC1, 0, 0]) + listed
    crc = 0xFFFFFFFF
    for bit in np.unpackbits(np.frombuffer(section, "u1")).tolist():
        crc = (crc << 1 & 0xFFFFFFFF) ^ (0x04C11DB7 if crc >> 31 != bit else 0)
    table = (b"\0" + section + crc.to_bytes(4)).ljust(184, b"\xff")
    placed = [
        (number // 3 / len(content), packet[:4] + table if packet[1:3] == b"\x40\0" else packet)
        for content in programmes
        for number, packet in enumerate(packets_of(content))
    ]
    return b"".join(packet for _, packet in sorted(placed, key=lambda pair: pair[0]))


def beep(at_s, seconds):
    samples = np.zeros(seconds * RATE, np.float32)
    samples[at_s * RATE :][:RATE] = tone(1)
    return samples


def pitches(samples, *times_s):
    seconds = (samples[s * RATE :][:RATE] for s in times_s)
    return [round(pitch_hz(second)) if second.any() else None for second in seconds]


@pytest.mark.parametrize("wraps_after_s", [1, 5, 65])
def test_a_wrap_of_the_clock_moves_nothing(wraps_after_s):
    sound = beep(wraps_after_s + 1, wraps_after_s + 3)
    samples, warnings, _ = decode(broadcast({257: sound}, at_s=WRAP_S - wraps_after_s, late_s=3))
    assert onset_s(samples) == pytest.approx(wraps_after_s + 4, abs=0.1)
    assert "timestamp_jump" not in warnings


@pytest.mark.parametrize("apart_s", [-40, 2, 40, 5000])
def test_each_programme_keeps_its_own_clock_and_picture(apart_s):
    content = multiplex(
        broadcast({257: beep(1, 4)}, at_s=100, late_s=1),
        broadcast({513: beep(3, 5)}, at_s=100 + apart_s, programme=2, picture=512, fps=30),
    )
    for track, onset, frame_rate in ((0, 2, 25), (1, 3, 30)):
        samples, warnings, recording = decode(content, track=track)
        assert (onset_s(samples), recording.frame_rate) == (
            pytest.approx(onset, abs=0.1),
            frame_rate,
        )
        assert "timestamp_jump" not in warnings


@pytest.mark.parametrize("first_s", [2, 12])
@pytest.mark.parametrize(
    ("id", "traits"),
    [(513, {}), (513, {"codec": "aac"}), (257, {"codec": "aac"}), (513, {"programme": 7})],
    ids=["id", "id-and-codec", "codec", "programme"],
)
def test_the_sound_is_followed_when_its_stream_changes_and_changes_back(first_s, id, traits):
    content = (
        broadcast({257: tone(first_s, 300)})
        + broadcast({id: tone(3, 500)}, at_s=10 + first_s, **traits)
        + broadcast({257: tone(3, 700)}, at_s=13 + first_s)
    )
    samples, warnings, _ = decode(content)
    assert len(samples) / RATE == pytest.approx(first_s + 6, abs=0.25)
    assert pitches(samples, 0, first_s + 1, first_s + 4) == [300, 500, 700]
    assert warnings == []
    np.testing.assert_array_equal(
        decode(content, start=first_s + 4)[0], samples[(first_s + 4) * RATE :]
    )
    with open_sound(io.BytesIO(content), None) as sound:
        assert sum(block.shape[1] for _, block in sound.blocks) == len(samples)


@pytest.mark.parametrize(
    "saved",
    [
        lambda content: Trickle(content, 100),
        lambda content: io.BytesIO(content[100:]),
        lambda content: io.BytesIO(content[:9000] + content[9050:]),
        lambda content: io.BytesIO(b"".join(bytes(4) + p for p in packets_of(content))),
        lambda content: io.BytesIO(b"".join(p + bytes(16) for p in packets_of(content))),
    ],
    ids=["pipe", "starts-midway", "bytes-lost", "m2ts", "204-bytes"],
)
def test_a_change_of_id_is_found_however_the_stream_was_saved_and_across_a_wrap(saved):
    content = broadcast({257: tone(8, 300)}, at_s=WRAP_S - 7)
    content += broadcast({513: beep(1, 3)}, at_s=3)
    samples = np.concatenate(list(FileSource(saved(content), Options()).blocks()))
    assert onset_s(samples, 9) == pytest.approx(11, abs=0.12)


def test_a_track_that_leaves_the_air_is_not_replaced_by_its_neighbour():
    content = (
        broadcast({257: tone(8, 300), 258: tone(8, 400)})
        + broadcast({257: tone(8, 500)}, at_s=18)
        + broadcast({257: tone(3, 600), 259: tone(3, 700)}, at_s=26)
    )
    assert pitches(decode(content, track=1)[0], 1, 10, 17) == [400, None, 700]
    assert pitches(decode(content, track=0)[0], 1, 10, 17) == [300, 500, 600]


def test_tracks_that_all_change_their_ids_keep_their_order():
    content = broadcast({257: tone(8, 300), 258: tone(8, 400)})
    content += broadcast({513: tone(3, 500), 514: tone(3, 600)}, at_s=18)
    assert [pitches(decode(content, track=n)[0], 1, 9) for n in (0, 1)] == [[300, 500], [400, 600]]


def test_a_track_that_comes_later_is_no_damage():
    content = broadcast({257: tone(12, 300)})
    content += broadcast({257: tone(3, 300), 258: tone(3, 400)}, at_s=22)
    samples, warnings, _ = decode(content)
    assert (len(samples) / RATE, warnings) == (pytest.approx(15, abs=0.2), [])


def test_a_stream_that_replaces_another_at_once_is_cut_as_the_same_track(tmp_path):
    content = broadcast({257: tone(0.3)}) + broadcast({513: tone(5, 500)}, at_s=10.3)
    (tmp_path / "a.ts").write_bytes(content)
    (tmp_path / "a.txt").write_text("2\t4\tmusic\n")
    earmark.cut(tmp_path / "a.ts", keep="music", segments=tmp_path / "a.txt", output_dir=tmp_path)
    assert pitches(decode((tmp_path / "a-music.mp2").read_bytes())[0], 1) == [500]
