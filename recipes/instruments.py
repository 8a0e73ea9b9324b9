"""Play chords, tunes and beats on sampled instruments, into a corpus. Needs fluidsynth.

Recorded music is mostly whole bands, so without these a model misses one instrument alone.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import mido
import numpy as np
from numpy.random import Generator

from earmark.arrays import Floats
from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE
from recipes.corpus_writer import CorpusWriter
from recipes.debian_packages import unpacked

SOUND_FONTS = ("fluid-soundfont-gm", "timgm6mb-soundfont")
# General MIDI's later programs are percussion and sound effects.
PITCHED_PROGRAMS, BASSES = range(115), range(32, 40)
DRUM_CHANNEL, DRUM_KITS, DRUMS = 9, (0, 8, 16, 24, 25, 32, 40), range(35, 82)
SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 7, 10))
PLAYED_S, SLOT_S = 5, 7
TICKS_PER_SECOND = 960  # MIDI's default tempo and resolution


class Note(NamedTuple):
    start_s: float
    seconds: float
    pitch: int


class Piece(NamedTuple):
    channel: int
    program: int
    notes: list[Note]


def chords(rng: Generator, root: int) -> list[Note]:
    """Two to four slow chords, as in a film's score. One note alone would be no music."""
    scale, count = SCALES[rng.integers(2)], int(rng.integers(2, 5))
    seconds, notes = PLAYED_S / count, []
    for index, degree in enumerate(rng.choice(range(-3, 4), count, replace=False).tolist()):
        for above in (-7, 0, 2, 4)[rng.integers(2) :]:
            octave, step = divmod(degree + above, len(scale))
            notes.append(Note(index * seconds, seconds, root + 12 * octave + scale[step]))
    return notes


def tune(rng: Generator, root: int) -> list[Note]:
    scale, beat_s = SCALES[rng.integers(len(SCALES))], rng.uniform(0.12, 0.6)
    voices, legato = rng.choice([1, 1, 2, 3]), rng.uniform(0.5, 1.1)
    notes, now_s, degree = [], 0.0, 0
    while now_s < PLAYED_S:
        seconds = min(beat_s * rng.choice([1, 1, 2, 3]), PLAYED_S + 0.2 - now_s)
        for voice in range(voices):
            octave, step = divmod(degree - 2 * voice, len(scale))
            notes.append(Note(now_s, seconds * legato, root + 12 * octave + scale[step]))
        now_s += seconds
        degree = int(np.clip(degree + rng.choice([-3, -2, -1, -1, 1, 1, 2, 3]), -7, 7))
    return notes


def beat(rng: Generator) -> list[Note]:
    tick_s = rng.uniform(0.09, 0.2)
    drums = rng.choice(DRUMS, rng.integers(2, 6)).tolist()
    if rng.random() < 0.6:
        drums += [36, 38, 42]  # kick, snare and hi-hat
    bars = {drum: rng.random(8) < rng.uniform(0.15, 0.6) for drum in drums}
    ticks = range(int(PLAYED_S / tick_s))
    return [Note(t * tick_s, tick_s, d) for t in ticks for d, bar in bars.items() if bar[t % 8]]


def repertoire(rng: Generator) -> Iterator[Piece]:
    for program in PITCHED_PROGRAMS:
        for compose in (chords, tune, tune):
            root = int(rng.integers(36, 55) if program in BASSES else rng.integers(48, 88))
            yield Piece(0, program, compose(rng, root))
    for _ in range(30):
        yield Piece(DRUM_CHANNEL, int(rng.choice(DRUM_KITS)), beat(rng))


def as_midi(pieces: list[Piece], rng: Generator) -> mido.MidiFile:
    """One piece in each slot, cut off at the slot's end."""
    timed: list[tuple[float, mido.Message]] = []
    for slot, (channel, program, notes) in enumerate(pieces):
        at_s = slot * SLOT_S
        timed.append((at_s, mido.Message("program_change", channel=channel, program=program)))
        for start_s, seconds, pitch in notes:
            key = {"channel": channel, "note": pitch, "velocity": int(rng.integers(70, 120))}
            timed.append((at_s + start_s, mido.Message("note_on", **key)))
            timed.append((at_s + start_s + seconds, mido.Message("note_off", **key)))
        silence = mido.Message("control_change", channel=channel, control=120)
        timed.append((at_s + SLOT_S - 0.1, silence))
    timed.sort(key=lambda pair: pair[0])
    delays = np.diff([round(at_s * TICKS_PER_SECOND) for at_s, _ in timed], prepend=0).tolist()
    track = [message.copy(time=delay) for delay, (_, message) in zip(delays, timed, strict=True)]
    return mido.MidiFile(tracks=[mido.MidiTrack(track)])


def played(midi: mido.MidiFile, sound_font: Path) -> Floats:
    with tempfile.TemporaryDirectory() as work:
        score, sound = Path(work, "score.mid"), Path(work, "sound.wav")
        midi.save(score)
        options = ["-niq", "--reverb=0", "--chorus=0", "--gain=0.5", "--sample-rate=32000"]
        subprocess.run(["fluidsynth", *options, "-F", sound, sound_font, score], check=True)
        return read_samples(sound)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("downloads", type=Path, help="where the packages are unpacked")
    parser.add_argument("corpus", type=Path, help="the corpus to write")
    args = parser.parse_args()
    corpus, rng = CorpusWriter(args.corpus), np.random.default_rng(0)
    for package in SOUND_FONTS:
        pieces = list(repertoire(rng))
        samples = played(
            as_midi(pieces, rng), min(unpacked(package, args.downloads).rglob("*.sf2"))
        )
        for slot, piece in enumerate(pieces):
            clip = samples[slot * SLOT_S * SAMPLE_RATE :][: (PLAYED_S + 1) * SAMPLE_RATE]
            # Some notes lie outside their instrument's range.
            if np.abs(clip).max() > 0.003:
                corpus.add(
                    clip,
                    label="music",
                    kind="drum-loop" if piece.channel == DRUM_CHANNEL else "instrument",
                    group=f"{package}-{piece.channel}-{piece.program}",
                    dataset="sampled-instruments",
                    source=f"{package}#{slot}",
                )
    corpus.finish()


if __name__ == "__main__":
    main()
