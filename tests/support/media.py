"""Recordings for the tests, made with real encoders from the openly licensed clips."""

import io
import struct
import wave
from functools import cache
from pathlib import Path

import av
import numpy as np
import soxr

from earmark.audio.file_source import FileSource, read_samples
from earmark.options import Options

ROOT = Path(__file__).parents[2]
CLIPS = ROOT / "training" / "earmark_training" / "open_clips"
FIXTURES = ROOT / "tests" / "fixtures"
EXAMPLE = ROOT / "examples" / "show.mp3"
RATE = 16_000
LABELS = ["speech", "music", "applause", "laughter"]


@cache
def clip(name):
    return read_samples(CLIPS / f"{name}.flac")


@cache
def programme():
    """20 s: speech from 2 s to 8 s and music from 10 s to 18 s, over faint noise."""
    samples = np.random.default_rng(0).normal(0, 3e-4, 20 * RATE).astype(np.float32)
    for name, start, end in (("speech-vm-opts", 2, 8), ("music-reno_project-system", 10, 18)):
        part = clip(name)[: (end - start) * RATE]
        samples[start * RATE :][: len(part)] += 0.5 * part / np.abs(part).max()
    return samples


def tone(seconds, hz=440, rate=RATE):
    return (0.5 * np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)).astype("f4")


def pitch_hz(samples):
    return np.abs(np.fft.rfft(samples)).argmax() * RATE / len(samples)


def onset_s(samples, after_s=0):
    return after_s + np.flatnonzero(np.abs(samples[round(after_s * RATE) :]) > 0.2)[0] / RATE


def resampled(samples, rate):
    return samples if rate == RATE else soxr.resample(samples, RATE, rate)


def pcm16(samples):
    return (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()


def wav(samples, rate=RATE):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, rate, 0, "NONE", ""))
        writer.writeframes(pcm16(samples))
    return file.getvalue()


def audio_packets(stream, channels):
    """Encode (channels, samples) at the stream's rate."""
    interleaved = np.ascontiguousarray(np.atleast_2d(channels).T, np.float32).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(interleaved, "flt", stream.layout.name)
    frame.sample_rate, frame.pts = stream.rate, 0
    return [*stream.encode(frame), *stream.encode(None)]


def encode(
    *tracks, format, codec, rate=RATE, video=False, retime=None, options=None, tags=None, flags=()
):
    """A file with one audio track per argument. `retime(seconds)` moves a packet, or drops it.

    `rate` and `retime` may be lists, with one for each track. `flags` are the tracks' dispositions.
    """
    rates, retimes = (x if isinstance(x, list) else [x] * len(tracks) for x in (rate, retime))
    file = io.BytesIO()
    with av.open(file, "w", format, options=options) as container:
        container.metadata.update(tags or {})
        picture = container.add_stream("mpeg4", 25, width=32, height=32) if video else None
        streams = [
            container.add_stream(codec, rate, layout=_layout(np.atleast_2d(track)))
            for track, rate in zip(tracks, rates, strict=True)
        ]
        for stream, flag in zip(streams, flags, strict=False):
            stream.disposition = flag
        for stream in streams:
            stream.bit_rate = {"libopencore_amrnb": 12_200}.get(codec, 64_000)
        if picture:
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            container.mux([*picture.encode(frame), *picture.encode(None)])
        for stream, track, retime in zip(streams, tracks, retimes, strict=True):
            for packet in audio_packets(stream, track):
                if retime:
                    if (moved := retime(float(packet.pts * packet.time_base))) is None:
                        continue
                    packet.pts = packet.dts = round(moved / packet.time_base)
                container.mux(packet)
    return file.getvalue()


def _layout(channels):
    return {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[len(channels)]


def flac(samples):
    return encode(samples, format="flac", codec="flac")


@cache
def long_silence(hours):
    """A small FLAC that holds hours."""
    return encode(
        np.zeros(round(hours * 3600 * 1000), np.float32), format="flac", codec="flac", rate=1000
    )


class Trickle(io.RawIOBase):
    """A pipe that gives a few bytes at a time."""

    def __init__(self, content, size):
        self._content, self._size = io.BytesIO(content), size

    def read(self, size):
        return self._content.read(min(size, self._size))


def decode(content, *, max_duration_s=np.inf, on_progress=lambda: None, **options):
    """The samples, the warnings' codes and the recording."""
    recording = FileSource(
        io.BytesIO(content),
        Options(**options),
        max_duration_s=max_duration_s,
        on_progress=on_progress,
    )
    samples = np.concatenate([np.zeros(0, np.float32), *recording.blocks()])
    return samples, [notice.code for notice in recording.notices()], recording


def difference_s(ours, theirs):
    """The seconds, over all labels, in which two lists of segments disagree."""
    times = np.arange(0, 120, 0.01)

    def covered(segments, label):
        own = [s for s in map(dict, segments) if s["label"] == label]
        return sum(((times >= s["start"]) & (times < s["end"]) for s in own), 0 * times) > 0

    return sum(np.sum(covered(ours, x) != covered(theirs, x)) for x in LABELS) / 100


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def bext(time_reference, originated=b"2020-01-0210:00:00"):
    return chunk(b"bext", bytes(320) + originated + struct.pack("<Q", time_reference) + bytes(256))


def ixml(rate="25/1", flag="NDF"):
    speed = f"<TIMECODE_RATE>{rate}</TIMECODE_RATE><TIMECODE_FLAG>{flag}</TIMECODE_FLAG>"
    return chunk(b"iXML", f"<BWFXML><NOTE>R&D</NOTE><SPEED>{speed}</SPEED></BWFXML>\0\0".encode())


def with_chunks(plain_wav, *, before=b"", after=b""):
    """`wav`'s file, with more chunks before and after its sound."""
    return chunk(b"RIFF", plain_wav[8:36] + before + plain_wav[36:] + after)
