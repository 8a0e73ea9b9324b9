"""What the experiments share: where they write, and the audio features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.records import publish, table
from earmark_training.corpus import read_corpus
from earmark_training.corpus.chunking import into_pieces
from earmark_training.corpus.clips import BUILT_IN
from earmark_training.corpus.decoding import store_clips
from earmark_training.corpus.splitting import held_out_groups
from earmark_training.models.classic.vectors import summary_of
from earmark_training.scenes.maker import SceneMaker, Scenes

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
        """Scenes of `train`, of groups `held out` from it, and of `dev`."""
        train, dev = (
            into_pieces(store_clips(read_corpus(self.corpus, split=split), self.work, jobs=1))
            for split in ("train", "dev")
        )
        held = held_out_groups([stored.clip for stored in train], BUILT_IN, seed=0)
        parts = {
            "train": ([stored for stored in train if stored.clip.group not in held], HOURS),
            "held out": ([stored for stored in train if stored.clip.group in held], HOURS / 3),
            "dev": (dev, HOURS),
        }
        return {
            name: SceneMaker(clips, BUILT_IN, (seed,), self.work, jobs=1).make(
                summary_of,
                hours=0.15 if self.tiny else hours,
                task=f"Composing {name}",
                overlaps=False,
            )
            for seed, (name, (clips, hours)) in enumerate(parts.items())
        }

    def publish(self, block: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        publish("talks.md", block, table(header, rows), docs=self.docs)

    def save(self, figure: Figure, name: str) -> None:
        (self.docs / "images").mkdir(exist_ok=True)
        figure.savefig(self.docs / "images" / f"{name}.png", dpi=110, metadata={"Software": None})
