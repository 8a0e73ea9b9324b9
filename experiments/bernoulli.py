"""Bouchard's one-parameter example, computed exactly over every possible sample of 30.

Truth: y is a fair coin, and x is 1 with probability 0.45 if y = 1 and 0.70 if y = 0.
Model: those probabilities are theta and 2 theta.
"""

import itertools

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import multinomial

from earmark_training.hybrid.families import Array
from experiments.setting import Setting

SAMPLES = 30
# Cells in the order (y, x) = (1, 1), (1, 0), (0, 1), (0, 0).
TRUTH = np.array([0.45, 0.55, 0.70, 0.30]) / 2
LAMBDAS = (0, 0.05, 0.1, 0.25, 0.5, 1)
TALK_BIAS = (0.1271, 0.1324, 0.1409, 0.1572, 0.1923, 0.2249)
TALK_VARIANCE = (0.1354, 0.0640, 0.0519, 0.0369, 0.0182, 0.0184)
# At theta = 0.5 the loss is infinite, and the talk does not say how near an estimate may come.
CAPS = (0.499, 0.45)


def conditional(joint: Array) -> Array:
    return np.asarray(joint / (joint + np.roll(joint, 2, axis=-1)))


def bias_and_variance(lam: float, cap: float, *, points: int) -> tuple[float, float]:
    """For the objective (1 - lam) D + lam G. Both are excess log losses, times 30."""
    theta = np.linspace(0.001, cap, points)
    joint = np.column_stack([theta, 1 - theta, 2 * theta, 1 - 2 * theta]) / 2
    per_cell = -(1 - lam) * np.log(conditional(joint)) - lam * np.log(joint)
    risk = -np.log(conditional(joint)) @ TRUTH
    triples = itertools.product(range(SAMPLES + 1), repeat=3)
    counts = np.array([(*c, SAMPLES - sum(c)) for c in triples if sum(c) <= SAMPLES])
    expected = multinomial.pmf(counts, SAMPLES, TRUTH) @ risk[(counts @ per_cell.T).argmin(axis=1)]
    limit = risk[(per_cell @ TRUTH).argmin()]
    return SAMPLES * (limit + np.log(conditional(TRUTH)) @ TRUTH), SAMPLES * (expected - limit)


def run(setting: Setting) -> None:
    points = 200 if setting.tiny else 4000
    found = np.array(
        [[bias_and_variance(lam, cap, points=points) for lam in LAMBDAS] for cap in CAPS]
    )
    rows = [
        [
            lam,
            f"{found[0, row, 0]:.3f} ({TALK_BIAS[row]:.3f})",
            *(f"{variance:.3f}" for variance in found[:, row, 1]),
            f"{TALK_VARIANCE[row]:.3f}",
            f"{found[0, row].sum():.3f} ({TALK_BIAS[row] + TALK_VARIANCE[row]:.3f})",
        ]
        for row, lam in enumerate(LAMBDAS)
    ]
    header = [
        "λ",
        "Bias² (talk)",
        *(f"Variance, θ ≤ {cap}" for cap in CAPS),
        "Variance, talk",
        f"Total, θ ≤ {CAPS[0]} (talk)",
    ]
    setting.publish("bernoulli", header, rows)
    figure = Figure(figsize=(5, 3), layout="constrained")
    axes = figure.subplots()
    for cap, own in zip(CAPS, found, strict=True):
        axes.plot(LAMBDAS, own.sum(axis=1), "o-", label=f"exact, θ ≤ {cap}")
    axes.plot(LAMBDAS, np.add(TALK_BIAS, TALK_VARIANCE), "ks--", label="talk")
    axes.set(xlabel="λ, from discriminative to generative", ylabel="bias² + variance")
    axes.legend()
    setting.save(figure, "bernoulli")
