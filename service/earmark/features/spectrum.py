"""Power spectra and mel bands."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earmark.arrays import Floats
from earmark.clock import FRAME_SAMPLES, SAMPLE_RATE, STEP_FRAMES

WINDOW_SAMPLES = 512
# How far a frame's window reaches past its own samples, on each side.
MARGIN_SAMPLES = (WINDOW_SAMPLES - FRAME_SAMPLES) // 2
MEL_BANDS = 64
MEL_LOW_HZ, MEL_HIGH_HZ = 60.0, 7600.0
# Far below the quietest 24-bit recording, so it only ever meets digital silence.
SILENCE_DB = -250.0
# Times its size, which the transform takes out again.
_HANN = np.hanning(WINDOW_SAMPLES + 1)[:-1].astype(np.float32) * np.float32(WINDOW_SAMPLES)


def power_spectra(samples: Floats) -> Floats:
    """One Hann-windowed spectrum every 16 ms: (frames, 257).

    Several rows of samples give their frames one row after another.
    """
    windows = sliding_window_view(samples, WINDOW_SAMPLES, axis=-1)[..., ::FRAME_SAMPLES, :]
    # With its default scaling, NumPy transforms in double precision and takes five times as long.
    spectra = np.fft.rfft(windows * _HANN, norm="forward")
    parts = spectra.reshape(-1, spectra.shape[-1]).view(np.float32)
    parts *= parts
    power: Floats = parts[:, ::2] + parts[:, 1::2]
    return power


@cache
def mel_filters(*, bands: int, bins: int) -> Floats:
    """Triangles of height 1 on Slaney's scale (linear below 1 kHz): (bins, bands)."""
    knee_hz, knee_mel, log_step = 1000.0, 15.0, np.log(6.4) / 27
    low_mel = MEL_LOW_HZ / knee_hz * knee_mel
    high_mel = knee_mel + np.log(MEL_HIGH_HZ / knee_hz) / log_step
    mels = np.linspace(low_mel, high_mel, bands + 2)
    edges = knee_hz * np.where(
        mels < knee_mel, mels / knee_mel, np.exp(log_step * (mels - knee_mel))
    )
    hz = np.linspace(0, SAMPLE_RATE / 2, bins)
    triangles = [np.interp(hz, edges[band : band + 3], [0, 1, 0]) for band in range(bands)]
    return np.stack(triangles, axis=1).astype(np.float32)


def project(frames: Floats, matrix: Floats) -> Floats:
    """`frames @ matrix` for whole steps, rounding alike whatever the block size.

    BLAS picks its kernel by shape, so every step is multiplied as a matrix of its own.
    """
    steps = frames.reshape(-1, STEP_FRAMES, frames.shape[1])
    return (steps @ matrix).reshape(len(frames), matrix.shape[1])


def decibels(power: Floats) -> Floats:
    result = np.maximum(power, np.float32(10 ** (SILENCE_DB / 10)))
    np.log(result, out=result)
    result *= np.float32(10 / np.log(10))
    return result


@cache
def _band_groups() -> list[tuple[slice, Floats]]:
    """The filters 16 at a time, each group with only the bins that it covers."""
    groups = []
    for filters in np.hsplit(mel_filters(bands=MEL_BANDS, bins=WINDOW_SAMPLES // 2 + 1), 4):
        covered = np.flatnonzero(filters.any(axis=1))
        bins = slice(covered[0], covered[-1] + 1)
        groups.append((bins, filters[bins].copy()))
    return groups


def log_mel(power: Floats) -> Floats:
    """Band energies in dB, for whole steps of spectra: (frames, 257) -> (frames, 64)."""
    return decibels(np.hstack([project(power[:, bins], part) for bins, part in _band_groups()]))
