"""What the experiments share: where they write, and the audio features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.records import publish, table
from earmark_training.classic.vectors import summary_of
from earmark_training.corpus import read_corpus
from earmark_training.corpus.clips import BUILT_IN
from earmark_training.library import store_clips
from earmark_training.pieces import into_pieces
from earmark_training.scenes import SceneMaker, Scenes

# Arias had six hours, half of them for training.
HOURS = 3.0


@dataclass
class Setting:
    corpus: Path
    docs: Path
    r_library: Path
    work: Path
    tiny: bool

    @cached_property
    def scenes(self) -> dict[str, Scenes]:
        """Scenes composed from each split, with the built-in labels as columns."""
        found = {}
        for seed, split in enumerate(("train", "dev")):
            clips = into_pieces(
                store_clips(read_corpus(self.corpus, split=split), self.work, jobs=1)
            )
            maker = SceneMaker(clips, BUILT_IN, (seed,), self.work, jobs=1)
            found[split] = maker.make(
                summary_of, hours=0.15 if self.tiny else HOURS, task=f"Composing {split}"
            )
        return found

    def publish(self, block: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        publish("talks.md", block, table(header, rows), docs=self.docs)

    def save(self, figure: Figure, name: str) -> None:
        (self.docs / "images").mkdir(exist_ok=True)
        figure.savefig(self.docs / "images" / f"{name}.png", dpi=110, metadata={"Software": None})
