import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earmark.features import harmonics, modulation
from earmark.features.cepstra import cepstra, deltas
from earmark.features.level import PeakFollower
from earmark.features.spectrum import log_mel, power_spectra
from earmark.features.stream import FeatureStream, features_of
from support.media import RATE, clip, programme, tone

STEP = 1536
SPEECH = clip("speech-vm-opts")[: 60 * STEP]
MUSIC = clip("music-macroform-cold_day")[: 60 * STEP]
NOISE = np.random.default_rng(0).normal(0, 0.1, 60 * STEP).astype(np.float32)
INNER = slice(12, -12)


def by_step(frames):
    return frames.reshape(-1, 6, *frames.shape[1:])


def spectra(samples):
    return power_spectra(np.pad(samples, 128))


def second_around(frames, step):
    return frames[6 * (step - 5) : 6 * (step + 6)]


def energy_modulation(samples):
    return modulation.energy_modulation(by_step(modulation.band_energy(samples)))


def entropy_modulation(samples):
    return modulation.entropy_modulation(by_step(modulation.amplitude_entropy(samples)))


@pytest.mark.slow
def test_cepstra_and_deltas_match_librosa():
    mel = librosa.feature.melspectrogram(
        y=np.pad(SPEECH, 128),
        sr=RATE,
        n_fft=512,
        hop_length=256,
        center=False,
        n_mels=64,
        fmin=60,
        fmax=7600,
        norm=None,
    )
    expected = librosa.feature.mfcc(S=librosa.power_to_db(mel, amin=1e-25, top_db=None), n_mfcc=13)
    found = cepstra(log_mel(spectra(SPEECH)))
    np.testing.assert_allclose(found, expected.T, atol=0.01)
    slopes = librosa.feature.delta(expected, width=5, mode="nearest")
    np.testing.assert_allclose(deltas(by_step(found)).reshape(-1, 13), slopes.T, atol=0.01)


def test_energy_modulation_matches_the_talks_steps_done_one_by_one():
    bands = librosa.feature.melspectrogram(
        y=SPEECH,
        sr=RATE,
        n_fft=256,
        hop_length=256,
        center=False,
        n_mels=40,
        fmin=60,
        fmax=7600,
        norm=None,
    )
    summed = sum(np.convolve(band, modulation.BAND_PASS, "same") for band in bands)
    expected = [
        np.var(second_around(summed, step) / second_around(bands.sum(axis=0), step).mean())
        for step in range(60)[INNER]
    ]
    np.testing.assert_allclose(energy_modulation(SPEECH)[INNER], expected, rtol=1e-3)


@pytest.mark.parametrize(("hz", "expected"), [(4, 0.8**2 / 2), (0, 0), (12, 0)])
def test_energy_modulation_hears_only_swings_near_4_hz(hz, expected):
    swing = 1 + 0.8 * np.sin(2 * np.pi * hz * np.arange(60 * STEP) / RATE)
    samples = (tone(60 * STEP / RATE, 1000) * np.sqrt(swing)).astype(np.float32)
    np.testing.assert_allclose(energy_modulation(samples)[INNER], expected, atol=0.04)


def test_entropy_modulation_matches_plain_histograms():
    shares = [
        np.histogram(window, 16)[0] / 256 for window in (SPEECH + NOISE / 100).reshape(-1, 256)
    ]
    entropy = np.array([-sum(p * np.log2(p) for p in window if p) for window in shares])
    expected = [np.var(second_around(entropy, step)) for step in range(60)[INNER]]
    np.testing.assert_allclose(entropy_modulation(SPEECH + NOISE / 100)[INNER], expected, rtol=0.01)


def test_entropy_counts_every_sample_however_full_its_bin():
    rng = np.random.default_rng(0)
    windows = rng.integers(0, 17, (255, 256)).astype(np.float32)
    for zeros, window in enumerate(windows, 1):
        window[:zeros], window[-1] = 0, 16
    shares = [np.histogram(window, 16)[0] / 256 for window in windows]
    expected = [-sum(p * np.log2(p) for p in window if p) for window in shares]
    np.testing.assert_allclose(modulation.amplitude_entropy(windows.ravel()), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("window", "bits"), [(np.arange(256), 4), (np.arange(256) % 2, 1), (np.zeros(256), 0)]
)
def test_entropy_of_known_histograms(window, bits):
    assert modulation.amplitude_entropy(window.astype(np.float32)) == pytest.approx([bits])


