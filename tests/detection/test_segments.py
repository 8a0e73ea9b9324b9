import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from earmark.detection.segments import Rule, Segmenter, find_segments
from earmark.detection.shaper import Shape, shaped
from earmark.results import Opened, Segment

STEP_S = 0.096
RULES = st.builds(
    lambda threshold, share, **lengths: Rule(
        threshold=threshold, sustain=None if share is None else share * threshold, **lengths
    ),
    threshold=st.floats(0, 1),
    share=st.none() | st.floats(0, 1),
    smoothing=st.floats(0, 2),
    min_duration=st.floats(0, 1),
    min_gap=st.floats(0, 1),
)
SCORES = st.lists(st.floats(0, 1, width=32), min_size=1, max_size=80).map(np.float32)


def drawn(pattern, **changes):
    """The segments of a drawing of scores, as a drawing."""
    rule = Rule(**{"threshold": 0.5, "smoothing": 0, "min_duration": 0, "min_gap": 0} | changes)
    scores = np.float32([{"#": 1, "+": 0.4, ".": 0}[cell] for cell in pattern])
    found = find_segments(scores, "x", rule, duration_s=len(pattern) * STEP_S)
    centres = (np.arange(len(pattern)) + 0.5) * STEP_S
    return "".join("#" if any(s.start < t < s.end for s in found) else "." for t in centres)


def test_short_gaps_are_bridged_before_short_runs_are_dropped():
    assert (
        drawn("##..##......#.....####", min_gap=0.3, min_duration=0.3) == "######............####"
    )


def test_smoothing_removes_flicker_and_keeps_the_edges():
    assert drawn("###.####.....#.....###", smoothing=0.3) == "########...........###"


def test_thresholds_of_zero_and_one_find_everything_and_nothing():
    assert (drawn("#..#", threshold=0), drawn("#..#", threshold=1)) == ("####", "....")


def test_a_segment_reaches_the_threshold_and_lasts_both_ways_while_it_is_sustained():
    assert drawn("..++#+++..++++..+#", sustain=0.3) == "..######........##"
    assert drawn("..++#+++..++++..+#") == "....#............#"


def test_a_threshold_that_was_edited_to_under_the_sustain_is_the_only_one():
    assert drawn("..++..+#", threshold=0.3, sustain=0.6) == "..##..##"


def slow_steps(scores, rule):
    """Each segment's first step and end, by the words of the manual."""
    exact, reach = [min(999, round(s * 1000)) for s in scores], int(rule.smoothing / STEP_S / 2)
    padded, width = exact[:1] * reach + exact + exact[-1:] * reach, 2 * reach + 1
    smooth = [sum(padded[step : step + width]) / width / 1000 + 1e-9 for step in range(len(exact))]
    runs = []
    for step, score in enumerate(smooth):
        if score >= (rule.threshold if rule.sustain is None else rule.sustain):
            near = runs and (step - runs[-1][1]) * STEP_S < max(rule.min_gap, STEP_S / 2)
            runs.append((runs.pop()[0] if near else step, step + 1))
    return [
        (first, end)
        for first, end in runs
        if max(smooth[first:end]) >= rule.threshold and (end - first) * STEP_S >= rule.min_duration
    ]


@pytest.mark.parametrize("seed", range(40))
def test_segments_are_those_of_a_slow_and_obvious_search(seed):
    rng = np.random.default_rng(seed)
    scores = np.repeat(rng.integers(0, 1000, 60) / 1000, rng.integers(1, 12, 60)).astype("f4")
    sustain, threshold = np.sort(rng.integers(1, 20, 2)) / 20
    smoothing, least, gap = rng.random(3)
    rule = Rule(
        threshold=threshold,
        sustain=sustain if seed % 4 else None,
        smoothing=smoothing,
        min_duration=least,
        min_gap=gap,
    )
    segmenter, blocks = Segmenter("x", rule), np.split(scores, range(2, len(scores), 1 + seed % 7))
    events = [event for block in blocks for event in segmenter.push(block)]
    events += segmenter.push(scores[:0], duration_s=len(scores) * STEP_S)
    found = [(round(s.start / STEP_S), round(s.end / STEP_S)) for s in events[1::2]]
    assert found == slow_steps(scores, rule)


def test_confidence_is_the_mean_score_and_times_are_those_of_the_whole_file():
    rule = Rule(threshold=0.5, smoothing=0, min_duration=0, min_gap=0)
    found = find_segments(np.float32([0, 0.6, 0.8]), "x", rule, duration_s=0.25, start_s=100)
    assert found == [Segment(label="x", start=100.096, end=100.25, confidence=0.7)]


@given(SCORES, RULES, st.floats(0.001, STEP_S))
def test_segments_are_sorted_apart_long_enough_and_inside_the_recording(scores, rule, last_s):
    duration_s = (len(scores) - 1) * STEP_S + last_s
    found = find_segments(scores, "x", rule, duration_s=duration_s)
    for segment in found:
        assert 0 <= segment.start < segment.end <= round(duration_s, 3)
        assert segment.end - segment.start >= rule.min_duration - 1e-6
    for earlier, later in itertools.pairwise(found):
        assert later.start - earlier.end >= max(rule.min_gap, STEP_S) - 1e-6


