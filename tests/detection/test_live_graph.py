"""The graph that carries its context gives the scores of the ordinary one."""

import dataclasses

import numpy as np
import pytest

from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark.detection.live_graph import LiveScorer
from earmark.detection.pipeline import push_together
from earmark.errors import BundleError
from earmark.options import Options
from earmark_training.models.live_graph import live_graph
from support.media import RATE, ROOT, programme

OPTIONS = Options(model=["tcn"], scores=True)
RELEASED = load_bundle(ROOT / "tests" / "fixtures" / "release-0.1" / "shipped")


def with_live_graph(bundle, graph):
    entry = bundle.manifest.models[0].model_copy(update={"live": "live.onnx"})
    manifest = bundle.manifest.model_copy(update={"models": [entry]})
    return dataclasses.replace(bundle, manifest=manifest, live_graphs={"tcn": graph})


@pytest.fixture(scope="module")
def analyser():
    graph = live_graph(RELEASED.graphs["tcn"], RELEASED.manifest.models[0])
    return Analyser(with_live_graph(RELEASED, graph))


def test_streams_that_share_runs_get_their_own_scores_from_first_step_to_last(analyser):
    sounds = [programme()[start * RATE :][:n] for start, n in [(0, 200_000), (9, 99_999), (3, 700)]]
    sounds += [programme()[RATE:], programme()[:0]]
    pipelines = [analyser.pipeline(OPTIONS, batch_steps=3, live=True) for _ in sounds]
    assert isinstance(pipelines[0].runs[0].scorer, LiveScorer)
    # Each begins three rounds after the one before.
    for round in range(80):
        pushes = []
        for number, (pipeline, sound) in enumerate(zip(pipelines, sounds, strict=True)):
            if 0 <= (first := 4800 * (round - 3 * number)) <= len(sound):
                pushes.append((pipeline, sound[first : first + 4800], first + 4800 > len(sound)))
        push_together(pushes)
    for pipeline, sound in zip(pipelines, sounds, strict=True):
        whole = analyser.pipeline(OPTIONS)
        whole.push(sound, last=True)
        ours, theirs = (np.concatenate(p.runs[0].scores) for p in (pipeline, whole))
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_a_live_graph_of_another_net_is_refused():
    other = load_bundle(ROOT / "tests" / "fixtures" / "bundle-1")
    entry = next(entry for entry in other.manifest.models if entry.name == "tcn")
    bundle = with_live_graph(RELEASED, live_graph(other.graphs["tcn"], entry))
    with pytest.raises(BundleError, match=r"live\.onnx does not run as tcn"):
        Analyser(bundle).prove()


def test_models_without_context_need_no_live_graph():
    assert live_graph(RELEASED.graphs["gmm"], RELEASED.manifest.models[2]) is None
