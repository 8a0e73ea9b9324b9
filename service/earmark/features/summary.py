"""The vector that the GMM and the SVM classify: statistics over 1 s and 3 s around each step."""

import numpy as np

from earmark.arrays import Floats
from earmark.clock import STEP_FRAMES
from earmark.features import harmonics, modulation
from earmark.features.cepstra import CEPSTRA, cepstra, deltas
from earmark.features.statistics import (
    LONG_STEPS,
    SECOND_STEPS,
    Values,
    moving_mean,
    moving_moments,
    moving_variance,
    step_mean,
    window_mean,
)

# Two long windows in a row, and the longest lag.
REACH_STEPS = 2 * (LONG_STEPS // 2) + 4
_SHORT_STEPS = 3


def frame_traits(samples: Floats, power: Floats, log_mel: Floats, reference_db: Floats) -> Floats:
    """All that needs no context, side by side: (steps, 6, traits)."""
    traits = np.column_stack(
        [
            modulation.band_energy(samples),
            modulation.amplitude_entropy(samples),
            cepstra(log_mel),
            harmonics.fine_structure(power, reference_db),
        ]
    )
    return traits.reshape(-1, STEP_FRAMES, traits.shape[1])


def summarise(traits: Floats) -> Floats:
    """(steps, 6, traits) -> (steps, features). Finite for any input, silence included."""
    return np.column_stack(list(summary_parts(traits).values())).astype(np.float32)


def summary_parts(traits: Floats) -> dict[str, Values]:
    """The summary's columns, by name."""
    energy, entropy = traits[..., 0], traits[..., 1]
    cepstrum, fine = traits[..., 2 : 2 + CEPSTRA], traits[..., 2 + CEPSTRA :]
    slopes = deltas(cepstrum)
    mean, variance = moving_moments(cepstrum)
    long_mean, long_variance = moving_moments(cepstrum[..., :4], steps=LONG_STEPS)
    level, long_level = cepstrum[..., 0].astype(np.float64), long_mean[:, 0]
    entropy = entropy.astype(np.float64)
    ripple = harmonics.strength(fine).astype(np.float64)
    ripple_mean, ripple_variance = moving_moments(ripple)
    held = np.concatenate(
        [
            harmonics.stability(fine, lags=(2, 5, 12, 40)),
            harmonics.stability(harmonics.without_drone(fine), lags=(2, 5, 12)),
        ],
        axis=2,
    )
    # A bed of music shows in the frames where the voice is quiet.
    quiet = 1 / (1 + np.exp((level - mean[:, :1]) / 10))[..., None]
    step_held = step_mean(held)
    return {
        "cepstral mean": mean,
        "cepstral variance": np.log(variance + 1),
        "delta variance": np.log(moving_variance(slopes) + 0.1),
        "4 Hz modulation": np.log(modulation.energy_modulation(energy) + 1e-3),
        "entropy modulation": np.log(modulation.entropy_modulation(entropy) + 1e-3),
        "entropy": moving_mean(entropy),
        "ripple": ripple_mean,
        "ripple variance": np.log(ripple_variance + 0.01),
        "stability": window_mean(step_held, SECOND_STEPS),
        "stability variance": np.log(moving_variance(held[..., :2]) + 1e-3),
        "long stability": window_mean(step_held, LONG_STEPS),
        "long stability in pauses": moving_mean(held[..., [1, 3, 5]] * quiet, steps=LONG_STEPS),
        "long cepstral variance": np.log(long_variance + 1),
        "long delta variance": np.log(moving_variance(slopes[..., :4], steps=LONG_STEPS) + 0.1),
        "level against 3 s": mean[:, 0] - long_level,
        "short level against 3 s": moving_mean(level, steps=_SHORT_STEPS) - long_level,
        "short ripple": moving_mean(ripple, steps=_SHORT_STEPS),
    }
