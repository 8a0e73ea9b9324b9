import json
import shutil
from functools import partial

import numpy as np
import pytest

import earmark
from earmark.audio.file_source import read_samples
from earmark.detection.bundle import load_bundle
from earmark.detection.graph import Graph
from earmark.features.stream import features_of
from earmark_training import commands
from earmark_training.corpus import Clip, Span
from earmark_training.corpus.splitting import held_out_groups
from earmark_training.errors import CorpusError
from earmark_training.hybrid import HybridClassifier
from earmark_training.hybrid.estimator import FAMILIES
from earmark_training.models import extend
from earmark_training.models.calibration import choose_rule
from earmark_training.models.class_head import fit_class_head
from earmark_training.models.classic.gmm import fit_gmm
from earmark_training.models.classic.hybrid import HybridDetector
from earmark_training.models.classic.svm import fit_svm
from earmark_training.models.onnx_graph import GraphBuilder
from earmark_training.models.rules import LIVE_DELAY_S, Track, counts_of, f1_of, live_delay
from earmark_training.models.settings import GmmSettings, SvmSettings
from earmark_training.models.trunk import Trunk
from support import serving
from support.corpora import (
    RELEASED_BUNDLE,
    assert_streams_as_it_detects,
    siren,
    three_classes,
    without_torch,
    write_classes,
)
from support.media import EXAMPLE, RATE, clip, programme, wav

NAME = "Sirène, <b>"
QUICK = ("--hours", 0.25, "--components", 3, "--svm-vectors", 400, "--lambda", 0.01)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return three_classes(tmp_path_factory.mktemp("corpus"), NAME)


@pytest.fixture(scope="module")
def trained(corpus, tmp_path_factory):
    output = tmp_path_factory.mktemp("trained") / "bundle"
    work = ("--work-dir", output.with_name("work"))
    ended = serving.earmark("train", corpus, "--output", output, "--jobs", 1, *work, *QUICK)
    assert ended.returncode == 0, ended.stderr
    assert "Composing scenes" in ended.stderr
    return output


@pytest.fixture(scope="module")
def unheard(tmp_path_factory):
    """The programme, then from 20 s to about 23 s a siren that no corpus holds."""
    path = tmp_path_factory.mktemp("unheard") / "unheard.wav"
    path.write_bytes(wav(np.concatenate([programme(), siren(100), programme()[: 2 * RATE]])))
    return path


def assert_hears_the_siren_only_where_it_is(segments):
    found = [segment for segment in segments if segment.label == NAME]
    assert any(segment.start < 21 and segment.end > 21.5 for segment in found)
    assert sum(max(0, min(segment.end, 19) - segment.start) for segment in found) < 1.5


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("model", ["gmm", "svm", "hybrid"])
def test_a_folder_per_class_trains_models_that_find_the_class(trained, unheard, model):
    assert_hears_the_siren_only_where_it_is(
        earmark.detect(unheard, bundle=trained, model=model).segments
    )


def test_a_failed_run_leaves_the_old_bundle_as_it_was(corpus, trained, tmp_path):
    output = shutil.copytree(trained, tmp_path / "bundle")
    broken = shutil.copytree(corpus, tmp_path / "broken")
    (broken / "speech" / "0.wav").write_text("not audio")
    with pytest.raises(CorpusError, match=r"0\.wav: This is not an audio"):
        commands.train([broken], output, jobs=1)
    assert contents(output) == contents(trained)


@pytest.fixture(scope="module")
def sirens(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("sirens"), {NAME: map(siren, range(6))})


