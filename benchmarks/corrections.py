"""How well corrections follow their sound through edits, and whether they land on other sound."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from benchmarks.material import parser_with_material, recordings
from benchmarks.records import publish, table
from earmark.archive.corrections.alignment import Arrays, Match, align, kinship
from earmark.arrays import Floats, TimedArray
from earmark.audio.file_source import FileSource, read_samples
from earmark.clock import SAMPLE_RATE, STEP_SECONDS, to_samples
from earmark.detection.findings import FINGERPRINT
from earmark.features.stream import FeatureStream
from earmark.intervals import intersection, seconds_in, union
from earmark.options import Options

SECONDS = 70
_TOLERANCE_S = 0.25


@dataclass(frozen=True)
class Edited:
    samples: Floats
    truth: list[Match]


def sounds(material: Path) -> Iterator[Floats]:
    """Three of each kind. Short recordings follow one another."""
    for name in ("real", "shows", "films", "street"):
        paths, samples = iter(recordings(material, name)), np.zeros(0, np.float32)
        while len(samples) < to_samples(3 * SECONDS) and (path := next(paths, None)):
            samples = np.concatenate([samples, read_samples(path)])
        yield from np.split(samples[: to_samples(3 * SECONDS)], 3)


def arrays_of(samples: Floats) -> Arrays:
    stream = FeatureStream(["log_mel"], batch_steps=1)
    stream.fingerprint = []
    stream.push(samples, last=True)
    return {FINGERPRINT: TimedArray(0, STEP_SECONDS, np.concatenate(stream.fingerprint))}


def _frame(samples: Floats) -> av.AudioFrame:
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    return frame


def as_mp3(samples: Floats, bit_rate: int = 32_000) -> Floats:
    file = io.BytesIO()
    with av.open(file, "w", "mp3") as container:
        stream = container.add_stream("libmp3lame", SAMPLE_RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = bit_rate
        container.mux([*stream.encode(_frame(samples)), *stream.encode(None)])
    file.seek(0)
    return np.concatenate(list(FileSource(file, Options()).blocks()))


def filtered(samples: Floats, name: str, arguments: str = "") -> Floats:
    graph, parts = av.filter.Graph(), []
    graph.link_nodes(
        graph.add_abuffer(sample_rate=SAMPLE_RATE, format="flt", layout="mono"),
        graph.add(name, arguments),
        graph.add("aformat", f"sample_fmts=flt:sample_rates={SAMPLE_RATE}"),
        graph.add("abuffersink"),
    ).configure()
    graph.push(_frame(samples))
    graph.push(None)
    while True:
        try:
            parts.append(graph.pull().to_ndarray()[0])
        except EOFError:
            return np.concatenate(parts)


def spliced(sound: Floats, *parts: tuple[float, float] | Floats) -> Edited:
    """Ranges of the sound, and other samples."""
    samples, truth = np.zeros(0, np.float32), []
    for part in parts:
        if isinstance(part, tuple):
            truth.append(Match(*part, len(samples) / SAMPLE_RATE - part[0]))
            part = sound[to_samples(part[0]) : to_samples(part[1])]
        samples = np.concatenate([samples, part])
    return Edited(samples, truth)


def _then(edited: Edited, change: Callable[[Floats], Floats]) -> Edited:
    return Edited(change(edited.samples), edited.truth)


def edits(sound: Floats, other: Floats) -> dict[str, Edited]:
    whole, end = spliced(sound, (0, SECONDS)), SECONDS
    cuts = [(start, start + 6.3) for start in np.arange(0, SECONDS - 7, 9.1).tolist()]
    return {
        "MP3 at 32 kbit/s": _then(whole, as_mp3),
        "`loudnorm`": _then(whole, lambda samples: filtered(samples, "loudnorm")),
        "A telephone's band": _then(whole, lambda x: filtered(x, "bandpass", "f=1000:t=o:w=3.5")),
        "0.2 s trimmed": spliced(sound, (0.2, end)),
        "Half a step trimmed, and MP3": _then(spliced(sound, (1.008, end)), as_mp3),
        "Other sound before and after": spliced(sound, other[:100_001], (0, end), other),
        "20 s muted": spliced(sound, (0, 30), 0 * other[: to_samples(20)], (50, end)),
        "3 s replaced": spliced(sound, (0, 41), other[: to_samples(3)], (44, end)),
        "Halves swapped": spliced(sound, (45.5, end), (0, 45.5)),
        "Seven pieces kept": spliced(sound, *cuts),
        "Another recording": Edited(other, []),
    }


def scored(found: list[Match], truth: list[Match]) -> tuple[float, float]:
    """The seconds that were followed, and those that lie on other sound."""
    followed = misplaced = 0.0
    for match in found:
        right = [own for own in truth if abs(own.offset - match.offset) <= _TOLERANCE_S]
        span = [(match.start, min(match.end, SECONDS))]
        near = union((own.start - _TOLERANCE_S, own.end + _TOLERANCE_S) for own in right)
        followed += seconds_in(intersection(span, union(own[:2] for own in right)))
        misplaced += seconds_in(span) - seconds_in(intersection(span, near))
    return followed, misplaced


def main() -> None:
    originals = list(sounds(parser_with_material(__doc__).parse_args().material))
    sums: dict[str, np.ndarray] = {}
    for place, sound in enumerate(originals):
        own, other = arrays_of(sound), originals[place // 3 * 3 + (place + 1) % 3]
        for name, edited in edits(sound, other).items():
            after = arrays_of(edited.samples)
            kept_s = seconds_in(match[:2] for match in edited.truth)
            row = [kept_s, *scored(align(own, after), edited.truth), bool(kinship(own, after))]
            sums[name] = sums.get(name, 0) + np.array(row)
    header = ["Edit", "Remaining sound followed", "Seconds on other sound", "Found in another file"]
    rows = [
        [name, f"{followed / kept:.1%}" if kept else "-", f"{wrong:.1f}", f"{kin:.0f} of 12"]
        for name, (kept, followed, wrong, kin) in sums.items()
    ]
    publish("benchmarks.md", "corrections", table(header, rows))


if __name__ == "__main__":
    main()
