"""Search by example: how well it finds sounds of a kind and airings, and what it costs.

`kinds` compares with YAMNet's embedding, and needs `ai-edge-litert`.
"""

import csv
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from unittest import mock

import av
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.archive_stores import Store
from benchmarks.material import parser_with_material, recordings
from benchmarks.records import publish, table, with_machine
from benchmarks.rig import shows, write_audio
from earmark import Archive
from earmark.archive.hits import AIRING_SIMILARITY, Hit
from earmark.arrays import Floats
from earmark.audio.file_source import FileSource, read_samples
from earmark.clock import SAMPLE_RATE
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark.detection.vectors import unit
from earmark.errors import InvalidOptionError
from earmark.options import Options
from earmark.store.encoding import Document, pack
from earmark_training.corpus.wav import wav_bytes
from recipes.listen import Yamnet

PAGE, CLIP_S, CLIPS_PER_KIND, FEWEST_KIN, MARKED_EXAMPLES = 10, 10, 30, 5, 60
HOURS, RECORDING_S, JINGLES = 10, 1800, 20
# How a jingle is aired: its gain in dB, and the suffix, codec and bit rate that it went through.
AIRED = {
    "As it is": (0, None),
    "20 dB quieter": (-20, None),
    "MP3 at 32 kbit/s": (0, (".mp3", "libmp3lame", 32_000)),
    "Opus at 12 kbit/s, 10 dB quieter": (-10, (".opus", "libopus", 12_000)),
    "AAC at 24 kbit/s, 4 dB louder": (4, (".m4a", "aac", 24_000)),
}
TIMES_EACH = 2


@dataclass(frozen=True)
class Clip:
    path: Path
    kind: str
    group: str


