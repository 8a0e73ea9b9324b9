import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from experiments.bernoulli import bias_and_variance
from experiments.misspecification import terms
from support.media import CLIPS, ROOT
from support.serving import need


def run_tiny(name, tmp_path):
    """The page before and after, with the open clips as both splits."""
    rows = [f"{path},{path.name.split('-')[0]}" for path in CLIPS.glob("*.flac")]
    (tmp_path / "clips.csv").write_text("\n".join(["path,labels", *rows]))
    page = Path(shutil.copy(ROOT / "docs" / "talks.md", tmp_path))
    page.write_text(re.sub(r"(?m)^\|.*\n", "", page.read_text()))
    command = [sys.executable, "-m", "experiments", tmp_path, "--tiny", "--docs", tmp_path]
    subprocess.run([*command, *(f"--only={part}" for part in name.split())], cwd=ROOT, check=True)
    return page.read_text()


def test_the_audio_and_exact_experiments_fill_their_tables(tmp_path):
    page = run_tiny("arias curves bernoulli misspecification", tmp_path)
    assert re.findall(r"<!-- ([\w-]+) -->\n<!--", page) == ["uci"]
    assert "nan" not in re.findall(r"\w+", page)
    assert {path.name for path in tmp_path.glob("images/*")} == {
        "learning-curves.png",
        "bernoulli.png",
    }


def test_the_uci_table_has_all_eight_sets(tmp_path):
    need(Path("/usr/lib/R/site-library/kernlab").exists(), "r-cran-mlbench and r-cran-kernlab")
    assert len(re.findall(r"(?m)^\| \w+ \| \d+ \| \d+ \| [\d.]+ ±", run_tiny("uci", tmp_path))) == 8


@pytest.mark.parametrize(("lam", "talk"), [(0, 0.1271), (0.05, 0.1324), (0.1, 0.1409), (1, 0.2249)])
def test_the_bernoulli_bias_is_the_talks(lam, talk):
    assert bias_and_variance(lam, 0.499, points=2000)[0] == pytest.approx(talk, abs=0.001)


def test_a_correct_model_wants_all_the_generative_weight_and_a_wrong_one_less():
    right, slightly_wrong, wrong = (terms(5, epsilon) for epsilon in (0, 0.05, 0.5))
    assert right.overlap == pytest.approx(5)
    assert float("inf") == right.strength > slightly_wrong.strength > wrong.strength > 0