@given(SCORES, RULES, st.lists(st.integers(0, 80), max_size=10))
def test_any_split_of_the_scores_gives_the_same_segments_each_opened_once(scores, rule, cuts):
    duration_s, segmenter = len(scores) * STEP_S, Segmenter("x", rule)
    events = [event for part in np.split(scores, sorted(cuts)) for event in segmenter.push(part)]
    events += segmenter.push(scores[:0], duration_s=duration_s)
    expected = find_segments(scores, "x", rule, duration_s=duration_s)
    assert events == [event for s in expected for event in (Opened("x", s.start), s)]


PLAIN = Rule(threshold=0.5, smoothing=0, min_duration=0, min_gap=0)
SHAPES = st.builds(Shape, pad=st.floats(0, 1), max_segment=st.none() | st.floats(0.5, 3))
# Long runs with dips, as real scores have.
RUNS = st.lists(st.tuples(st.floats(0, 1), st.integers(1, 25)), min_size=1, max_size=10).map(
    lambda runs: np.float32([score for score, steps in runs for _ in range(steps)])
)


def times(segments):
    return [(segment.start, segment.end) for segment in segments]


def joined(spans):
    """Spans that meet, as one."""
    result = []
    for start, end in spans:
        meets = result and start <= result[-1][1] + 1e-6
        result.append((result.pop()[0] if meets else start, end))
    return result


def test_padded_segments_merge_where_they_meet_and_stay_inside_the_range():
    scores = np.float32([0.9, 0, 0, 0.7, 0, 0, 0, 0, 0.6, 0])
    found = find_segments(scores, "x", PLAIN, shape=Shape(pad=0.1), duration_s=0.9, start_s=10)
    assert [(s.start, s.end, s.confidence) for s in found] == [
        (10, 10.484, 0.8),
        (10.668, 10.9, 0.6),
    ]


@pytest.mark.parametrize("dip_s", [6, 17, 29])
def test_a_long_segment_splits_at_its_weakest_score_and_not_at_its_fading_ends(dip_s):
    scores = np.full(round(33 / STEP_S), 0.99, np.float32)
    scores[:5] = scores[-5:] = 0.51
    scores[round(dip_s / STEP_S) :][:2] = 0.6
    found = find_segments(scores, "x", PLAIN, shape=Shape(max_segment=30), duration_s=33)
    split = pytest.approx(dip_s + STEP_S, abs=STEP_S)
    assert times(found) == [(0, split), (split, 33)]


def test_even_scores_give_the_fewest_pieces():
    found = find_segments(np.ones(900, "f4"), "x", PLAIN, shape=Shape(0, 30), duration_s=86.4)
    assert len(found) == 3


@settings(max_examples=200)
@given(RUNS, RULES, SHAPES, st.lists(st.integers(0, 250), max_size=30))
def test_shaping_covers_the_padded_segments_in_short_pieces_however_scores_arrive(
    scores, rule, shape, cuts
):
    duration_s = round(len(scores) * STEP_S - 0.05, 3)
    plain = find_segments(scores, "x", rule, duration_s=duration_s)
    found = find_segments(scores, "x", rule, shape=shape, duration_s=duration_s)
    padded = [(max(0, s.start - shape.pad), min(duration_s, s.end + shape.pad)) for s in plain]
    covered = [np.ravel(joined(np.round(spans, 3))) for spans in (times(found), padded)]
    np.testing.assert_allclose(*covered, atol=0.0011)
    for segment in found:
        assert 0 < segment.end - segment.start <= (shape.max_segment or np.inf) + 1e-5
        assert 0 <= segment.confidence <= 1
    segmenter = Segmenter("x", rule, shape=shape)
    events = [e for part in np.split(scores[:-1], sorted(cuts)) for e in segmenter.push(part)]
    events += segmenter.push(scores[-1:], duration_s=duration_s)
    assert events == [event for s in found for event in (Opened("x", s.start), s)]


def test_saved_segments_are_shaped_too_and_split_in_their_gaps():
    saved = [Segment(label="x", start=a, end=b, confidence=1) for a, b in [(13, 24), (1, 12)]]
    found = shaped(saved, Shape(pad=0.5, max_segment=20), start_s=0, duration_s=24.2)
    split = pytest.approx(12.5, abs=0.5)
    assert times(found) == [(0.5, split), (split, 24.2)]


@settings(max_examples=200)
@given(RUNS, RULES)
def test_every_event_comes_as_soon_as_the_scores_so_far_make_it_certain(scores, rule):
    segmenter, events = Segmenter("x", rule), []
    for end in range(3, len(scores), 3):
        events += segmenter.push(scores[end - 3 : end])
        assert events == Segmenter("x", rule).push(scores[:end])
