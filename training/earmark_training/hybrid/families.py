"""Exponential families in natural parameters.

    log p(x, k) = t(x) . coefficients[k] + b[k] + h(x) - logsumexp(b + normalisers)

So p(k | x) is a logistic regression on t(x), and the joint needs only the normalisers and the mean
of h. Each family standardises its input, and keeps its parameters in one flat vector.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, solve_triangular
from scipy.special import expit, logit

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Terms:
    """What the losses need of a family, or the gradient with respect to it."""

    coefficients: Array  # (classes, statistics)
    normalisers: Array  # (classes,)
    shared: float  # minus the mean of h, and the smoothing


@dataclass(frozen=True)
class Readable:
    """In the units of the input."""

    means: Array  # (classes, features); for a binary feature, the probability of 1
    covariances: Array  # (classes, features) of variances, or one (features, features) matrix


class Family(ABC):
    @abstractmethod
    def statistics(self, X: Array) -> Array:
        """t(x)."""

    @abstractmethod
    def generative_fit(self, X: Array, members: Array) -> Array:
        """The parameters of maximum joint likelihood, for one-hot `members`."""

    @abstractmethod
    def forward(self, parameters: Array) -> Terms: ...

    @abstractmethod
    def backward(self, parameters: Array, gradient: Terms) -> Array: ...

    @abstractmethod
    def readable(self, parameters: Array) -> Readable: ...

    @abstractmethod
    def in_input_units(self, coefficients: Array, intercepts: Array) -> tuple[Array, Array, Array]:
        """The logits' linear terms, quadratic terms and intercepts, for unstandardised input."""


def _spread(X: Array) -> Array:
    spread: Array = X.std(axis=0)
    return np.where(spread > 1e-12, spread, 1)


def _class_means(values: Array, members: Array) -> Array:
    return np.asarray(members.T @ values / members.sum(axis=0)[:, None])


class NaiveBayes(Family):
    """Independent features: Bernoulli where `binary`, else Gaussian with a shared variance."""

    def __init__(
        self,
        X: Array,
        classes: int,
        binary: NDArray[np.bool_],
        *,
        alpha: float,
        var_smoothing: float,
    ) -> None:
        self._binary = binary
        self._shape = (classes, X.shape[1])
        self._centre = np.where(binary, 0, X.mean(axis=0))
        self._scale = np.where(binary, 1, _spread(X))
        self._alpha, self._rows = alpha, len(X)
        self._var_smoothing = var_smoothing
        self._squares = np.mean(self.statistics(X)[:, ~binary] ** 2, axis=0) + var_smoothing

    def statistics(self, X: Array) -> Array:
        return np.where(self._binary, X > 0, (X - self._centre) / self._scale)

    def generative_fit(self, X: Array, members: Array) -> Array:
        values, counts = self.statistics(X), members.sum(axis=0)[:, None]
        means = _class_means(values, members)
        variances = np.mean((values - members @ means) ** 2, axis=0) + self._var_smoothing
        shares = (means * counts + self._alpha) / (counts + 2 * self._alpha)
        weights = np.where(self._binary, logit(shares.clip(1e-12, 1 - 1e-12)), means / variances)
        return np.concatenate([weights.ravel(), -np.log(variances[~self._binary])])

    def forward(self, parameters: Array) -> Terms:
        weights, precisions = self._unpack(parameters)
        flags, reals = weights[:, self._binary], weights[:, ~self._binary]
        softplus = np.logaddexp(0, flags)
        gaussian = (reals**2 / precisions - np.log(precisions)).sum(axis=1) / 2
        laplace = self._alpha / self._rows * (2 * softplus - flags).sum()
        return Terms(
            weights, softplus.sum(axis=1) + gaussian, laplace + precisions @ self._squares / 2
        )

    def backward(self, parameters: Array, gradient: Terms) -> Array:
        weights, precisions = self._unpack(parameters)
        means = self._means(weights, precisions)
        d_weights = gradient.coefficients + gradient.normalisers[:, None] * means
        d_weights += self._binary * gradient.shared * self._alpha / self._rows * (2 * means - 1)
        by_normalisers = gradient.normalisers @ (means[:, ~self._binary] ** 2 * precisions + 1)
        d_log_precisions = (gradient.shared * precisions * self._squares - by_normalisers) / 2
        return np.concatenate([d_weights.ravel(), d_log_precisions])

    def readable(self, parameters: Array) -> Readable:
        weights, precisions = self._unpack(parameters)
        means = self._means(weights, precisions)
        variances = means * (1 - means)
        variances[:, ~self._binary] = 1 / precisions
        return Readable(means * self._scale + self._centre, variances * self._scale**2)

    def in_input_units(self, coefficients: Array, intercepts: Array) -> tuple[Array, Array, Array]:
        linear = coefficients / self._scale
        return linear, np.zeros_like(linear), intercepts - linear @ self._centre

    def _unpack(self, parameters: Array) -> tuple[Array, Array]:
        count = self._shape[0] * self._shape[1]
        return parameters[:count].reshape(self._shape), np.exp(parameters[count:])

    def _means(self, weights: Array, precisions: Array) -> Array:
        means: Array = expit(weights)
        means[:, ~self._binary] = weights[:, ~self._binary] / precisions
        return means


