from dataclasses import replace

import pytest

from earmark_training.corpus import read_corpus
from earmark_training.models.settings import GmmSettings, Settings, SvmSettings
from earmark_training.models.train import train
from support.corpora import three_classes
from support.serving import earmark


@pytest.fixture(scope="module")
def bundle_of(tmp_path_factory):
    clips = read_corpus(three_classes(tmp_path_factory.mktemp("corpus")))

    def trained(**changes):
        # A work folder of its own, or the second run would read the first one's scenes.
        work, output = (tmp_path_factory.mktemp(name) for name in ("work", "bundle"))
        small = {"gmm": GmmSettings(components=2), "svm": SvmSettings(vectors=200)}
        settings = Settings(("gmm", "svm"), work, hours=0.2, **small)
        train(clips, output, replace(settings, **changes))
        return {path.name: path.read_bytes() for path in output.iterdir()}

    return trained


def test_the_seed_alone_decides_every_byte_of_a_bundle(bundle_of):
    first = bundle_of(seed=0)
    assert bundle_of(seed=0, jobs=2) == first
    assert not set(bundle_of(seed=1).values()) & set(first.values())


@pytest.mark.slow
@pytest.mark.parametrize("seed", [-1, 2**32])
def test_a_seed_out_of_range_is_refused_with_the_range(seed, tmp_path):
    done = earmark("train", tmp_path, "--output", tmp_path / "bundle", "--seed", seed)
    assert done.returncode == 2
    assert "0<=x<=4294967295" in done.stderr
