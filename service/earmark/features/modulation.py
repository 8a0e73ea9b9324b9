"""The two modulation features of Arias (2010). Both are high for speech and low for music."""

import numpy as np

from earmark.arrays import Floats
from earmark.clock import FRAME_RATE, FRAME_SAMPLES
from earmark.features.spectrum import mel_filters, power_spectra, project
from earmark.features.statistics import Values, filter_frames, moving_mean, moving_variance

MODULATION_BANDS = 40
HISTOGRAM_BINS = 16
# The band-pass is the same linear filter in every band, so the bands can be summed before it.
_BAND_SUM = mel_filters(bands=MODULATION_BANDS, bins=FRAME_SAMPLES // 2 + 1).sum(1, keepdims=True)


def _band_pass() -> Values:
    """Half a second of windowed cosine: gain 1 at 4 Hz, half near 2 and 6 Hz, none at 0 Hz."""
    window = np.hanning(33)[1:-1]
    cosine = np.cos(2 * np.pi * 4 * np.arange(-15, 16) / FRAME_RATE)
    taps = window * (cosine - np.average(cosine, weights=window))
    return np.asarray(taps / (taps @ cosine))


BAND_PASS = _band_pass()


def band_energy(samples: Floats) -> Floats:
    """The energy in 40 mel bands of each 16 ms window, for whole steps: (frames,)."""
    return project(power_spectra(samples, window_samples=FRAME_SAMPLES), _BAND_SUM)[:, 0]


def energy_modulation(energy: Floats) -> Values:
    """The variance over 1 s of the 4 Hz band of the energy, over the squared mean energy.

    (steps, 6) -> (steps,). Energy that swings by a share `m` at 4 Hz gives `m**2 / 2`.
    """
    swing = moving_variance(filter_frames(energy.astype(np.float64), BAND_PASS))
    # A loud onset just outside the window reaches in through the filter. Hence the cap.
    return np.minimum(swing / np.maximum(moving_mean(energy) ** 2, 1e-60), 100)


def amplitude_entropy(samples: Floats) -> Floats:
    """The entropy in bits, 0 to 4, of each 16 ms window's histogram: (frames,).

    The 16 bins span the window's own range, so level does not matter.
    """
    windows = samples.reshape(-1, FRAME_SAMPLES)
    above = windows - windows.min(axis=1, keepdims=True)
    above *= HISTOGRAM_BINS / np.maximum(above.max(axis=1, keepdims=True), np.float32(1e-30))
    bins = np.minimum(above.astype(np.int32), HISTOGRAM_BINS - 1)
    bins += np.arange(len(windows), dtype=np.int32)[:, None] * HISTOGRAM_BINS
    counts = np.bincount(bins.ravel(), minlength=len(windows) * HISTOGRAM_BINS)
    shares = counts.reshape(-1, HISTOGRAM_BINS).astype(np.float32) / FRAME_SAMPLES
    entropy: Floats = -(shares * np.log2(np.maximum(shares, np.float32(1e-9)))).sum(axis=1)
    return entropy


def entropy_modulation(entropy: Floats) -> Values:
    """The variance of the entropy over 1 s: (steps, 6) -> (steps,)."""
    return moving_variance(entropy)
