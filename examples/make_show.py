"""Compose the example recording from the openly licensed clips. See CREDITS.md beside this file."""

from pathlib import Path

import av
import numpy as np

from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE, to_samples
from earmark_training.models.extend import OPEN_CLIPS
from earmark_training.scenes.sound import Sound, gain, loudness

SECONDS = 38
# Clip, start and longest length in seconds, level in dB.
CUES = (
    ("music-reno_project-system", 0.3, 7.5, -2),
    ("speech-demo-thanks", 8.3, 6, 0),
    ("laughter-scratch-male2", 14.4, 4, -1),
    ("music-macroform-cold_day", 18.0, 11.5, -11),
    ("speech-queue-youarenext", 20.5, 6, 0),
    ("applause-gcompris", 30.0, 7, -2),
)


def main() -> None:
    show = np.random.default_rng(0).normal(0, gain(-55), SECONDS * SAMPLE_RATE).astype(np.float32)
    for name, start_s, seconds, level_db in CUES:
        samples = read_samples(OPEN_CLIPS / f"{name}.flac")[: to_samples(seconds)]
        samples = Sound(samples, (), "").faded(0.02, 0.8 if "music" in name else 0.05).samples
        show[to_samples(start_s) :][: len(samples)] += samples * gain(level_db) / loudness(samples)
    frame = av.AudioFrame.from_ndarray((0.9 * show / np.abs(show).max())[None], "flt", "mono")
    frame.sample_rate = SAMPLE_RATE
    with av.open(str(Path(__file__).with_name("show.mp3")), "w") as container:
        stream = container.add_stream("libmp3lame", SAMPLE_RATE, layout="mono", bit_rate=48_000)
        assert isinstance(stream, av.AudioStream)
        container.mux([*stream.encode(frame), *stream.encode(None)])


if __name__ == "__main__":
    main()
