from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest

import earmark
from earmark.detection.bundle import load_bundle
from earmark.detection.graph import Graph
from earmark.features.stream import features_of
from earmark_training.corpus import read_corpus
from earmark_training.models.settings import Settings
from earmark_training.models.tcn.augmentation import (
    HEARD_STRIDE,
    Example,
    draw_example,
    excerpt,
    overlaid,
)
from earmark_training.models.tcn.batches import absolute_log_mel, levelled
from earmark_training.models.train import train
from earmark_training.scenes.maker import Scenes
from earmark_training.scenes.mixer import ABSENT, PRESENT, UNSURE
from earmark_training.scenes.teacher import TEACHER_HOP_STEPS, Teacher, Vote
from support import serving
from support.corpora import three_classes
from support.media import RATE, programme

STEPS = 208
SAMPLES = programme()[: STEPS * 1536]


@pytest.fixture(scope="module")
def torch():
    serving.need(find_spec("torch"), "PyTorch (the extra `neural`)")
    import torch

    torch.set_num_threads(1)
    return torch


@pytest.fixture(scope="module")
def scenes():
    times = np.arange(STEPS) * 0.096
    truth = np.column_stack([(times > 2) & (times < 8), (times > 10) & (times < 18)]).astype(
        np.int8
    )
    arrays = (absolute_log_mel(SAMPLES).astype(np.float16), truth, np.zeros(STEPS, np.int16))
    return Scenes(*(array.reshape(4, -1, *array.shape[1:]) for array in arrays), key="programme")


@pytest.fixture(scope="module")
def network(torch, scenes, tmp_path_factory):
    from earmark_training.models.tcn.fit import fit_network

    return fit_network(
        scenes, updates=30, seed=0, checkpoint=tmp_path_factory.mktemp("tcn") / "c.pt"
    )


def test_the_trainer_gives_the_net_the_features_that_the_service_gives():
    np.testing.assert_array_equal(
        levelled(absolute_log_mel(SAMPLES)), features_of(SAMPLES, "log_mel")
    )


def test_labels_stay_on_their_sound_however_a_scene_is_varied():
    sounding = np.arange(160) // 20 % 2 == 1
    log_mel = np.where(sounding, 0, -200)[:, None, None] * np.ones((6, 64), "f2")
    scene = (log_mel, sounding[:, None].astype(np.int8), sounding.astype(np.int16))
    scenes = Scenes(*(array[None] for array in scene), key="blocks")
    examples = [draw_example(scenes, np.random.default_rng(seed)) for seed in range(50)]
    for log_mel, truth, *_ in examples:
        sure = truth[:, 0] != UNSURE
        heard = log_mel[:, 3].max(axis=1) > -75
        # Before the first sound, the level follows the silence.
        after_onset = np.maximum.accumulate(truth[:, 0] == PRESENT)
        np.testing.assert_array_equal(heard[sure & after_onset], truth[sure & after_onset, 0])
    assert len({example.truth.tobytes() for example in examples}) > 40


@pytest.mark.parametrize(("under_db", "expected"), [(3, PRESENT), (12, UNSURE)])
def test_overlaid_scenes_add_their_power_and_doubt_what_is_covered(under_db, expected):
    first, second = (
        Example(
            np.zeros((9, 6, 64), "f4"),
            np.tile(truth, (9, 1)),
            np.full(9, kind),
            np.eye(2)[[kind] * 3],
        )
        for kind, truth in enumerate(([PRESENT, ABSENT, ABSENT], [ABSENT, PRESENT, ABSENT]))
    )
    both = overlaid(first, second, under_db=under_db)
    np.testing.assert_allclose(both.log_mel, 10 * np.log10(1 + 10 ** (-under_db / 10)), atol=1e-4)
    assert (both.truth[4].tolist(), both.kinds[4]) == ([PRESENT, expected, ABSENT], 0)
    assert both.heard[1].tolist() == [1, expected == PRESENT]


def test_a_teachers_scores_stay_on_their_sound():
    steps = np.arange(160)
    scene = (np.zeros((160, 6, 64), "f2"), np.zeros((160, 1), np.int8), steps)
    heard = np.arange(0, 161, TEACHER_HOP_STEPS)[None, :, None]
    scenes = Scenes(*(array[None] for array in scene), key="clock", heard=heard)
    for seed in range(20):
        example = excerpt(scenes, np.random.default_rng(seed), 128)
        assert np.abs(example.heard[:, 0] - example.kinds[::HEARD_STRIDE]).max() <= 2


