"""Mono samples of any rate to 16 kHz, with the same bits however they are cut into pieces."""

from functools import lru_cache

import numpy as np
import soxr
from numpy.lib.stride_tricks import as_strided

from earmark.arrays import Floats
from earmark.clock import SAMPLE_RATE

# The highest mel band ends at 7.6 kHz, so what folds back above that does no harm. That allows a
# short filter: a Kaiser-windowed sinc that reaches this many output samples each way.
_REACH, _CUTOFF_HZ, _KAISER_BETA = 19, 7750.0, 6.0
# A row is 10 ms. Each run of its outputs reads only the inputs that the filter reaches.
_ROWS_PER_S, _RUN = 100, 16
_ROW = SAMPLE_RATE // _ROWS_PER_S
# BLAS rounds by the shape of a product, so it only ever gets this many rows, on a fixed grid.
_TILE_ROWS = 50


class Resampler:
    def __init__(self, rate: int) -> None:
        self._stream: _Polyphase | soxr.ResampleStream | None = None
        if rate > SAMPLE_RATE and not rate % _ROWS_PER_S:
            self._stream = _Polyphase(rate)
        elif rate != SAMPLE_RATE:
            self._stream = soxr.ResampleStream(rate, SAMPLE_RATE, 1)

    def convert(self, mono: Floats, *, last: bool = False) -> Floats:
        return self._stream.resample_chunk(mono, last=last) if self._stream else mono


class _Polyphase:
    """The filter as matrix products, in half of soxr's time. It is called as soxr is."""

    def __init__(self, rate: int) -> None:
        self._row = rate // _ROWS_PER_S
        self._weights, self._past = _filter(rate)
        self._held: Floats = np.zeros(self._past, np.float32)  # then the tile under way
        self._given = _REACH  # outputs of that tile. The filter's delay is left out.

    def resample_chunk(self, mono: Floats, *, last: bool) -> Floats:
        row, tile = self._row, self._row * _TILE_ROWS
        inputs = len(self._held) - self._past + len(mono)
        ready = round(inputs * _ROW / row) + _REACH if last else inputs // row * _ROW
        tiles = -(-ready // (_ROW * _TILE_ROWS))
        padding = np.zeros(max(0, tiles * tile - inputs), np.float32)
        samples = np.concatenate([self._held, mono, padding])
        output = self._filtered(samples, tiles)[self._given : ready]
        done = inputs // tile
        self._held = samples[done * tile : self._past + inputs].copy()
        self._given = max(self._given, ready) - done * _ROW * _TILE_ROWS
        return output

    def _filtered(self, samples: Floats, tiles: int) -> Floats:
        runs, width, _ = self._weights.shape
        steps = (self._row * _TILE_ROWS, self._row // runs, self._row, 1)
        strides = [step * samples.itemsize for step in steps]
        windows = as_strided(samples, (tiles, runs, _TILE_ROWS, width), strides)
        output = np.empty((tiles, _TILE_ROWS, runs, _RUN), np.float32)
        np.matmul(windows, self._weights, out=output.swapaxes(1, 2))
        return output.reshape(-1)


@lru_cache(maxsize=8)
def _filter(rate: int) -> tuple[Floats, int]:
    """The weights (runs, inputs, outputs), and how many inputs before a row the first run reads."""
    row, runs = rate // _ROWS_PER_S, _ROW // _RUN
    past = -(-2 * _REACH * rate // SAMPLE_RATE)
    firsts = np.arange(runs) * (row // runs) - past
    inputs = firsts[:, None, None] + np.arange(row - firsts[-1])[:, None]
    outputs = np.arange(_ROW).reshape(runs, 1, _RUN) - _REACH
    apart = inputs * SAMPLE_RATE / rate - outputs
    window = np.i0(_KAISER_BETA * np.sqrt(np.maximum(1 - (apart / _REACH) ** 2, 0)))
    weights = np.sinc(2 * _CUTOFF_HZ / SAMPLE_RATE * apart) * window * (np.abs(apart) < _REACH)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32), past
