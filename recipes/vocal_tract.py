"""A generated voice: pulses of the vocal folds and air, through formants that move."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft
from scipy.signal import lfilter

from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE
from earmark_training.scenes.signals import wander

Track = NDArray[np.float64]  # one value, or one row of values, for each frame

HOP = 128
FRAME_RATE = SAMPLE_RATE / HOP
# A man's first three formants in hertz, in "hard", "hut", "had", "head", "hoard", "who", "heed".
VOWELS = np.array(
    [
        [750, 1150, 2500],
        [640, 1250, 2450],
        [690, 1650, 2450],
        [520, 1800, 2500],
        [500, 850, 2500],
        [340, 850, 2300],
        [300, 2200, 2900],
    ],
    float,
)
_TABLE = 1024
_HZ = np.fft.rfftfreq(4 * HOP, 1 / SAMPLE_RATE).astype(np.float32)
_WINDOW = np.hanning(2 * HOP + 1)[:-1].astype(np.float32)


def drift(rng: Generator, frames: int, *, per_second: float) -> Track:
    knots = rng.standard_normal(int(frames / FRAME_RATE * per_second) + 2)
    return np.interp(np.linspace(0, len(knots) - 1, frames), np.arange(len(knots)), knots)


def per_sample(track: Track) -> Floats:
    slopes = np.diff(track, append=track[-1]).astype(np.float32)
    ramp = np.arange(HOP, dtype=np.float32) / HOP
    return np.asarray(track[:, None] + slopes[:, None] * ramp, np.float32).ravel()


def voice(
    rng: Generator,
    *,
    pitch_hz: Track,
    voiced: Track,
    air: Track,
    formants_hz: Track,
    size: float,
    slope_db: float,
    roughness: float,
    damping: float = 1,
) -> Floats:
    """`size` scales the formants: 1 is a man, 1.2 a woman. `roughness` is the pitch's jitter."""
    length = len(pitch_hz) * HOP
    contour = per_sample(pitch_hz) * (1 + roughness * wander(rng, length, per_second=250))
    phase = (np.cumsum(contour, dtype=float) * (_TABLE / SAMPLE_RATE)).astype(np.int64) % _TABLE
    numbers = np.arange(1, max(2, int(8300 / pitch_hz.max())) + 1)
    levels = numbers ** (-slope_db / 6) * np.exp(rng.normal(0, 0.2, len(numbers)))
    table = np.fft.irfft(np.r_[0, levels * 1j], _TABLE)
    pulses = (table / table.std()).astype(np.float32)[phase]
    pulses *= 1 + 5 * roughness * wander(rng, length, per_second=120)
    # Air passes mostly while the folds are open.
    noise = rng.standard_normal(length, np.float32) * (0.6 + 0.8 * (phase > _TABLE // 2))
    dullness = rng.uniform(0.2, 0.75)
    noise = lfilter([np.sqrt(1 - dullness**2)], [1, -dullness], noise)
    source = per_sample(voiced) * pulses + per_sample(air) * noise.astype(np.float32)
    upper = np.tile(rng.normal([3450, 4400, 5500, 6600], 170), (len(pitch_hz), 1))
    formants = np.hstack([formants_hz, upper]) * size
    # A high voice opens the mouth, to keep the first formant above the pitch.
    formants[:, 0] = np.maximum(formants[:, 0], np.minimum(1.05 * pitch_hz, 900))
    return _resonated(source, formants.astype(np.float32), damping)


def _resonated(source: Floats, formants_hz: Floats, damping: float) -> Floats:
    count = len(formants_hz)
    response = np.ones((len(formants_hz[::2]), len(_HZ)), np.complex64)
    for centre in formants_hz[::2].T[:, :, None]:
        ratio, width = _HZ / centre, damping * (60 + 0.04 * centre) / centre
        response /= 1 - ratio**2 + 1j * ratio * width
    # The formants above these, as a plain tube has them, lift the highs.
    higher_hz = formants_hz[0, -1] * np.arange(15, 200, 2, dtype=np.float32)[:, None] / 13
    lift = np.prod(np.hypot(1 - (_HZ / higher_hz) ** 2, 0.15 * _HZ / higher_hz), axis=0)
    response /= lift * np.hypot(1, 250 / (_HZ + 1)) * np.hypot(1, (_HZ / 4500) ** 2)
    frames = sliding_window_view(np.pad(source, (HOP, 0)), 2 * HOP)[::HOP] * _WINDOW
    spectra = fft.rfft(frames, 4 * HOP) * response.repeat(2, axis=0)[:count]
    parts = fft.irfft(spectra).reshape(count, 4, HOP)
    result = np.zeros((count + 3, HOP), np.float32)
    for index in range(4):
        result[index : index + count] += parts[:, index]
    return result[1 : count + 1].ravel()
