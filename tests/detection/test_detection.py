import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import earmark
import earmark_models
from earmark.clock import STEP_SECONDS
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark.detection.plan import overridden
from earmark.detection.segments import Rule
from earmark.detection.silence import SILENCE_RULE
from earmark.options import Options
from support.corpora import assert_streams_as_it_detects, show_with_siren
from support.media import (
    EXAMPLE,
    FIXTURES,
    LABELS,
    RATE,
    difference_s,
    encode,
    flac,
    programme,
    resampled,
    wav,
)
from support.stored import scores_of, segments_of

MODELS = [entry.name for entry in load_bundle().manifest.models]
TRUTH = [{"label": "speech", "start": 2, "end": 8}, {"label": "music", "start": 10, "end": 18}]


@pytest.fixture
def detect(tmp_path):
    def run(content, **options):
        (tmp_path / "audio").write_bytes(content)
        return earmark.detect(tmp_path / "audio", **options)

    return run


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(earmark_models.FOLDER, tmp_path / "bundle")


def test_the_net_comes_first_and_is_small():
    assert (MODELS[0], set(MODELS)) == ("tcn", {"tcn", "gmm", "svm", "hybrid"})
    assert (earmark_models.FOLDER / load_bundle().manifest.models[0].file).stat().st_size < 3e6


@pytest.mark.parametrize("model", MODELS)
def test_every_model_finds_speech_and_music_that_it_has_never_heard(programme_file, model):
    found = earmark.detect(programme_file, model=model).segments
    assert difference_s(found, TRUTH) < (1.5 if model == "tcn" else 4)


def test_the_first_model_finds_all_four_sounds_of_the_example_and_speech_over_music():
    found = earmark.detect(EXAMPLE).segments
    heard = {t: {s.label for s in found if s.start < t < s.end} for t in (4, 11, 16, 23, 31, 36)}
    assert heard == {
        4: {"music"},
        11: {"speech"},
        16: {"laughter"},
        23: {"speech", "music"},
        31: {"applause"},
        36: set(),
    }


@pytest.mark.parametrize(
    "make",
    [
        lambda x: flac(x / 50),
        lambda x: flac(np.stack([x, -x])),
        lambda x: encode(resampled(x, 8000), format="wav", codec="pcm_mulaw", rate=8000),
        lambda x: encode(resampled(x, 44_100), format="ipod", codec="aac", rate=44_100),
    ],
    ids=["quiet", "inverted", "telephone", "m4a"],
)
def test_the_channel_hardly_moves_the_segments(detect, make):
    clean, changed = detect(wav(programme())), detect(make(programme()))
    for ours, theirs in zip(clean.results, changed.results, strict=True):
        assert difference_s(ours.segments, theirs.segments) < 2, ours.model


@pytest.mark.parametrize("gain", [2**-12, 2**8])
def test_level_does_not_move_the_segments(detect, gain):
    plain, scaled = (
        detect(encode(programme() * g, format="wav", codec="pcm_f32le")) for g in (1, gain)
    )
    for ours, theirs in zip(plain.results, scaled.results, strict=True):
        assert difference_s(ours.segments, theirs.segments) < 0.2, ours.model


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(10 * RATE),
        programme()[3 * RATE :][:400],
        np.random.default_rng(0).normal(0, 1e-4, 10 * RATE),
    ],
    ids=["silence", "25 ms", "dither"],
)
def test_nothing_is_heard_in_nothing(detect, samples):
    assert [result.segments for result in detect(wav(samples)).results] == [[]] * len(MODELS)


@pytest.mark.parametrize("batch_steps", [1, 7, 64])
def test_scores_do_not_depend_on_how_the_work_is_batched(batch_steps):
    def scores(steps, block):
        pipeline = Analyser(load_bundle()).pipeline(Options(scores=True), batch_steps=steps)
        for start in range(0, len(programme()), block):
            pipeline.push(programme()[start : start + block])
        pipeline.push(programme()[:0], last=True)
        return [np.concatenate(run.scores) for run in pipeline.runs]

    np.testing.assert_allclose(scores(batch_steps, 2000), scores(10_000, 10**6), atol=1e-5)