def test_the_exports_score_as_the_net_does_even_on_silence(torch, network):
    from earmark_training.models.tcn.export import export, quantised

    features = features_of(np.r_[SAMPLES, np.zeros(5 * RATE, "f4")], "log_mel")
    with torch.no_grad():
        embedding = network.embed(torch.from_numpy(features)[None])[0]
        expected = torch.sigmoid(network.head(embedding)).numpy()
    exact, small = (
        Graph(m.SerializeToString())
        for m in (export(network), quantised(export(network), [features]))
    )
    np.testing.assert_allclose(exact.run(features), expected, atol=1e-4)
    np.testing.assert_allclose(exact.run(features, "embedding"), embedding, atol=1e-3)
    assert np.abs(small.run(features) - expected).mean() < 0.02 < expected.std()


def test_the_exported_sounds_score_as_their_net_does_from_the_past_alone(torch):
    from earmark_training.models.tcn.export import export_sounds
    from earmark_training.models.tcn.network import SOUND_STEPS_BACK, WIDTH, SoundNet

    torch.manual_seed(0)
    net, embedding = SoundNet(3).eval(), torch.rand(1, 50, WIDTH)
    graph = Graph(export_sounds(net).SerializeToString())
    scores = graph.run(embedding[0].numpy())
    expected = torch.sigmoid(net.head(net.embed(embedding)))[0].detach()
    np.testing.assert_allclose(scores[::HEARD_STRIDE], expected, atol=1e-5)
    embedding[0, 20] += 1
    reached = np.flatnonzero((graph.run(embedding[0].numpy()) != scores).any(axis=1))
    assert (reached[0], reached[-1]) == (20, 20 + SOUND_STEPS_BACK)


def test_a_net_read_back_from_its_graph_scores_as_the_graph_does(torch, network):
    from earmark_training.models.tcn.export import export, quantised
    from earmark_training.models.tcn.resume import restored

    features = features_of(SAMPLES, "log_mel")
    graph = quantised(export(network), [features]).SerializeToString()
    batch, expected = torch.from_numpy(features)[None], Graph(graph).run(features)
    again = restored(graph, 2, batch)
    # Training normalises by the batch, and must start from the same scores.
    for mode in (again.eval, again.train):
        scores = torch.sigmoid(again.head(mode().embed(batch)))[0].detach().numpy()
        assert np.abs(scores - expected).mean() < 0.02 < expected.std()


def test_a_score_depends_only_on_the_stated_steps_around_it(torch, network):
    from earmark_training.models.tcn.network import STEPS_AHEAD, STEPS_BACK

    features = torch.from_numpy(features_of(SAMPLES, "log_mel"))[None].requires_grad_()
    network.embed(features)[0, 100].sum().backward()
    reached = np.flatnonzero(features.grad[0].abs().sum((1, 2)).numpy())
    assert (reached[0], reached[-1]) == (100 - STEPS_BACK, 100 + STEPS_AHEAD)


def test_a_resumed_run_ends_as_an_unbroken_one(torch, scenes, network, tmp_path, monkeypatch):
    from earmark_training.models.tcn import fit

    def interrupted(updates, **_):
        yield from updates[:12]
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(fit, "_CHECKPOINT_EVERY_S", 0)
        patch.setattr(fit, "counted", interrupted)
        with pytest.raises(KeyboardInterrupt):
            fit.fit_network(scenes, updates=30, seed=0, checkpoint=tmp_path / "c.pt")
    assert torch.load(tmp_path / "c.pt")["done"] == 12
    resumed = fit.fit_network(scenes, updates=30, seed=0, checkpoint=tmp_path / "c.pt")
    torch.testing.assert_close(resumed.state_dict(), network.state_dict())