@pytest.mark.parametrize("feature", [energy_modulation, entropy_modulation])
def test_speech_is_more_modulated_than_music(feature):
    assert np.median(feature(SPEECH)) > 1.5 * np.median(feature(MUSIC))


def test_fine_structure_and_its_stability_match_plain_loops():
    power, expected = spectra(MUSIC), []
    for frame in np.maximum(10 * np.log10(power[:, 4:100], dtype=np.float64) - 50, -80):
        around = np.convolve(np.pad(frame, 4, "symmetric"), np.ones(9) / 9, "valid")
        ripple = np.maximum(frame - around, -8)
        expected.append(ripple - ripple.mean())
    fine = harmonics.fine_structure(power, np.float32(50))
    np.testing.assert_allclose(fine, expected, atol=1e-3)
    unit = [frame / (np.sqrt(np.mean(frame**2)) + 0.1) for frame in expected]
    held = [np.mean(unit[frame - 2] * unit[frame + 3]) for frame in range(2, len(unit) - 3)]
    found = harmonics.stability(by_step(fine), lags=(5,)).ravel()
    np.testing.assert_allclose(found, [0, 0, *held, 0, 0, 0], atol=1e-4)


def test_a_held_chord_is_stable_noise_is_not_and_a_drone_can_be_taken_out():
    def fine(samples):
        return by_step(harmonics.fine_structure(spectra(samples), np.float32(40)))

    chord = fine(sum(tone(60 * STEP / RATE, hz) for hz in range(313, 3000, 313)) + NOISE / 100)
    assert harmonics.stability(chord, lags=(5,))[INNER].mean() > 0.8
    assert abs(harmonics.stability(fine(NOISE), lags=(5,))[INNER].mean()) < 0.05
    assert abs(harmonics.stability(harmonics.without_drone(chord), lags=(5,))[INNER].mean()) < 0.2


def test_the_level_reference_matches_a_plain_loop():
    bands, expected = log_mel(spectra(SPEECH)), [-np.inf]
    for frame in bands:
        expected.append(max(frame.max(), expected[-1] - 2 * 0.016))
    np.testing.assert_allclose(PeakFollower().follow(bands)[:, 0], expected[1:], atol=1e-3)


@given(st.lists(st.integers(0, 20 * RATE), max_size=12), st.sampled_from([1, 3, 640]))
def test_features_do_not_depend_on_block_size(cuts, batch_steps):
    stream = FeatureStream(["log_mel", "summary"], batch_steps=batch_steps)
    found = [stream.push(block) for block in np.split(programme(), sorted(cuts))]
    found.append(stream.push(programme()[:0], last=True))
    for kind in ("log_mel", "summary"):
        joined = np.concatenate([part[kind] for part in found if part[kind] is not None])
        np.testing.assert_array_equal(joined, features_of(programme(), kind))


@pytest.mark.parametrize("kind", ["log_mel", "summary"])
@pytest.mark.parametrize("gain", [1e-4, 30_000])
def test_features_do_not_depend_on_level(kind, gain):
    scaled = features_of(programme() * np.float32(gain), kind)
    np.testing.assert_allclose(scaled, features_of(programme(), kind), atol=0.02)


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(RATE),
        np.ones(1),
        np.ones(RATE),
        np.r_[np.zeros(3 * RATE), 2.0**32, np.zeros(3 * RATE)],
        NOISE * 1e-38,
    ],
    ids=["silence", "one sample", "constant", "a click in silence", "denormal"],
)
@pytest.mark.filterwarnings("error")
def test_features_are_finite_for_any_input(samples):
    summary = features_of(samples.astype(np.float32), "summary")
    assert len(summary) == -(-len(samples) // STEP)
    assert np.isfinite(summary).all()
