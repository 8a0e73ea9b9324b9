"""What `evaluate`, `tune`, `--adapt` and `--extend` do with a bundle's named sounds."""

import json

import numpy as np
import pytest

import earmark
from earmark.audio.file_source import read_samples
from earmark.detection import bundle as bundles
from earmark.detection.bundle import load_bundle
from earmark_training import commands
from earmark_training.errors import CorpusError
from support.corpora import open_clips, siren, write_classes
from support.media import EXAMPLE, LABELS, RATE, wav
from support.sounds import times

SHOW = read_samples(EXAMPLE)[26 * RATE :]


def assert_hears_the_same_dogs_in_files_and_streams(bundle, base):
    found, before = (earmark.detect(SHOW, RATE, label="dog", bundle=own) for own in (bundle, base))
    events = earmark.stream(np.array_split(SHOW, 20), label="dog", bundle=bundle)
    closed = [event for event in events if isinstance(event, earmark.Segment)]
    assert closed == found.segments == before.segments != []


@pytest.fixture(scope="module")
def kennel(tmp_path_factory):
    """Its labels say that a dog is heard in a gap too, which the test's bundle does not bridge."""
    folder = tmp_path_factory.mktemp("kennel")
    for number, clapping in enumerate(open_clips("applause")[:3]):
        own, gap = np.resize(clapping, 3 * RATE), np.zeros(2 * RATE, "f4")
        (folder / f"{number}.wav").write_bytes(wav(np.concatenate([gap, own, gap, own, gap])))
        (folder / f"{number}.txt").write_text("2\t10\tDog\n")
    return folder


def test_evaluation_scores_a_sound_that_the_corpus_labels(kennel, sounds_bundle, tmp_path, capsys):
    commands.evaluate(
        [kennel], bundle=sounds_bundle, format="json", report=tmp_path / "report.html"
    )
    assert "dog" in json.dumps(json.loads(capsys.readouterr().out))


def test_tuning_changes_a_sounds_rule_and_nothing_else(kennel, sounds_bundle, tmp_path):
    commands.tune([kennel], tmp_path, bundle=sounds_bundle)
    old, new = (load_bundle(own).manifest.net for own in (sounds_bundle, tmp_path))
    assert [x for x in old.all_rules if old.all_rules[x] != new.all_rules[x]] == ["dog"]
    assert len(times(earmark.detect(kennel / "0.wav", label="dog", bundle=tmp_path), "dog")) == 1


def test_adapting_keeps_the_sounds_and_says_that_it_cannot_refit_one(
    kennel, sounds_bundle, tmp_path
):
    with pytest.raises(CorpusError, match="cannot be adapted: dog"):
        commands.train([kennel], tmp_path / "bundle", adapt=True, bundle=sounds_bundle)
    corpus = write_classes(tmp_path / "corpus", {"speech": open_clips("music")[:3]})
    commands.train([corpus], tmp_path / "bundle", adapt=True, bundle=sounds_bundle)
    assert load_bundle(tmp_path / "bundle").graphs != load_bundle(sounds_bundle).graphs
    assert_hears_the_same_dogs_in_files_and_streams(tmp_path / "bundle", sounds_bundle)


def test_a_new_class_replaces_the_sound_of_its_name_and_keeps_the_others(
    sounds_bundle, tmp_path, monkeypatch
):
    """It also starts from the open bundle where that is the setting."""
    monkeypatch.setitem(bundles.SHIPPED, "open", sounds_bundle)
    monkeypatch.setenv("EARMARK_BUNDLE", "open")
    corpus = write_classes(tmp_path / "corpus", {"siren": map(siren, range(6))})
    commands.train([corpus], bundle := tmp_path / "bundle", extend=True, hours=0.1)
    kinds = {label.name: label.kind for label in earmark.Detector(bundle).labels()}
    assert [name for name, kind in kinds.items() if kind == "usual"] == [*LABELS, "siren"]
    assert times(earmark.detect(siren(9), RATE, bundle=bundle), "siren")
    # The named sound was heard in any music.
    assert not earmark.detect(open_clips("music")[0], RATE, label="siren", bundle=bundle).segments
    assert_hears_the_same_dogs_in_files_and_streams(bundle, sounds_bundle)
