"""The two modulation features of Arias (2010). Both are high for speech and low for music."""

import numpy as np
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark.clock import FRAME_RATE, FRAME_SAMPLES, STEP_FRAMES, STEP_SAMPLES
from earmark.features.spectrum import mel_filters, project
from earmark.features.statistics import Values, moving_mean, moving_variance, padded_frames

MODULATION_BANDS = 40
HISTOGRAM_BINS = 16
# The band-pass is the same linear filter in every band, so the bands can be summed before it.
_BAND_SUM = mel_filters(bands=MODULATION_BANDS, bins=FRAME_SAMPLES // 2 + 1).sum(1, keepdims=True)
_PART_WEIGHTS = _BAND_SUM.repeat(2, axis=0)  # for a bin's real and its imaginary part
# A step's Hann windows, times their size, which the transform takes out again.
_WINDOWS = np.tile(np.hanning(FRAME_SAMPLES + 1)[:-1] * FRAME_SAMPLES, STEP_FRAMES).astype("f4")
_BIN_BITS = np.array([[1], [2], [4], [8]], np.uint8)
# What a bin adds to the entropy, by its count.
_SHARES = np.arange(FRAME_SAMPLES) / FRAME_SAMPLES
_ENTROPY_TERMS = (-_SHARES * np.log2(np.maximum(_SHARES, 1e-9))).astype(np.float32)


def _band_pass() -> Values:
    """Half a second of windowed cosine: gain 1 at 4 Hz, half near 2 and 6 Hz, none at 0 Hz."""
    window = np.hanning(33)[1:-1]
    cosine = np.cos(2 * np.pi * 4 * np.arange(-15, 16) / FRAME_RATE)
    taps = window * (cosine - np.average(cosine, weights=window))
    return np.asarray(taps / (taps @ cosine))


BAND_PASS = _band_pass()


def band_energy(samples: Floats) -> Floats:
    """The energy in 40 mel bands of each 16 ms window, for whole steps: (frames,)."""
    windows = (samples.reshape(-1, STEP_SAMPLES) * _WINDOWS).reshape(-1, FRAME_SAMPLES)
    parts = np.fft.rfft(windows, norm="forward").view(np.float32)
    parts *= parts
    return project(parts, _PART_WEIGHTS)[:, 0]


def energy_modulation(energy: Floats) -> Values:
    """The variance over 1 s of the 4 Hz band of the energy, over the squared mean energy.

    (steps, 6) -> (steps,). Energy that swings by a share `m` at 4 Hz gives `m**2 / 2`.
    """
    exact = energy.astype(np.float64)
    band = np.correlate(padded_frames(exact, len(BAND_PASS) // 2), BAND_PASS)
    swing = moving_variance(band.reshape(exact.shape))
    # A loud onset just outside the window reaches in through the filter. Hence the cap.
    return np.minimum(swing / np.maximum(moving_mean(exact) ** 2, 1e-60), 100)


def amplitude_entropy(samples: Floats) -> Floats:
    """The entropy in bits, 0 to 4, of each 16 ms window's histogram: (frames,).

    The 16 bins span the window's own range, so level does not matter.
    """
    starts = np.arange(0, len(samples), FRAME_SAMPLES)
    least, most = np.minimum.reduceat(samples, starts), np.maximum.reduceat(samples, starts)
    above = samples.reshape(-1, FRAME_SAMPLES) - least[:, None]
    above *= (HISTOGRAM_BINS / np.maximum(most - least, np.float32(1e-30)))[:, None]
    bins = above.astype(np.uint8).ravel()
    bins -= bins // HISTOGRAM_BINS  # the highest sample belongs to the last bin
    entropy: Floats = _ENTROPY_TERMS.take(_counts(bins)).sum(axis=0)
    return entropy


def _counts(bins: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """Each window's histogram, (16, frames). A count of 256 reads 0, and neither adds entropy.

    It counts 64 samples at a time, as bits of a word, several times faster than `np.bincount`.
    """
    planes = np.packbits(bins & _BIN_BITS, axis=1, bitorder="little").view(np.uint64)
    members = np.empty((HISTOGRAM_BINS, planes.shape[1]), np.uint64)
    members[0] = ~np.uint64(0)
    for bit, plane in enumerate(planes):
        without, having = members[: 1 << bit], members[1 << bit : 2 << bit]
        np.bitwise_and(without, plane, out=having)
        without ^= having
    # A window has four words. The product adds their four counts up in its highest byte.
    counts: NDArray[np.uint32] = np.bitwise_count(members).view(np.uint32)
    counts *= 0x01010101
    counts >>= 24
    return counts


def entropy_modulation(entropy: Floats) -> Values:
    """The variance of the entropy over 1 s: (steps, 6) -> (steps,)."""
    return moving_variance(entropy)
