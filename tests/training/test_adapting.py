"""`earmark train --adapt`."""

import re

import numpy as np
import pytest

import earmark
from earmark.audio.file_source import read_samples
from earmark.detection.bundle import load_bundle
from earmark.errors import InvalidOptionError
from earmark_training import commands
from earmark_training.models.trunk import Trunk
from support import serving
from support.corpora import (
    RELEASED_BUNDLE,
    assert_streams_as_it_detects,
    without_torch,
    write_classes,
)
from support.media import EXAMPLE, RATE, clip, programme, wav


def hooter(seed):
    """Six seconds in which a horn sounds four times. The released net takes it for music."""
    rng = np.random.default_rng(seed)
    times, hz = np.arange(6 * RATE) / RATE, rng.uniform(300, 400)
    sounding = np.minimum(1, times % 1.5 / 0.02) * (times % 1.5 < 1.35)
    horn = sum(np.sin(2 * np.pi * hz * k * times) / k for k in range(1, 9))
    return (0.08 * sounding * horn + rng.normal(0, 0.003, len(times))).astype("f4")


def heard(audio, bundle):
    return earmark.detect(audio, bundle=bundle, model="tcn", scores=True).results[0]


@pytest.fixture(scope="module")
def adapted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapt")
    music = [clip("music-macroform-cold_day"), clip("music-reno_project-system")]
    corpus = write_classes(folder / "corpus", {"other": map(hooter, range(5)), "music": music})
    arguments = ("--adapt", "--bundle", RELEASED_BUNDLE, "--output", folder / "bundle")
    ended = serving.earmark("train", corpus, *arguments, env=without_torch(folder))
    assert ended.returncode == 0, ended.stderr
    return folder / "bundle", ended.stdout


def test_adapting_stops_a_false_alarm_in_a_new_recording_and_says_so(adapted):
    bundle, printed = adapted
    seconds = [heard(wav(hooter(100)), b).totals["music"] for b in (RELEASED_BUNDLE, bundle)]
    assert (seconds[0] > 4, seconds[1] < 1) == (True, True)
    row = re.search(r"tcn +music +([\d.]+) +([\d.]+) +([\d.]+) +([\d.]+) +refitted", printed)
    f1_before, f1_after, false_before, false_after = map(float, row.groups())
    assert (f1_after > f1_before + 10, false_after < false_before / 3) == (True, True)


def test_adapting_forgets_neither_that_label_nor_any_other(adapted):
    old, new = (heard(EXAMPLE, bundle) for bundle in (RELEASED_BUNDLE, adapted[0]))
    assert new.totals["music"] == pytest.approx(old.totals["music"], rel=0.1)
    assert [x for x in old.totals if new.scores.values[x] != old.scores.values[x]] == ["music"]
    others = [load_bundle(bundle).manifest.models[1:] for bundle in (RELEASED_BUNDLE, adapted[0])]
    assert others[0] == others[1]


def test_the_fit_sees_the_scores_that_the_service_gives_even_from_an_adapted_bundle(adapted):
    trunk, samples = Trunk(load_bundle(adapted[0])), read_samples(EXAMPLE)
    served = list(heard(EXAMPLE, adapted[0]).scores.values.values())
    seen = trunk.scores(trunk.embed(np.array_split(samples, 7))).T
    np.testing.assert_allclose(seen, served, atol=0.0011)


def test_an_adapted_bundle_streams(adapted):
    assert_streams_as_it_detects(adapted[0], np.concatenate([hooter(100), programme()]))


def test_a_label_that_the_corpus_lacks_is_unlearnt_only_on_request(tmp_path, capsys):
    samples = np.concatenate([clip("speech-vm-opts"), *map(hooter, range(5))])
    (tmp_path / "a.wav").write_bytes(wav(samples))
    (tmp_path / "a.txt").write_text(f"0\t{len(clip('speech-vm-opts')) / RATE}\tspeech")
    options = {"adapt": True, "bundle": RELEASED_BUNDLE, "output": tmp_path / ".out"}
    commands.train([tmp_path], **options)
    assert "never labels music" in capsys.readouterr().err
    assert heard(wav(hooter(100)), tmp_path / ".out").totals["music"] > 4
    commands.train([tmp_path], label=["music"], **options)
    assert "on stretches of the recordings left out" in capsys.readouterr().out
    assert heard(wav(hooter(100)), tmp_path / ".out").totals["music"] < 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"adapt": True, "extend": True}, "Run --adapt first"),
        ({"adapt": True, "model": ["gmm"]}, "--adapt builds on the bundle's tcn"),
        ({"tcn_start": RELEASED_BUNDLE}, "--tcn-start belongs to --model tcn"),
        ({"label": ["music"]}, "--label belongs to --adapt"),
        ({"bundle": RELEASED_BUNDLE}, "--bundle belongs to --extend or --adapt"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(tmp_path, flags, message):
    with pytest.raises(InvalidOptionError, match=message):
        commands.train([tmp_path], tmp_path, **flags)
