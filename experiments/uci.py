"""Bouchard's UCI table: his sample sizes, 50 draws, and lambda by 10-fold cross-validation."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rdata
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedShuffleSplit

from earmark_training.hybrid import HybridClassifier
from earmark_training.hybrid.families import Array
from experiments.setting import Setting

DRAWS = 50
MOST_TEST_ROWS = 3000


@dataclass(frozen=True)
class Dataset:
    name: str
    source: str  # R package and table, or empty for scikit-learn's digits
    target: str
    size: int
    talk: tuple[float, float, float, float]  # errors of the three estimators, then lambda


DATASETS = (
    Dataset("ionosphere", "mlbench/Ionosphere", "Class", 97, (16.8, 13.2, 20.1, 0.103)),
    Dataset("optdigits", "", "", 48, (1.65, 1.52, 1.73, 0.174)),
    Dataset("spam", "kernlab/spam", "type", 420, (11.8, 10, 10.8, 0.262)),
    Dataset("diabetes", "mlbench/PimaIndiansDiabetes", "diabetes", 45, (27.7, 27, 27.6, 0.588)),
    Dataset("dna", "mlbench/DNA", "Class", 514, (5.82, 3.59, 5.64, 0.0302)),
    Dataset("letter", "mlbench/LetterRecognition", "lettr", 102, (3.12, 2.63, 7.12, 0.00541)),
    Dataset("shuttle", "mlbench/Shuttle", "Class", 31, (9.76, 7.23, 9.79, 0.143)),
    Dataset("vehicle", "mlbench/Vehicle", "Class", 288, (4.37, 3.9, 31.5, 0.001)),
)


def load(dataset: Dataset, r_library: Path) -> tuple[Array, NDArray[np.bool_]]:
    """The two most frequent classes. The talk does not say which it took."""
    if dataset.source:
        package, name = dataset.source.split("/")
        path = r_library / package / "data" / f"{name}.rda"
        if not path.exists():
            raise SystemExit(f"There is no {path}. Install r-cran-{package}, or give --r-library.")
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # its text is ASCII
            frame = rdata.read_rda(path)[name]
        y, X = frame.pop(dataset.target).to_numpy(str), frame.astype(str).to_numpy(float)
    else:
        X, y = load_digits(return_X_y=True)
    names, counts = np.unique(y, return_counts=True)
    first, second = names[np.argsort(-counts, kind="stable")[:2]]
    kept = (y == first) | (y == second)
    return X[kept], y[kept] == second


def run(setting: Setting) -> None:
    rows = []
    for dataset in DATASETS:
        X, y = load(dataset, setting.r_library)
        test_rows = min(MOST_TEST_ROWS, len(y) - dataset.size)
        draws = StratifiedShuffleSplit(
            1 if setting.tiny else DRAWS,
            train_size=dataset.size,
            test_size=test_rows,
            random_state=0,
        )
        errors, chosen = [], []
        for train, test in draws.split(X, y):
            models = [
                HybridClassifier(
                    "mixed", lam=lam, cv=2 if setting.tiny else 10, max_iter=300, tol=1e-5
                ).fit(X[train], y[train])
                for lam in (0, "cv", np.inf)
            ]
            errors.append([100 * (1 - model.score(X[test], y[test])) for model in models])
            chosen.append(models[1].lam_)
        figures = zip(np.mean(errors, axis=0), np.std(errors, axis=0), dataset.talk, strict=False)
        cells = [f"{mean:.1f} ± {spread:.1f} ({talk})" for mean, spread, talk in figures]
        median = sorted(chosen)[len(chosen) // 2]
        rows.append(
            [dataset.name, X.shape[1], dataset.size, *cells, f"{median:g} ({dataset.talk[3]})"]
        )
    header = [
        "Set",
        "d",
        "n",
        "Discriminative (talk)",
        "Hybrid (talk)",
        "Generative (talk)",
        "Median λ (talk)",
    ]
    setting.publish("uci", header, rows)
