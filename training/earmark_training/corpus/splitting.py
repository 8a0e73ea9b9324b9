"""Sets clips aside for calibration and for choosing thresholds."""

import random
from collections.abc import Collection, Sequence

from earmark_training.corpus import Clip
from earmark_training.errors import CorpusError

_SHARE = 0.08


def held_out_groups(
    clips: Sequence[Clip], labels: Sequence[str], *, seed: int, datasets: Collection[str] = ()
) -> set[str]:
    """Groups that hold about 8% of each label's clips, or else all those of the named datasets.

    A label that the named datasets lack still gets its share of groups.
    """
    if unknown := set(datasets) - {clip.dataset for clip in clips}:
        raise CorpusError(f"No clip has the dataset {min(unknown)!r}. Check the dataset column.")
    held = {clip.group for clip in clips if clip.dataset in datasets}
    for label in (*labels, None):
        groups = [
            c.group for c in clips if (label in c.labels if label else c.labels.isdisjoint(labels))
        ]
        if not (datasets and held.intersection(groups)):
            _add_share(held, groups, random.Random(f"{seed}{label}"))
        if label and not (held.intersection(groups) and set(groups) - held):
            raise CorpusError(
                f"{label!r} has clips from {len(set(groups))} group(s), too few to train on some "
                "and calibrate on others. Add clips from other recordings."
            )
    return held


def _add_share(held: set[str], groups: list[str], rng: random.Random) -> None:
    wanted = _SHARE * len(groups)
    candidates = sorted(set(groups))
    rng.shuffle(candidates)
    # Large groups go last: one of them alone would use up the share.
    candidates.sort(key=lambda group: groups.count(group) > wanted / 3)
    count = sum(group in held for group in groups)
    for group in candidates:
        if count >= wanted:
            return
        if group not in held:
            held.add(group)
            count += groups.count(group)
