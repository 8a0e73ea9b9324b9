import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.utils.estimator_checks import parametrize_with_checks

from earmark_training.hybrid import HybridClassifier
from earmark_training.hybrid.estimator import FAMILIES
from earmark_training.hybrid.objective import Objective

EXACT = {"var_smoothing": 1e-10, "tol": 1e-9}


def data(family, rows=300, classes=3, seed=0):
    """Overlapping classes that no family fits exactly."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    X = rng.standard_normal((rows, 4)) * (1 + y[:, None] / 4) + y[:, None] * [0.8, -0.5, 0, 0.3]
    X = X @ (np.eye(4) + 0.4) + 0.2
    if family == "bernoulli":
        return (X > 0).astype(float), y
    if family == "mixed":
        X[:, :2] = X[:, :2] > 0
    return X * [1, 1, 10, 0.1], y


@parametrize_with_checks([HybridClassifier(family, max_iter=60) for family in FAMILIES])
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_passes_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("lam", [0, 0.3, np.inf])
@pytest.mark.parametrize("family", FAMILIES)
def test_analytic_gradients_match_finite_differences(family, lam):
    X, y = data(family, rows=60)
    objective = HybridClassifier(family).fit(X, y)._objective(X[:40], y[:40], X[40:])
    theta = objective.generative_fit + np.random.default_rng(0).normal(
        0, 0.2, len(objective.generative_fit)
    )
    numeric = approx_fprime(theta, lambda t: objective(t, lam)[0], 1e-7)
    np.testing.assert_allclose(objective(theta, lam)[1], numeric, atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_at_zero_it_is_logistic_regression(family, classes):
    X, y = data(family, classes=classes)
    inputs = np.hstack([X, X**2]) if family == "gaussian-unequal" else X
    logistic = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(inputs, y)
    hybrid = HybridClassifier(family, lam=0, **EXACT).fit(X, y)
    np.testing.assert_allclose(hybrid.predict_proba(X), logistic.predict_proba(inputs), atol=2e-4)


def pooled_naive_bayes(X, y):
    model = GaussianNB(var_smoothing=0).fit(X, y)
    model.var_[:] = model.class_prior_ @ model.var_
    return model


@pytest.mark.parametrize("lam", [np.inf, 1e6])
@pytest.mark.parametrize(
    ("family", "generative"),
    [
        ("gaussian", pooled_naive_bayes),
        ("gaussian-unequal", GaussianNB(var_smoothing=0).fit),
        ("bernoulli", BernoulliNB().fit),
        ("shared-covariance", LinearDiscriminantAnalysis(solver="lsqr").fit),
    ],
)
def test_at_infinity_it_is_the_generative_fit(family, generative, lam):
    X, y = data(family, rows=200)
    hybrid = HybridClassifier(family, lam=lam, **EXACT).fit(X, y)
    np.testing.assert_allclose(
        hybrid.predict_proba(X), generative(X, y).predict_proba(X), atol=1e-4
    )


def test_the_training_loss_rises_with_lambda():
    X, y = data("gaussian")
    losses = [
        log_loss(y, HybridClassifier(lam=lam).fit(X, y).predict_proba(X))
        for lam in (0, 0.1, 1, 10, np.inf)
    ]
    assert np.all(np.diff(losses) > 0)


def independent(rows, features, seed=0):
    y = np.arange(rows) % 2
    return np.random.default_rng(seed).standard_normal((rows, features)) + 0.6 * y[:, None], y


@pytest.mark.parametrize("method", ["cv", "closed-form"])
def test_lambda_is_chosen_high_when_the_family_is_right_and_low_when_it_is_wrong(method):
    X, y = independent(400, 8)
    redundant = np.hstack(
        [X, X[:, [0] * 6] + 0.3 * independent(400, 6, seed=1)[0] - 0.18 * y[:, None]]
    )
    right, wrong = (HybridClassifier(lam=method).fit(rows, y).lam_ for rows in (X, redundant))
    assert wrong <= 0.1 < right


def test_groups_keep_copies_of_a_row_out_of_its_own_test_fold():
    X, y = independent(40, 15)
    X, y, groups = np.tile(X, (5, 1)), np.tile(y, 5), np.tile(np.arange(40), 5)
    leaky, grouped = (HybridClassifier(lam="cv").fit(X, y, groups=g) for g in (None, groups))
    assert leaky.lam_ < 0.01 < grouped.lam_


def test_unlabelled_rows_help_when_labels_are_few():
    X, y = independent(3000, 30)
    alone, helped = (
        HybridClassifier(lam=10).fit(X[:6], y[:6], X_unlabelled=extra).score(X[2000:], y[2000:])
        for extra in (None, X[6:2000])
    )
    assert helped > max(0.92, alone + 0.05)


@pytest.mark.parametrize("family", FAMILIES)
def test_parameters_are_readable_and_samples_follow_them(family):
    X, y = data(family, rows=3000)
    model = HybridClassifier(family, lam=np.inf, **EXACT).fit(X, np.array(list("abc"))[y])
    scale = X.std(axis=0)
    np.testing.assert_allclose(
        model.means_ / scale, [X[y == k].mean(axis=0) / scale for k in range(3)], atol=0.01
    )
    again = HybridClassifier(family, lam=np.inf, **EXACT).fit(*model.sample(60_000, random_state=0))
    np.testing.assert_allclose(again.means_ / scale, model.means_ / scale, atol=0.04)
    np.testing.assert_allclose(again.covariances_, model.covariances_, rtol=0.06)
    np.testing.assert_allclose(again.class_prior_, 1 / 3, atol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lam": -1}, "lam=-1"),
        ({"family": "poisson"}, "'poisson' is unknown"),
        ({"lam": "closed-form"}, "two classes"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        HybridClassifier(**options).fit(*data("gaussian"))


def test_a_failed_line_search_is_not_convergence(monkeypatch):
    exact = Objective.__call__

    def uphill(self, theta, lam):
        loss, gradient = exact(self, theta, lam)
        return loss, -gradient

    monkeypatch.setattr(Objective, "__call__", uphill)
    with pytest.warns(ConvergenceWarning, match="line search failed"):
        assert not HybridClassifier(lam=0.1).fit(*data("gaussian")).converged_


def test_a_fit_that_stalls_on_a_slope_is_not_convergence():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(0, 1e-3, (10, 3)), rng.normal(5, 1, (10, 3))])
    model = HybridClassifier("gaussian-unequal", lam=1, var_smoothing=1e-12)
    with pytest.warns(ConvergenceWarning, match="line search failed"):
        assert not model.fit(X, np.repeat([0, 1], 10)).converged_
    assert HybridClassifier("gaussian-unequal", lam=1).fit(*data("gaussian")).converged_