def test_options_narrow_and_override_the_result(programme_file):
    analysis = earmark.detect(
        programme_file,
        model="GMM",
        label=["Music", "speech"],
        threshold={"speech": 1},
        start=9,
        end=16,
        scores=True,
    )
    (result,) = analysis.results
    assert (result.model, analysis.audio.start, analysis.audio.duration) == ("gmm", 9, 7)
    assert [(s.label, 9 <= s.start < 11, s.end) for s in result.segments] == [("music", True, 16)]
    assert result.totals == {"speech": 0, "music": pytest.approx(16 - result.segments[0].start)}
    assert len(result.scores.values["music"]) == 73


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (0.8, 0.2)),
        ({"threshold": ["0.6"]}, (0.6, None)),
        ({"threshold": ["speech:0.6"]}, (0.8, 0.2)),
        ({"sustain": ["0.4"]}, (0.8, 0.4)),
        ({"threshold": ["0.6"], "sustain": ["music:0.1"]}, (0.6, 0.1)),
    ],
)
def test_a_given_threshold_is_the_only_one_unless_a_sustain_is_given_too(options, expected):
    own = Rule(threshold=0.8, sustain=0.2, smoothing=0, min_duration=0, min_gap=0)
    rules = overridden(
        {"speech": own, "music": own, "silence": SILENCE_RULE}, Options.checked(**options)
    )
    assert (rules["music"].threshold, rules["music"].sustain) == expected
    assert rules["silence"] == SILENCE_RULE


def test_timings_add_up_as_documented(programme_file):
    analysis = earmark.detect(programme_file)
    for result in analysis.results:
        own_ms = (
            analysis.timing.features_ms + result.timing.inference_ms + result.timing.segmentation_ms
        )
        assert result.timing.times_real_time == pytest.approx(20_000 / own_ms, rel=0.01)
        assert analysis.timing.decode_ms + own_ms < analysis.timing.total_ms
        assert list(result.totals) == LABELS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "yamnet"}, "no model 'yamnet'. Choose from tcn"),
        ({"label": "yodel"}, "no label 'yodel'. Choose from speech"),
        ({"threshold": 60}, "'60' is not valid. Give a number from 0 to 1"),
        ({"min_gap": {"music": float("nan")}}, "'music:nan' is not valid. Give seconds"),
        ({"threshold": 0.5, "sustain": {"music": 0.6}}, "0.6 is over the threshold of music, 0.5"),
        ({"start": 5, "end": 2}, "end=2 is not after start=5"),
        ({"track": -1}, "track=-1 is not valid"),
    ],
)
def test_bad_options_name_the_value_and_the_remedy(programme_file, options, message):
    with pytest.raises(earmark.EarmarkError, match=message):
        earmark.detect(programme_file, **options)


def test_a_missing_file_is_an_earmark_error(tmp_path):
    with pytest.raises(earmark.EarmarkError, match=r"gone\.wav: No such file"):
        earmark.detect(tmp_path / "gone.wav")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda m: m.update(format=3), "has format 3.*Upgrade"),
        (lambda m: m["features"].update(version=9), "needs the features version=9"),
        (lambda m: m["models"][0].update(features_version=9), "tcn needs version 9.*Upgrade"),
        (lambda m: m["models"][0].update(file="../elsewhere.onnx"), "damaged"),
        (lambda m: m["models"][0].update(file="gone.onnx"), "gone.onnx is missing"),
        (lambda m: m["models"][0].update(file="manifest.json"), "does not run"),
        (lambda m: m["models"][0].update(features="summary"), "does not run on summary"),
        (lambda m: m["models"][0]["rules"].pop("music"), "one rule for each"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused_by_name(bundle, programme_file, damage, message):
    manifest = json.loads((bundle / "manifest.json").read_text())
    damage(manifest)
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(earmark.EarmarkError, match=message):
        earmark.detect(programme_file, bundle=bundle)


@pytest.mark.parametrize("format", [1, 2])
def test_a_bundle_of_a_released_format_still_gives_the_scores_that_it_gave(format):
    folder = FIXTURES / f"bundle-{format}"
    expected, found = json.loads((folder / "expected-scores.json").read_text()), scores_of(folder)
    assert set(found) == set(expected)
    for model, scores in expected.items():
        for label, values in scores.items():
            assert np.abs(np.subtract(found[model][label], values)).mean() < 0.005


def test_a_bundle_of_format_2_keeps_its_two_thresholds_named_sounds_and_live_graph():
    folder = FIXTURES / "bundle-2"
    expected = json.loads((folder / "expected-segments.json").read_text())
    for model, segments in segments_of(folder).items():
        assert segments == [pytest.approx(x, abs=STEP_SECONDS + 1e-6) for x in expected.pop(model)]
    assert not expected
    assert_streams_as_it_detects(folder, show_with_siren())


def test_detection_loads_no_training_library(programme_file):
    program = "import sys, earmark; earmark.detect(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program, programme_file], text=True)
    assert not {"sklearn", "torch", "librosa", "earmark_training"} & set(loaded.split())
