"""Bouchard's table of the best lambda as the model goes wrong, computed exactly over every (x, y).

The model is p(x, y) ~ exp(0.1 sum(x)) if y = 0, and exp(0.3 sum(x)) if y = 1, for binary x. In a
share epsilon of the truth, every x copies the first.
"""

import itertools

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from earmark_training.hybrid.closed_form import Formula
from experiments.setting import Setting

TALK = {
    0: ("5", "0", "0", "∞", "-0.65"),
    0.05: ("5.38", "-0.073", "0.00098", "310", "-48"),
    0.5: ("13.8", "-1.0", "0.034", "230", "-808"),
}
# The slide says 10 features, but its first trace, 5, is that of 5.
DIMENSIONS = (5, 10)


def terms(dimensions: int, epsilon: float) -> Formula:
    x = np.array(list(itertools.product((0.0, 1.0), repeat=dimensions)))
    statistics = np.stack([np.hstack([x, 0 * x]), np.hstack([0 * x, x])])  # (y, x, parameter)
    theta = np.repeat([0.1, 0.3], dimensions)
    model = np.exp(statistics @ theta)
    model /= model.sum()
    copied = np.zeros_like(model)
    copied[:, 0], copied[:, -1] = model @ (1 - x[:, 0]), model @ x[:, 0]
    truth = (1 - epsilon) * model + epsilon * copied
    rows = statistics[1] - statistics[0]

    # Copying also changes p(y | x), so the best conditional model moves.
    def risk(candidate: np.ndarray) -> float:
        return -float(
            truth[1] @ log_expit(rows @ candidate) + truth[0] @ log_expit(-rows @ candidate)
        )

    best = minimize(risk, theta, method="BFGS", options={"gtol": 1e-9}).x if epsilon else theta
    fitted = np.exp(statistics @ best)
    fitted /= fitted.sum()
    mean, true_mean = (np.einsum("yx,yxp->p", p, statistics) for p in (fitted, truth))
    covariance = np.einsum("yx,yxp,yxq->pq", fitted, statistics - mean, statistics - mean)

    # The general formula, since the conditional model is wrong too. `errors` is (y, x).
    posterior = expit(rows @ best)
    spread, errors = posterior * (1 - posterior), posterior - np.array([[0], [1]])
    inverse = np.linalg.pinv(rows.T @ ((truth.sum(axis=0) * spread)[:, None] * rows), rtol=1e-10)
    sandwich = inverse @ np.einsum("yx,xp,xq->pq", truth * errors**2, rows, rows) @ inverse
    cross = np.einsum("yx,xp,yxq->pq", truth * errors, rows, true_mean - statistics)
    leverage, variance = (np.einsum("xp,pq,xq->x", rows, m, rows) for m in (inverse, sandwich))
    skew = (truth * errors).sum(axis=0) * leverage + truth.sum(axis=0) * (
        posterior - 0.5
    ) * variance
    bias, slope = inverse @ rows.T @ (spread * skew), mean - true_mean
    return Formula(
        curvature=np.trace(sandwich @ covariance),
        overlap=np.trace(cross @ inverse),
        bias=2 * bias @ slope,
        misfit=slope @ inverse @ slope,
    )


def run(setting: Setting) -> None:
    rows = []
    for epsilon, talk in TALK.items():
        rows.append([f"{epsilon:.0%}", "talk", *talk])
        for dimensions in DIMENSIONS:
            t = terms(dimensions, epsilon)
            saving = "" if t.strength == np.inf else f"{-t.gain * t.strength / 2:.0f}"
            figures = (
                f"{t.curvature:.2f}",
                f"{t.bias + 0:.3f}",
                f"{t.misfit:.5f}",
                f"{t.strength:.0f}".replace("inf", "∞"),
            )
            rows.append(["", f"{dimensions} features", *figures, saving])
    header = [
        "Wrong share",
        "",
        "Trace",
        "Bias term",
        "Denominator",
        "λ*",
        "Change in risk, times n²",
    ]
    setting.publish("misspecification", header, rows)