def corpus_clips(material: Path, split: str) -> list[Clip]:
    with (material / "corpus" / "clips.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split]
    return [Clip(material / "corpus" / row["path"], row["kind"], row["group"]) for row in rows]


def kinds(material: Path, work: Path) -> str:
    street = [Clip(p, p.stem.rpartition("-")[0], p.stem) for p in recordings(material, "street")]
    dev, taken = [], Counter[str]()
    for clip in corpus_clips(material, "dev"):
        taken[clip.kind] += 1
        dev += [clip] * (taken[clip.kind] <= CLIPS_PER_KIND)
    yamnet = Yamnet(material / "peers" / "yamnet.tflite")
    rows = [
        [name, *_kinds_of(clips, work / name, yamnet)]
        for name, clips in (("street", street), ("dev", dev))
    ]
    header = ["Set", "Examples", "Precision at ten", "YAMNet's", "Ratio", "Chance"]
    return table([*header, "Average precision", "After marking ten"], rows)


def _kinds_of(clips: Sequence[Clip], work: Path, yamnet: Yamnet) -> list[object]:
    (work / "clips").mkdir(parents=True, exist_ok=True)
    embeddings = []
    for number, clip in enumerate(clips):
        with clip.path.open("rb") as file:
            samples = np.concatenate([*FileSource(file, Options(end=CLIP_S)).blocks()])
        (work / "clips" / f"{number}.wav").write_bytes(wav_bytes(samples))
        embeddings.append(yamnet.embedding(samples))
    kind, group = np.array([clip.kind for clip in clips]), np.array([clip.group for clip in clips])
    others = group[:, None] != group
    kin = others & (kind[:, None] == kind)
    precisions, gains = {}, []
    with Archive(work / "store") as archive:
        archive.index(work / "clips", jobs=1)
        examples = np.flatnonzero(kin.sum(axis=1) >= FEWEST_KIN).tolist()
        marked = examples[:: len(examples) // MARKED_EXAMPLES]
        for number in examples:
            try:
                hits = archive.similar(f"{number}.wav", limit=10_000 if number in marked else 60)
            except InvalidOptionError:  # it is too short to be an example
                continue
            best = _best_of_each(hits, others[number])
            page = list(best)[:PAGE]
            precisions[number] = kin[number, page].sum() / PAGE
            rest = others[number] & ~np.isin(np.arange(len(clips)), page)
            if number in marked and (kin[number] & rest).any():
                usable = [n for n in page if best[n].duration >= 0.5]
                again = archive.similar(
                    [f"{number}.wav", *(best[n] for n in usable if kin[number, n])],
                    unlike=[best[n] for n in usable if not kin[number, n]],
                    limit=10_000,
                )
                wanted = kin[number] & rest
                gains.append(
                    [_average_precision(_best_of_each(x, rest), wanted) for x in (hits, again)]
                )
    used = list(precisions)
    own, chance = (
        np.mean([*precisions.values()]),
        (kin.sum(axis=1) / others.sum(axis=1))[used].mean(),
    )
    nearest = (np.argsort(-np.where(others, x, -2))[:, :PAGE] for x in _yamnet_cosines(embeddings))
    peer = max(np.take_along_axis(kin, order, axis=1)[used].mean() for order in nearest)
    shares = [own, peer, own / peer, chance, *np.mean(gains, axis=0)]
    return [len(used), *(f"{share:.1%}" for share in shares)]


def _best_of_each(hits: Iterable[Hit], allowed: np.ndarray) -> dict[int, Hit]:
    """By the clip's number, in the order of the hits."""
    best: dict[int, Hit] = {}
    for hit in hits:
        if allowed[number := int(Path(hit.name).stem)]:
            best.setdefault(number, hit)
    return best


def _average_precision(ranked: Iterable[int], wanted: np.ndarray) -> float:
    ranks = 1 + np.flatnonzero(wanted[list(ranked)])
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / wanted.sum())


def _yamnet_cosines(embeddings: Sequence[Floats]) -> Iterator[Floats]:
    """Plain or centred on these very clips, and by whole clips or by each one's best 5 seconds."""
    means = np.array([own.mean(axis=0) for own in embeddings])
    for centre in (0, means.mean(axis=0)):
        examples = unit(means - centre)
        yield examples @ examples.T
        windows = (sliding_window_view(x, min(9, len(x)), axis=0).mean(axis=2) for x in embeddings)
        yield np.array([(unit(own - centre) @ examples.T).max(axis=0) for own in windows]).T


def airings(material: Path, work: Path) -> str:
    rng = np.random.default_rng(0)
    jingles = [_saved(work / f"jingle-{n}.wav", x) for n, x in enumerate(_jingles(material, rng))]
    truth = _broadcast(material, work / "broadcast", jingles, rng)
    found: dict[str, Counter[str]] = {"A file": Counter(), "An airing in the archive": Counter()}
    errors = []
    with Archive(work / "store") as archive:
        archive.index(work / "broadcast", jobs=1)
        for jingle in jingles:
            own = [airing for airing in truth if airing.jingle == jingle]
            stored = next(airing for airing in own if airing.way == "MP3 at 32 kbit/s")
            stretch = f"{stored.name}#t={stored.start:.3f},{stored.end:.3f}"
            for counts, example in zip(found.values(), (str(jingle), stretch), strict=True):
                left = [airing for airing in own if example != stretch or airing != stored]
                counts.update(f"all {airing.way}" for airing in left)
                for hit in archive.similar(example, min_similarity=AIRING_SIMILARITY):
                    match = next((x for x in own if x.is_at(hit)), None)
                    if match in left:
                        left.remove(match)
                        counts[match.way] += 1
                        errors.append(abs(hit.start - match.start))
                    elif match != stored:
                        counts["false"] += 1
    rows = [
        [way, *(f"{own[way]} of {own[f'all {way}']}" for own in found.values())] for way in AIRED
    ]
    shares = (sum(x[w] for w in AIRED) / sum(x[f"all {w}"] for w in AIRED) for x in found.values())
    rows.append(["All airings", *(f"{share:.1%}" for share in shares)])
    rows.append(
        [f"False hits of {JINGLES} searches", *(str(own["false"]) for own in found.values())]
    )
    header = ["Aired", *(f"Example: {name.lower()}" for name in found)]
    return f"{table(header, rows)}\n\nNo start was more than {max(errors):.2f} s off."


@dataclass(frozen=True)
class Airing:
    jingle: Path
    way: str
    name: str
    start: float
    end: float

    def is_at(self, hit: Hit) -> bool:
        return hit.name == self.name and abs(hit.start - self.start) <= 0.5


def _saved(path: Path, samples: Floats) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(wav_bytes(samples))
    return path


def _jingles(material: Path, rng: np.random.Generator) -> Iterator[Floats]:
    """3 to 10 s of music, of a voice, or of both, each from other clips of the `dev` split."""
    clips = {clip.group: clip for clip in corpus_clips(material, "dev")}.values()

    def long_ones(folder: str) -> Iterator[Floats]:
        paths = sorted(clip.path for clip in clips if clip.path.parent.name == folder)
        return (x for x in map(read_samples, paths) if len(x) >= 10 * SAMPLE_RATE)

    music, voices = long_ones("music"), long_ones("speech")
    mixes = cycle([[music], [music, voices], [music], [voices]])
    for seconds, sources in zip(np.linspace(3, 10, JINGLES), mixes, strict=False):
        length, mix = round(seconds * SAMPLE_RATE), np.float32(0)
        for samples in map(next, sources):
            part = samples[rng.integers(len(samples) - length + 1) :][:length]
            mix = mix + part / part.std()
        yield np.asarray(0.5 * mix / np.abs(mix).max())


def _through(jingle: Path, suffix: str, codec: str, bit_rate: int) -> Floats:
    path = jingle.with_suffix(suffix)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, SAMPLE_RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = bit_rate
        frame = av.AudioFrame.from_ndarray(read_samples(jingle)[None], "fltp", "mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return read_samples(path)


def _broadcast(
    material: Path, folder: Path, jingles: Sequence[Path], rng: np.random.Generator
) -> list[Airing]:
    """The training clips in random order, with the jingles laid over them at random times."""
    count, length = HOURS * 3600 // RECORDING_S, RECORDING_S * SAMPLE_RATE
    plan = [(jingle, way) for jingle in jingles for way in AIRED] * TIMES_EACH
    paths = [clip.path for clip in corpus_clips(material, "train")]
    clips, truth = (read_samples(paths[n]) for n in rng.permutation(len(paths))), []
    for number, own in enumerate(np.array_split(rng.permutation(len(plan)), count)):
        parts, held, name = [], 0, f"{number:02}.wav"
        while held < length:
            parts.append(next(clips))
            held += len(parts[-1])
        samples, slot = np.concatenate(parts)[:length], length // len(own)
        for place, (jingle, way) in enumerate(plan[n] for n in own):
            gain_db, coded = AIRED[way]
            aired = _through(jingle, *coded) if coded else read_samples(jingle)
            first = place * slot + int(rng.integers(slot - len(aired)))
            samples[first : first + len(aired)] = aired * 10 ** (gain_db / 20)
            seconds = len(read_samples(jingle)) / SAMPLE_RATE
            truth.append(
                Airing(jingle, way, name, first / SAMPLE_RATE, first / SAMPLE_RATE + seconds)
            )
        _saved(folder / name, samples)
    return truth


def cost(material: Path, work: Path) -> str:
    """Processor time, the least of nine, for what `index` does with each file."""
    sound, options, rows = shows(material, 20), Options(model=("tcn",)), []
    analyser = Analyser(load_bundle())

    def seconds(path: Path) -> float:
        started = time.process_time()
        with path.open("rb") as file:
            found = analyser.find(FileSource(file), name="", options=options, keep=True)
        pack(Document(analysis=found.analysis), found.arrays)
        return time.process_time() - started

    for name, suffix, rate in (("16 kHz WAV", ".wav", None), ("Stereo MP3", ".mp3", 44_100)):
        path = write_audio(work / f"show{suffix}", sound, stereo_rate=rate)
        times = []
        for _ in range(9):
            with_vectors = seconds(path)
            with mock.patch.object(analyser, "projection", None):
                times.append((with_vectors, seconds(path)))
        own, bare = np.min(times, axis=0)
        rows.append([f"Time for vectors, {name}", f"{own / bare - 1:.1%}"])
    store, folder = Store("SQLite", work / "sizes", None), work / "shifted"
    for number in range(9):
        _saved(folder / f"{number}.wav", np.roll(sound, 1000 * number))
    store.empty()
    before = store.size_bytes()
    store.run("index", folder, "--jobs", 1)
    rows.append(
        ["The whole archive per hour, SQLite", f"{(store.size_bytes() - before) / 3e6:.2f} MB"]
    )
    return table(["Measure", "Value"], rows)


def main() -> None:
    parts = {part.__name__: part for part in (kinds, airings, cost)}
    parser = parser_with_material(__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    given = parser.parse_args()
    for name in given.only or parts:
        with tempfile.TemporaryDirectory() as work:
            text = parts[name](given.material, Path(work).resolve())
        publish("benchmarks.md", f"similar-{name}", with_machine(text) if name == "cost" else text)


if __name__ == "__main__":
    main()
