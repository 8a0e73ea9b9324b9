"""Finding a piece of sound in a recording."""

import numpy as np

from support.media import RATE


def position_s(heard, samples):
    """Where in the samples the heard ones begin. They must really be there."""
    size = len(samples) + len(heard)
    products = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(heard, size).conj(), size)
    first = int(np.argmax(products[: len(samples)]))
    there = samples[first : first + len(heard)]
    assert products[first] > 0.6 * np.linalg.norm(heard) * np.linalg.norm(there), "another sound"
    return first / RATE