def test_extending_adds_a_class_and_leaves_the_built_in_labels_unchanged(sirens, unheard, tmp_path):
    bundle = tmp_path / "bundle"
    arguments = ("--extend", "--unlabelled", EXAMPLE, "--hours", 0.3, "--output", bundle)
    ended = serving.earmark("train", sirens, *arguments, env=without_torch(tmp_path))
    assert ended.returncode == 0, ended.stderr
    extended, shipped = (earmark.detect(unheard, bundle=b, scores=True) for b in (bundle, None))
    assert_hears_the_siren_only_where_it_is(extended.segments)
    for ours, theirs in zip(extended.results, shipped.results, strict=True):
        assert [s for s in ours.segments if s.label != NAME] == theirs.segments
        assert theirs.scores.values.items() <= ours.scores.values.items()
    assert_streams_as_it_detects(bundle, read_samples(unheard))
    # So it can be adapted, or extended again.
    trunk = Trunk(load_bundle(bundle))
    served = list(extended.results[0].scores.values.values())
    np.testing.assert_allclose(trunk.scores(trunk.embed_file(unheard)).T, served, atol=0.0011)


def test_a_new_class_may_lie_on_both_sides_of_other_sounds_and_is_served_as_fitted():
    rng = np.random.default_rng(0)

    def around(*places):
        centres = np.outer(rng.choice(places, 4000), np.ones(8))
        return (centres + rng.normal(0, 0.3, centres.shape)).astype(np.float32)

    head = fit_class_head(around(1, 5), around(3), None, seed=0)
    graph = GraphBuilder()
    graph.op("Identity", head.write(graph, "features"), output="scores")
    served = Graph(graph.model([8], {"scores": 1}).SerializeToString())
    for place, inside in ((1, True), (3, False), (5, True)):
        embeddings = around(place)
        margins = served.run(embeddings)[:, 0]
        assert np.mean((margins > 0) == inside) > 0.99
        np.testing.assert_allclose(margins, head.margins(embeddings), rtol=1e-3, atol=1e-3)


def test_the_f1_that_extending_prints_is_that_of_the_saved_rule(
    sirens, tmp_path, monkeypatch, capsys
):
    held_out = []
    monkeypatch.setattr(extend, "Track", lambda *own: held_out.append(Track(*own)) or held_out[-1])
    commands.train([sirens], tmp_path, extend=True, hours=0.1)
    rule = load_bundle(tmp_path).manifest.models[0].rules[NAME]
    assert f"{NAME} {100 * f1_of(counts_of(rule, held_out)):.1f}\n" in capsys.readouterr().out
    assert live_delay(rule) <= LIVE_DELAY_S


def test_evaluation_counts_hits_misses_and_false_alarms_and_keeps_names_as_text(
    programme_file, tmp_path, capsys
):
    shutil.copy(programme_file, tmp_path / "<img src=x>.wav")
    # The music is left out, and a second, silent stretch of speech is claimed.
    (tmp_path / "<img src=x>.txt").write_text("2\t8\tspeech\n18.5\t20\tspeech\n0\t1\tmusic\n")
    report = tmp_path / "report.html"
    commands.evaluate([tmp_path], bundle=RELEASED_BUNDLE, format="json", report=report)
    speech, music = json.loads(capsys.readouterr().out)["models"]["tcn"]["labels"].values()
    assert (speech["event_precision"], speech["event_recall"], speech["false_alarms_per_hour"]) == (
        100,
        50,
        0,
    )
    assert speech["frame_recall"] == pytest.approx(80, abs=6)
    assert (music["frame_f1"], music["false_alarms_per_hour"]) == (0, pytest.approx(180, abs=1))
    page = report.read_text()
    assert ("False music" in page, "&lt;img src=x&gt;.wav" in page, "<img src=x>" in page) == (
        True,
        True,
        False,
    )
    assert page.count('src="') == page.count('src="data:') > 4


@pytest.fixture(scope="module")
def vectors():
    """Speech, music, and a mixture with digital silence to score, all standardised alike."""
    parts = [
        clip("speech-vm-opts"),
        clip("music-macroform-cold_day"),
        np.r_[programme(), np.zeros(5 * RATE, "f4")],
    ]
    speech, music, probe = (features_of(part, "summary")[:, ::3] for part in parts)
    both = np.vstack([speech, music])
    return [(part - both.mean(axis=0)) / both.std(axis=0) for part in (speech, music, probe)]


def fit_any_hybrid(inside, outside, family):
    truth = np.repeat([1, 0], [len(inside), len(outside)])
    return HybridDetector(HybridClassifier(family, lam=1).fit(np.vstack([inside, outside]), truth))