class UnequalVariances(Family):
    """Independent Gaussian features with a variance per class, so t(x) holds x and its square."""

    def __init__(self, X: Array, priors: Array, *, var_smoothing: float) -> None:
        self._classes = len(priors)
        self._centre, self._scale = X.mean(axis=0), _spread(X)
        self._var_smoothing = var_smoothing
        self._smoothing = var_smoothing * priors[:, None] / 2

    def statistics(self, X: Array) -> Array:
        standard = (X - self._centre) / self._scale
        return np.hstack([standard, standard**2])

    def generative_fit(self, X: Array, members: Array) -> Array:
        means, squares = np.hsplit(_class_means(self.statistics(X), members), 2)
        variances = np.maximum(squares - means**2, 0) + self._var_smoothing
        return np.concatenate([means / variances, -np.log(variances)]).ravel()

    def forward(self, parameters: Array) -> Terms:
        weights, precisions = self._unpack(parameters)
        normalisers = (weights**2 / precisions - np.log(precisions)).sum(axis=1) / 2
        shared = float((self._smoothing * precisions).sum())
        return Terms(np.hstack([weights, -precisions / 2]), normalisers, shared)

    def backward(self, parameters: Array, gradient: Terms) -> Array:
        weights, precisions = self._unpack(parameters)
        d_linear, d_square = np.hsplit(gradient.coefficients, 2)
        d_normalisers = gradient.normalisers[:, None]
        d_log_precisions = precisions * (gradient.shared * self._smoothing - d_square / 2)
        d_log_precisions -= d_normalisers * (weights**2 / precisions + 1) / 2
        return np.concatenate(
            [d_linear + d_normalisers * weights / precisions, d_log_precisions]
        ).ravel()

    def readable(self, parameters: Array) -> Readable:
        weights, precisions = self._unpack(parameters)
        return Readable(
            weights / precisions * self._scale + self._centre, self._scale**2 / precisions
        )

    def in_input_units(self, coefficients: Array, intercepts: Array) -> tuple[Array, Array, Array]:
        linear, square = np.hsplit(coefficients, 2)
        linear, square = linear / self._scale, square / self._scale**2
        constant = intercepts - linear @ self._centre + square @ self._centre**2
        return linear - 2 * square * self._centre, square, constant

    def _unpack(self, parameters: Array) -> tuple[Array, Array]:
        weights, log_precisions = parameters.reshape(2, self._classes, -1)
        return weights, np.exp(log_precisions)


class SharedCovariance(Family):
    """Gaussians with one full covariance, as in Arias's talk. The precision is `root @ root.T`."""

    def __init__(self, X: Array, classes: int, *, var_smoothing: float) -> None:
        features = X.shape[1]
        self._shape = (classes, features)
        self._below = np.tril_indices(features, -1)
        self._centre = X.mean(axis=0)
        added = np.diag(var_smoothing * _spread(X) ** 2)
        total = (X - self._centre).T @ (X - self._centre) / len(X) + added
        # Whitened input makes the smoothed scatter matrix the identity.
        self._colour = np.linalg.cholesky(total).T
        self._whiten = np.linalg.inv(self._colour)
        self._added = self._whiten.T @ added @ self._whiten

    def statistics(self, X: Array) -> Array:
        return np.asarray((X - self._centre) @ self._whiten)

    def generative_fit(self, X: Array, members: Array) -> Array:
        values = self.statistics(X)
        means = _class_means(values, members)
        residuals = values - members @ means
        precision = np.linalg.inv(residuals.T @ residuals / len(X) + self._added)
        root = np.linalg.cholesky((precision + precision.T) / 2)
        return np.concatenate(
            [(means @ precision).ravel(), np.log(np.diag(root)), root[self._below]]
        )

    def forward(self, parameters: Array) -> Terms:
        weights, root = self._unpack(parameters)
        whitened = solve_triangular(root, weights.T, lower=True, check_finite=False)
        normalisers = (whitened**2).sum(axis=0) / 2 - np.log(np.diag(root)).sum()
        return Terms(weights, normalisers, float((root**2).sum()) / 2)

    def backward(self, parameters: Array, gradient: Terms) -> Array:
        weights, root = self._unpack(parameters)
        means = cho_solve((root, True), weights.T, check_finite=False).T
        d_means = gradient.normalisers[:, None] * means
        d_root = gradient.shared * root - d_means.T @ (means @ root)
        d_log_diagonal = np.diag(d_root) * np.diag(root) - gradient.normalisers.sum()
        d_weights = gradient.coefficients + d_means
        return np.concatenate([d_weights.ravel(), d_log_diagonal, d_root[self._below]])

    def readable(self, parameters: Array) -> Readable:
        weights, root = self._unpack(parameters)
        covariance = np.linalg.inv(root @ root.T)
        means = weights @ covariance @ self._colour + self._centre
        return Readable(means, self._colour.T @ covariance @ self._colour)

    def in_input_units(self, coefficients: Array, intercepts: Array) -> tuple[Array, Array, Array]:
        linear = coefficients @ self._whiten.T
        return linear, np.zeros_like(linear), intercepts - linear @ self._centre

    def _unpack(self, parameters: Array) -> tuple[Array, Array]:
        count = np.prod(self._shape)
        weights, log_diagonal, below = np.split(parameters, [count, count + self._shape[1]])
        root = np.diag(np.exp(log_diagonal))
        root[self._below] = below
        return weights.reshape(self._shape), root
