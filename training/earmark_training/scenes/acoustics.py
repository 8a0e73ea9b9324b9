"""Rooms, microphones and transmission. They vary alike for every class, so none becomes a cue."""

import io

import av
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter, oaconvolve

from earmark.arrays import Floats
from earmark.audio.file_source import FileSource
from earmark.clock import SAMPLE_RATE
from earmark_training.scenes.sound import gain

Curve = NDArray[np.float64]  # decibels at each of CURVE_HZ

CURVE_HZ = np.maximum(np.linspace(0, SAMPLE_RATE / 2, 513), 10)
_OCTAVES = np.log2(CURVE_HZ / 1000)
_CODECS = (
    ("mp3", "libmp3lame", (16_000, 24_000, 32_000)),
    ("adts", "aac", (16_000, 24_000)),
    ("ogg", "libopus", (8_000, 12_000, 16_000)),
)


def tone_curve(rng: Generator, *, depth_db: float) -> Curve:
    """A random tilt with smooth bumps."""
    knots = np.linspace(-4.5, 3, 9)
    bumps = np.interp(_OCTAVES, knots, rng.normal(0, depth_db, len(knots)))
    curve: Curve = bumps + rng.normal(0, depth_db / 2.5) * np.clip(_OCTAVES, -4, 3)
    return curve


def low_pass(cutoff_hz: float, *, order: float) -> Curve:
    return -10 * np.log10(1 + (CURVE_HZ / cutoff_hz) ** (2 * order))


def high_pass(cutoff_hz: float, *, order: float) -> Curve:
    return -10 * np.log10(1 + (cutoff_hz / CURVE_HZ) ** (2 * order))


def band_curve(rng: Generator) -> Curve:
    """Full band, a telephone line, or something between."""
    choice = rng.random()
    order: float
    if choice < 0.13:
        low_hz, high_hz, order = rng.uniform(100, 350), rng.uniform(3200, 3900), 40
    elif choice < 0.35:
        low_hz, high_hz, order = rng.uniform(20, 250), rng.uniform(3800, 7500), rng.uniform(3, 40)
    else:
        return np.zeros_like(CURVE_HZ)
    return low_pass(high_hz, order=order) + high_pass(low_hz, order=4)


def filtered(samples: Floats, curve: Curve, room: Floats | None = None) -> Floats:
    taps = np.fft.irfft(10 ** (curve / 20))
    centre = len(taps) // 2
    response = (np.roll(taps, centre) * np.hanning(len(taps))).astype(np.float32)
    if room is not None:
        response = oaconvolve(response, room)
    result: Floats = oaconvolve(samples, response)[centre : centre + len(samples)]
    return result


def room_response(rng: Generator) -> Floats:
    """Direct sound, a few reflections, and a tail whose highs die first. Unit energy."""
    decay_s = np.exp(rng.uniform(np.log(0.15), np.log(1.6)))
    times = np.arange(int(0.8 * decay_s * SAMPLE_RATE)) / SAMPLE_RATE
    noise = rng.standard_normal(len(times))
    lows = lfilter([0.3], [1, -0.7], noise)
    tail = lows * 10 ** (-3 * times / decay_s)
    tail += (noise - lows) * 10 ** (-3 * times / (decay_s * rng.uniform(0.4, 1)))
    tail[: rng.integers(30, 400)] = 0
    tail[rng.integers(20, 900, 6)] += rng.normal(0, 4, 6)
    tail *= gain(-rng.uniform(-7, 14)) / np.linalg.norm(tail)
    tail[0] = 1
    response: Floats = (tail / np.linalg.norm(tail)).astype(np.float32)
    return response


def transmitted(samples: Floats, rng: Generator) -> Floats:
    """Sometimes compressed, clipped or coded, and at a random level in 16 bits."""
    if rng.random() < 0.25:
        samples = _compressed(samples, rng)
    samples = samples / max(float(np.abs(samples).max()), 1e-9)
    if rng.random() < 0.08:
        samples = np.clip(samples * gain(rng.uniform(3, 18)), -1, 1)
    if rng.random() < 0.08:
        samples = _coded(samples * 0.8, rng)
    if rng.random() < 0.04:
        steps = np.round(np.log1p(255 * np.abs(samples)) * (127 / np.log(256)))
        samples = (np.sign(samples) * np.expm1(steps * (np.log(256) / 127)) / 255).astype("f4")
    scale = 32767 * gain(-rng.uniform(0, 40) * rng.random())
    return np.asarray(np.round(samples * scale) / np.float32(32767), np.float32)


def _compressed(samples: Floats, rng: Generator) -> Floats:
    """Broadcast-style levelling, which lifts pauses and beds towards the foreground."""
    hop = 128
    power = np.square(samples).reshape(-1, hop).mean(axis=1)
    memory = np.exp(-hop / SAMPLE_RATE / rng.uniform(0.03, 0.5))
    envelope = np.maximum(lfilter([1 - memory], [1, -memory], power), power / 2)
    knee = max(envelope.max() * gain(-rng.uniform(10, 35)) ** 2, 1e-12)
    gains = np.maximum(envelope / knee, 1) ** (-rng.uniform(0.4, 0.85) / 2)
    ramps = np.diff(gains, prepend=gains[0])[:, None] * np.linspace(-1, 0, hop)
    levelled: Floats = samples * (gains[:, None] + ramps).astype(np.float32).ravel()
    return levelled


def _coded(samples: Floats, rng: Generator) -> Floats:
    container_format, codec, bit_rates = _CODECS[rng.integers(len(_CODECS))]
    file = io.BytesIO()
    with av.open(file, "w", container_format) as container:
        # The encoders' quickest effort, which also leaves the most artefacts.
        options = {"compression_level": "9" if codec == "libmp3lame" else "0", "aac_coder": "fast"}
        stream = container.add_stream(codec, SAMPLE_RATE, options, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = int(rng.choice(bit_rates))
        frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        frame.sample_rate = SAMPLE_RATE
        container.mux([*stream.encode(frame), *stream.encode(None)])
    decoded = np.concatenate([*FileSource(file).blocks(), np.zeros(SAMPLE_RATE, np.float32)])
    delay = 1024 if codec == "aac" else 0  # ADTS cannot record the encoder's delay
    return decoded[delay : delay + len(samples)]