FITS = {
    **{
        f"gmm {c}": partial(fit_gmm, settings=GmmSettings(covariance=c), seed=0)
        for c in ("full", "diag")
    },
    **{
        f"svm {k} {r}": partial(
            fit_svm, settings=SvmSettings(kernel=k, reduction=r, vectors=30), seed=0
        )
        for k, r in (("rbf", "vq"), ("rbf", "subsample"), ("linear", "vq"), ("poly", "subsample"))
    },
    **{f"hybrid {family}": partial(fit_any_hybrid, family=family) for family in FAMILIES},
}


@pytest.mark.parametrize(
    ("name", "writer"),
    [
        (name, w)
        for name in FITS
        for w in ("write_fast", "write_reference")
        if "hybrid" not in name or w == "write_fast"
    ],
)
def test_each_export_scores_as_its_estimator_does_even_on_silence(vectors, name, writer):
    speech, music, probe = vectors
    detector, graph = FITS[name](speech, music), GraphBuilder()
    graph.op("Identity", getattr(detector, writer)(graph, "features"), output="scores")
    exported = Graph(graph.model([probe.shape[1]], {"scores": 1}).SerializeToString()).run(probe)
    np.testing.assert_allclose(exported[:, 0], detector.margins(probe), rtol=2e-3, atol=2e-3)
    assert np.median(detector.margins(speech)) > 0 > np.median(detector.margins(music))


@pytest.mark.parametrize(
    "fit", [partial(fit_svm, settings=SvmSettings()), partial(fit_gmm, settings=GmmSettings(6, 3))]
)
def test_a_large_export_scores_as_its_estimator_does_whatever_the_batch(fit):
    # Classes that overlap leave thousands of support vectors on each side.
    inside, outside, probe = np.random.default_rng(0).normal(size=(3, 1500, 6)).astype(np.float32)
    detector, graph = fit(inside + 0.2, outside, seed=0), GraphBuilder()
    graph.op("Identity", detector.write_fast(graph, "features"), output="scores")
    run = Graph(graph.model([6], {"scores": 1}).SerializeToString()).run
    np.testing.assert_allclose(run(probe)[:, 0], detector.margins(probe), atol=5e-3)
    np.testing.assert_array_equal(np.vstack(list(map(run, np.split(probe, 500)))), run(probe))


def test_whole_groups_or_datasets_are_held_out_and_every_label_is_on_both_sides(tmp_path):
    clips = [
        Clip(
            tmp_path,
            (Span("rare" if n < 3 else "common"),),
            group=str(n // 2),
            dataset=str(n % 100 // 50),
        )
        for n in range(100)
    ]
    held = held_out_groups(clips, ["rare", "common"], seed=0)
    assert (len(held & {"0", "1"}), 3 <= len(held) <= 6) == (1, True)
    assert held_out_groups(clips[3:], ["common"], seed=0, datasets=["1"]) == {
        str(n) for n in range(25, 50)
    }


def test_the_threshold_is_the_middle_of_the_plateau_not_its_edge():
    truth = np.int8([[0] * 80 + [1] * 80] * 4)
    rule, scores = choose_rule(np.where(truth, 0.7, 0.3).astype("f4"), truth, "x")
    assert (rule.threshold, scores["f1"]) == (pytest.approx(0.5, abs=0.03), 100)


def test_skl2onnx_graphs_give_the_scores_of_the_fast_ones(corpus, trained, unheard, tmp_path):
    same = {
        "hours": 0.25,
        "components": 3,
        "svm_vectors": 400,
        "work_dir": trained.with_name("work"),
    }
    commands.train([corpus], tmp_path, model=["gmm", "svm"], skl2onnx=True, jobs=1, **same)
    assert b"SVMClassifier" in next(tmp_path.glob("svm-*")).read_bytes()
    for model in ("gmm", "svm"):
        ours, theirs = (
            earmark.detect(unheard, bundle=bundle, model=model, scores=True)
            .results[0]
            .scores.values
            for bundle in (trained, tmp_path)
        )
        np.testing.assert_allclose(list(ours.values()), list(theirs.values()), atol=0.003)
