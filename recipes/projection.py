"""Fit the projection that turns the shipped net's embedding into vectors for search by example.

It starts from the axes along which clips differ most from each other and least within themselves.
A copy is trained to bring clips of one kind together, and seconds of one clip. The two are joined,
since the copy alone forgets kinds that it never saw. It reads only the corpus's `train` split and
the unlabelled clips. Needs PyTorch.

The result is part of the vectors' name. Ship a new one with a migration that has the next `index`
analyse every recording again.
"""

import argparse
import csv
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.linalg
import torch
from torch.nn.functional import normalize

from earmark.arrays import Floats
from earmark.audio.file_source import FileSource
from earmark.detection.bundle import load_bundle
from earmark.detection.vectors import WIDTH, fitted_path, pooled
from earmark.options import Options
from earmark_training.jobs.progress import counted
from earmark_training.models.trunk import Trunk

_CLIPS_PER_KIND, _CLIP_S = 40, 6
_EVERYDAY = ("household", "nonspeech", "outdoors")
_UPDATES, _BATCH, _TEMPERATURE, _SAME_CLIP_WEIGHT = 400, 512, 0.1, 0.3


@dataclass(frozen=True)
class Clip:
    path: Path
    kind: str
    group: str


def clips_of(material: Path) -> list[Clip]:
    clips, taken = [], Counter[str]()
    with (material / "corpus" / "clips.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["split"] == "train" and taken[row["kind"]] < _CLIPS_PER_KIND:
                taken[row["kind"]] += 1
                clips.append(Clip(material / "corpus" / row["path"], row["kind"], row["group"]))
    with (material / "unlabelled" / "clips.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["kind"] in _EVERYDAY:
                # A household clip's folder names its sound. Any other is a kind of its own.
                named = row["kind"] == "household"
                kind = row["source"].split("/")[-2] if named else row["path"]
                clips.append(Clip(material / "unlabelled" / row["path"], kind, row["path"]))
    return clips


def embedded(trunk: Trunk, path: Path) -> Floats:
    with path.open("rb") as file:
        return pooled(trunk.embed(FileSource(file, Options(end=_CLIP_S)).blocks()))


def fit(clips: list[Clip], rows: list[Floats]) -> tuple[Floats, Floats]:
    """The centre and the axes."""
    means = np.array([own.mean(axis=0) for own in rows])
    centre, within = means.mean(axis=0), np.cov(np.vstack([x - x.mean(axis=0) for x in rows]).T)
    within += 0.1 * np.trace(within) / len(within) * np.eye(len(within))
    _, axes = scipy.linalg.eigh(np.cov(means.T), within)
    torch.manual_seed(0)
    basis = torch.tensor(axes, dtype=torch.float32)
    seconds = torch.tensor(np.vstack(rows) - centre) @ basis
    mixing = torch.eye(len(axes))[:, -WIDTH:].clone().requires_grad_()
    lengths = torch.tensor([len(own) for own in rows])
    firsts = lengths.cumsum(0) - lengths
    kinds, groups = (
        torch.tensor(np.unique(names, return_inverse=True)[1])
        for names in ([clip.kind for clip in clips], [clip.group for clip in clips])
    )

    def drawn(batch: torch.Tensor) -> torch.Tensor:
        """The mean of two of each clip's seconds."""
        places = firsts[batch, None] + (torch.rand(len(batch), 2) * lengths[batch, None]).long()
        return normalize(normalize(seconds[places] @ mixing, dim=2).mean(dim=1))

    optimiser = torch.optim.AdamW([mixing], 2e-3, weight_decay=0.05)
    for _ in range(_UPDATES):
        batch = torch.randperm(len(clips))[:_BATCH]
        logits = drawn(batch) @ drawn(batch).T / _TEMPERATURE
        apart = groups[batch, None] != groups[batch]
        kin = (kinds[batch, None] == kinds[batch]) & apart
        chances = logits.masked_fill(~apart, -1e4).log_softmax(dim=1)
        by_kind = ((chances * kin).sum(dim=1) / kin.sum(dim=1).clamp(1))[kin.any(dim=1)].mean()
        loss = -by_kind - _SAME_CLIP_WEIGHT * logits.log_softmax(dim=1).diag().mean()
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
    both = [axes[:, -WIDTH:], (basis @ mixing).detach().numpy()]
    joined = np.hstack([own / ((np.vstack(rows) - centre) @ own).std() for own in both])
    _, principal = np.linalg.eigh(np.cov((means @ joined).T))
    return centre, np.asarray(joined @ principal[:, -WIDTH:], np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("material", type=Path, help="the folder with corpus/ and unlabelled/")
    parser.add_argument("--bundle", type=Path, help="default: the shipped one")
    args = parser.parse_args()
    bundle, clips = load_bundle(args.bundle), clips_of(args.material)
    trunk, read = Trunk(bundle), counted(clips, total=len(clips), task="Embedding")
    centre, axes = fit(clips, [embedded(trunk, clip.path) for clip in read])
    path = fitted_path(bundle.background)
    path.parent.mkdir(exist_ok=True)
    np.savez(path, centre=centre, axes=axes)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
