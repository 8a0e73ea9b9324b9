import argparse
import tempfile
import warnings
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from benchmarks.records import DOCS
from experiments import arias, bernoulli, learning_curves, misspecification, uci
from experiments.setting import Setting

EXPERIMENTS = {
    "arias": arias.run,
    "curves": learning_curves.run,
    "bernoulli": bernoulli.run,
    "misspecification": misspecification.run,
    "uci": uci.run,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m experiments")
    parser.add_argument("corpus", type=Path, help="a corpus with the splits train and dev")
    parser.add_argument("--only", choices=EXPERIMENTS, action="append")
    parser.add_argument("--tiny", action="store_true", help="a few draws, to check that all runs")
    parser.add_argument("--docs", type=Path, default=DOCS, help="the folder with talks.md")
    parser.add_argument("--r-library", type=Path, default=Path("/usr/lib/R/site-library"))
    parser.add_argument("--work-dir", type=Path, help="keeps the decoded corpus for a rerun")
    args = parser.parse_args()
    # Logistic regression has no optimum on separable draws, and says so each time.
    warnings.simplefilter("ignore", ConvergenceWarning)
    with tempfile.TemporaryDirectory() as work, threadpool_limits(1):
        setting = Setting(
            args.corpus, args.docs, args.r_library, args.work_dir or Path(work), args.tiny
        )
        setting.work.mkdir(exist_ok=True)
        for name in args.only or EXPERIMENTS:
            EXPERIMENTS[name](setting)


main()
