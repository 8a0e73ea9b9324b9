"""Small corpora that can be made in a second."""

import os

import numpy as np

import earmark
from earmark.audio.file_source import read_samples
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark.detection.segments import in_order
from support.media import CLIPS, EXAMPLE, RATE, ROOT, clip, wav

# Its scores never change, whatever model ships.
RELEASED_BUNDLE = ROOT / "tests" / "fixtures" / "release-0.1" / "shipped"


def siren(seed):
    """A rising and falling whistle, different for each seed."""
    rng = np.random.default_rng(seed)
    times = np.arange(round(rng.uniform(2, 3.5) * RATE)) / RATE
    hz = rng.uniform(800, 1100) * (1 + 0.3 * np.sin(2 * np.pi * rng.uniform(1.5, 2.5) * times))
    phase = 2 * np.pi * np.cumsum(hz) / RATE
    return (
        0.3 * np.sin(phase) + 0.1 * np.sin(2 * phase) + rng.normal(0, 0.003, len(times))
    ).astype("f4")


def show_with_siren():
    return np.concatenate([read_samples(EXAMPLE), siren(100)])


def write_classes(folder, classes):
    """A folder per class, from {name: list of samples}."""
    for name, clips in classes.items():
        (folder / name).mkdir(parents=True)
        for number, samples in enumerate(clips):
            (folder / name / f"{number}.wav").write_bytes(wav(samples))
    return folder


def open_clips(label):
    return [clip(path.stem) for path in sorted(CLIPS.glob(f"{label}-*.flac"))]


def three_classes(folder, siren_name="siren"):
    classes = {label: open_clips(label) for label in ("speech", "music")}
    return write_classes(
        folder,
        classes | {siren_name: [siren(seed) for seed in range(6)], "other": open_clips("applause")},
    )


def without_torch(folder):
    """An environment in which any use of PyTorch fails the run."""
    (folder / "torch.py").write_text("raise ImportError")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))}


def assert_streams_as_it_detects(bundle, samples):
    loaded = load_bundle(bundle)
    Analyser(loaded).prove()
    events = earmark.stream(np.array_split(samples, 40), bundle=bundle)
    whole = earmark.detect(samples, sample_rate=RATE, bundle=bundle, model="tcn").segments
    assert loaded.live_graphs
    assert in_order(event for event in events if isinstance(event, earmark.Segment)) == whole != []