@pytest.mark.parametrize("shape", [(24, 60), (60, 24)])
def test_our_muon_moves_a_matrix_as_pytorchs_does(torch, shape):
    from earmark_training.models.tcn.muon import Muon

    torch.manual_seed(0)
    start = torch.randn(shape)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))
    optimisers = (
        Muon([ours], weight_decay=0.1),
        torch.optim.Muon([theirs], weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
    )
    for gradient in torch.randn(10, *shape):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()


def test_the_seed_decides_the_nets_weights(torch, scenes, tmp_path):
    from earmark_training.models.tcn.fit import fit_network

    first, again, other = (
        fit_network(scenes, updates=2, seed=seed, checkpoint=tmp_path / f"{run}.pt").head.weight
        for run, seed in enumerate((0, 0, 1))
    )
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_training_onward_starts_from_what_the_earlier_net_knew(torch, scenes, network, tmp_path):
    from earmark_training.models.tcn.export import export, quantised
    from earmark_training.models.tcn.fit import fit_network

    features = features_of(SAMPLES, "log_mel")
    graph = quantised(export(network), [features]).SerializeToString()
    onward = fit_network(scenes, updates=2, seed=1, checkpoint=tmp_path / "c.pt", start=graph)
    scores = Graph(export(onward).SerializeToString()).run(features)
    assert np.abs(scores - Graph(graph).run(features)).mean() < 0.1 < scores.std()


def test_a_label_follows_the_teacher_by_the_share_of_its_vote(torch, scenes, tmp_path):
    from earmark_training.models.tcn.fit import fit_network

    # This teacher hears its second class exactly where the first label is absent.
    absent = np.pad(scenes.truth[..., :1] == ABSENT, ((0, 0), (0, TEACHER_HOP_STEPS), (1, 0)))
    taught = replace(scenes, heard=(8 * absent[:, ::TEACHER_HOP_STEPS] - 4).astype("f2"))
    features = torch.from_numpy(features_of(SAMPLES, "log_mel"))[None]

    def margins(share):
        votes = [(0, Vote(column=1, share=share))]
        net = fit_network(taught, updates=30, seed=0, checkpoint=tmp_path / "c.pt", votes=votes)
        return net.head(net.embed(features))[0, :, 0].detach().numpy()

    # The first share trains the net, and the others resume from its checkpoint.
    teachers, own, both, against = map(margins, (1, 0, 0.25, -0.25))
    truth = scenes.truth[..., 0].ravel()
    assert np.corrcoef(teachers, truth)[0, 1] < -0.5 < 0.5 < np.corrcoef(own, truth)[0, 1]
    np.testing.assert_allclose(both, 0.75 * own + 0.25 * teachers, atol=1e-4)
    np.testing.assert_allclose(against, 1.25 * own - 0.25 * teachers, atol=1e-4)


class Loudness:
    def __call__(self, samples):
        return np.log(np.abs(np.append(samples, 0))[:: TEACHER_HOP_STEPS * 1536, None] + 1e-4)


def test_a_bundle_names_the_teacher_of_its_net(torch, tmp_path):
    settings = Settings(("tcn",), tmp_path / "work", tcn_hours=0.3, tcn_updates=20)
    teacher = Teacher("loudness", Loudness(), {"music": [Vote(column=0, share=0.1)]})
    train(
        read_corpus(three_classes(tmp_path / "corpus")), tmp_path / "b", settings, teacher=teacher
    )
    assert load_bundle(tmp_path / "b").manifest.models[0].training["teacher"] == "loudness"


def test_a_label_can_be_trained_as_a_named_sound_and_then_trained_onward(torch, tmp_path):
    clips = read_corpus(three_classes(tmp_path / "corpus"))
    settings = Settings(
        ("tcn",), tmp_path / "work", tcn_hours=0.3, tcn_updates=60, sounds=("music",)
    )
    train(clips, tmp_path / "first", settings)
    onward = replace(settings, tcn_start=tmp_path / "first", tcn_updates=30)
    train(clips, tmp_path / "onward", onward)
    for folder in ("first", "onward"):
        bundle = load_bundle(tmp_path / folder)
        [entry] = bundle.manifest.models
        assert entry.sounds.labels == ["music"]
        assert "music" not in entry.labels
        embedding = Graph(bundle.graphs["tcn"]).run(features_of(SAMPLES, "log_mel"), "embedding")
        scores = Graph(bundle.sound_graphs["tcn"]).run(embedding)[:, 0]
        in_speech, in_music = scores[30:80].mean(), scores[115:185].mean()
        assert in_music > 2 * in_speech


def test_the_command_trains_a_net_that_detects(torch, programme_file, tmp_path):
    options = ("--model", "tcn", "--tcn-hours", 0.3, "--tcn-updates", 80, "--jobs", 1)
    ended = serving.earmark(
        "train", three_classes(tmp_path / "corpus"), "--output", tmp_path / "b", *options
    )
    assert ended.returncode == 0, ended.stderr
    assert load_bundle(tmp_path / "b").manifest.models[0].background
    found = earmark.detect(programme_file, bundle=tmp_path / "b").segments
    assert any(s.label == "speech" and s.start < 5 < s.end < 12 for s in found)
