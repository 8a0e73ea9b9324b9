"""`earmark tune`, and rules on `earmark evaluate`."""

import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import earmark
from earmark.clock import STEP_SECONDS, steps_within
from earmark.detection.bundle import load_bundle
from earmark.detection.segments import Rule, find_segments
from earmark.errors import InvalidOptionError
from earmark_training import commands
from earmark_training.corpus import Clip, Span
from earmark_training.errors import CorpusError
from earmark_training.evaluation.comparison import folds_of
from earmark_training.models.calibration import choose_rule
from earmark_training.models.rules import Grid, Track, best_rule, f1_of, live_delay
from support.corpora import RELEASED_BUNDLE
from support.media import RATE, clip, programme, wav


def counted_from_segments(rule, tracks):
    counts = np.zeros(3, int)
    for track in tracks:
        found = np.zeros(len(track.truth), bool)
        for s in find_segments(track.scores, "", rule, duration_s=len(found) * STEP_SECONDS):
            found[steps_within(s.start, s.end)] = True
        present, absent = track.truth == 1, track.truth == 0
        counts += [sum(found & present), sum(found & absent), sum(~found & present)]
    return counts.tolist()


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.lists(st.integers(1, 60), min_size=1, max_size=4))
def test_the_search_counts_just_what_the_service_would_find(seed, lengths):
    rng = np.random.default_rng(seed)
    tracks = [Track(rng.random(n).round(1).astype("f4"), rng.integers(-1, 2, n)) for n in lengths]
    grid = Grid((0, 0.48), (0, 0.3, 0.96), (0, 0.288, 1), (0, 0.5, 0.7, 1))
    expected = [counted_from_segments(grid.rule(n), tracks) for n in range(np.prod(grid.shape))]
    assert grid.counts(tracks).reshape(-1, 3).tolist() == expected


def test_of_equal_rules_the_nearest_wins_and_none_delays_a_live_event_too_long():
    truth = np.int8([0] * 80 + [1] * 80)
    grid, near = Grid(), Rule(threshold=0.9, smoothing=2.4, min_duration=2, min_gap=0.7)
    merits = f1_of(grid.counts([Track(np.where(truth, 0.7, 0.3).astype("f4"), truth)]))
    rule = best_rule(grid, merits, near=near, most_delay_s=0.8)
    assert (0.55 <= rule.threshold < 0.7, rule.min_gap, live_delay(rule) <= 0.8) == (
        True,
        0.7,
        True,
    )


def test_a_sound_that_fades_to_the_level_of_a_false_one_gets_two_thresholds():
    scores = np.repeat(np.float32([0, 0.4, 0.9, 0.4, 0, 0.4, 0]), 40)
    truth = np.repeat(np.int8([0, 1, 1, 1, 0, 0, 0]), 40)
    rule, figures = choose_rule(scores[None], truth[None], "x")
    assert (rule.sustain < 0.4 < rule.threshold < 0.9, figures["f1"] > 99) == (True, True)


def test_a_group_is_left_out_whole_and_a_lone_recording_in_stretches(tmp_path):
    clips = [Clip(tmp_path / str(n), (Span("x"),), group=str(n % 6)) for n in range(12)]
    folds = folds_of(clips, [100] * 12).parts
    assert sorted(part.recording for fold in folds for part in fold) == list(range(12))
    assert all(
        {(p.recording + 6) % 12 for p in fold} == {p.recording for p in fold} for fold in folds
    )
    lone = folds_of(clips[:1], [1000])
    assert [fold[0].steps for fold in lone.parts] == [
        slice(n, n + 200) for n in range(0, 1000, 200)
    ]
    with pytest.raises(CorpusError, match="too short"):
        folds_of(clips[:1], [100])


def with_a_pause(name):
    """Two phrases, which this user marks as one turn from 1 s to 9 s."""
    samples = np.random.default_rng(0).normal(0, 3e-4, 13 * RATE).astype("f4")
    phrase = clip(name)[: 3 * RATE]
    samples[RATE:][: len(phrase)] += phrase
    samples[6 * RATE :][: len(phrase)] += phrase
    return wav(samples)


@pytest.fixture(scope="module")
def turns(tmp_path_factory):
    folder = tmp_path_factory.mktemp("turns")
    for name in ("speech-vm-opts", "speech-demo-thanks", "speech-dir-usingkeypad"):
        (folder / f"{name}.wav").write_bytes(with_a_pause(name))
        (folder / f"{name}.txt").write_text("1\t9\tspeech\n")
    return folder


def test_tuning_learns_the_users_idea_of_a_segment_and_changes_nothing_else(
    turns, tmp_path, capsys
):
    commands.tune([turns], tmp_path, bundle=RELEASED_BUNDLE, model=["tcn"])
    printed = capsys.readouterr().out
    before, after = map(float, re.search(r"tcn +speech +([\d.]+) +([\d.]+)", printed).groups())
    assert (before < 90, after > 95, "on recordings left out" in printed) == (True, True, True)
    unseen = with_a_pause("speech-queue-youarenext")
    found = [
        earmark.detect(unseen, bundle=bundle, model="tcn", label="speech").segments
        for bundle in (RELEASED_BUNDLE, tmp_path)
    ]
    assert list(map(len, found)) == [2, 1]
    old, new = load_bundle(RELEASED_BUNDLE), load_bundle(tmp_path)
    assert (new.graphs, new.manifest.models[1:]) == (old.graphs, old.manifest.models[1:])
    assert new.manifest.models[0].rules["music"] == old.manifest.models[0].rules["music"]


def test_a_rule_that_fits_only_its_own_recordings_is_not_saved(tmp_path, capsys):
    """Two recordings want the pause bridged, and two others, in one group, do not."""
    rows = ["file,start,end,label,group", "0,1,9,speech,a", "1,1,9,speech,a", "4,,,,c"]
    rows += [f"{n},{start},{start + 3},speech,b" for n in (2, 3) for start in (1, 6)]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    for number in range(4):
        (tmp_path / f"{number}.wav").write_bytes(with_a_pause("speech-vm-opts"))
    (tmp_path / "4.wav").write_bytes(wav(programme()[:RATE]))
    commands.tune([tmp_path], tmp_path / ".out", bundle=RELEASED_BUNDLE, model=["tcn"])
    assert "as before" in capsys.readouterr().out
    new, old = (load_bundle(b).manifest.models[0] for b in (tmp_path / ".out", RELEASED_BUNDLE))
    assert (new.rules, new.scores) == (old.rules, old.scores)


def test_a_label_without_examples_cannot_be_tuned(turns, tmp_path):
    with pytest.raises(CorpusError, match=r"has no 'music'.*--adapt"):
        commands.tune([turns], tmp_path, label=["music"])


def test_evaluation_takes_the_rule_flags_and_scores_a_label_that_is_absent(turns, tmp_path, capsys):
    def figures(**flags):
        fixed = {"bundle": RELEASED_BUNDLE, "model": ["tcn"], "report": tmp_path / "report.html"}
        commands.evaluate([turns], format="json", **fixed, **flags)
        return json.loads(capsys.readouterr().out)["models"]["tcn"]["labels"]

    assert figures()["speech"]["frame_recall"] < 80
    changed = figures(min_gap=["speech:3"], threshold=["music:0"], label=["speech", "music"])
    assert changed["speech"]["frame_recall"] > 90
    assert changed["music"]["false_alarms_per_hour"] == pytest.approx(3600 / 13, rel=0.02)
    with pytest.raises(InvalidOptionError, match="from 0 to 1"):
        figures(threshold=["2"])
