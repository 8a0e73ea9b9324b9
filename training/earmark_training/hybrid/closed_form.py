"""The asymptotically best weight for two classes (Liang, Bach, Bouchard and Jordan, in the talk).

For the objective D + (strength / n) G, with a correct conditional model:

    strength = (tr{V Vx^-1} - d + 2 B . (mu - mu_xy)) / ((mu - mu_xy) . Vx^-1 (mu - mu_xy))

Vx and V are the curvatures of D and G, mu - mu_xy is the slope of G at the best conditional
model, B is the bias of logistic regression times n, and d is the rank of Vx.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import approx_fprime
from scipy.special import expit

from earmark_training.hybrid.families import Array
from earmark_training.hybrid.objective import Objective


@dataclass(frozen=True)
class Formula:
    curvature: float  # tr{V Vx^-1}
    overlap: float  # of the two losses' gradients: d, for a correct conditional model
    bias: float  # 2 B . (mu - mu_xy)
    misfit: float  # the denominator

    @property
    def gain(self) -> float:
        return self.curvature - self.overlap + self.bias

    @property
    def strength(self) -> float:
        return self.gain / self.misfit if self.misfit > 1e-20 else np.inf


def formula(
    rows: Array, shares: Array, logits: Array, joint_slope: Array, joint_curvature: Array
) -> Formula:
    """`rows` are the logit's gradients at each x, which has the probability `shares`."""
    posterior = expit(logits)
    spread = shares * posterior * (1 - posterior)
    curvature = rows.T @ (spread[:, None] * rows)
    inverse = np.linalg.pinv(curvature, hermitian=True, rtol=1e-10)
    leverage = np.einsum("ij,ij->i", rows @ inverse, rows)
    bias = inverse @ (rows.T @ (spread * leverage * (posterior - 0.5)))
    return Formula(
        curvature=float(np.trace(joint_curvature @ inverse)),
        overlap=float(np.trace(curvature @ inverse)),
        bias=float(2 * bias @ joint_slope),
        misfit=float(joint_slope @ inverse @ joint_slope),
    )


def plug_in_lam(objective: Objective, discriminative: Array, generative: Array) -> float:
    """The formula on the training data, divided by n as this estimator's weight is."""

    def boundary(theta: Array) -> Array:
        intercepts, parameters = objective.split(theta)
        both = np.column_stack([intercepts, objective.family.forward(parameters).coefficients])
        return np.asarray(both[1] - both[0])

    # G also has parameters that leave the boundary alone. Minimising over them leaves this.
    hessian = approx_fprime(generative, lambda theta: objective(theta, np.inf)[1], 1e-6)
    jacobian = approx_fprime(generative, boundary, 1e-6)
    covariance = (
        jacobian @ np.linalg.pinv((hessian + hessian.T) / 2, hermitian=True, rtol=1e-6) @ jacobian.T
    )
    curvature = np.linalg.pinv(covariance, hermitian=True)
    slope = curvature @ (boundary(discriminative) - boundary(generative))
    count = len(objective.statistics)
    rows = np.column_stack([np.ones(count), objective.statistics])
    found = formula(
        rows, np.full(count, 1 / count), rows @ boundary(discriminative), slope, curvature
    )
    return max(0.0, found.strength) / count
