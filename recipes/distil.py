"""Train a net as `earmark train` does, with named sounds and with YAMNet as its teacher.

Needs `ai-edge-litert`.
"""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from earmark.clock import STEP_SAMPLES
from earmark_training.corpus.clips import BUILT_IN
from earmark_training.models.settings import Settings
from earmark_training.models.train import train
from earmark_training.scenes.teacher import TEACHER_HOP_STEPS, Teacher, Vote
from recipes.listen import Yamnet, class_names
from recipes.sounds import SOUNDS, NamedSound
from recipes.teach import read_with_sounds

# Each label's classes, and their shares in the label's odds.
VOTES = {
    "speech": {"Speech": 0.35, "Singing": -0.1},
    "music": {"Music": 0.25, "Vehicle horn, car horn, honking": -0.25},
    "laughter": {"Laughter": 0.4},
}
# The share of all a named sound's classes together.
SOUND_SHARE = 0.3
# With fewer clips, a sound is not learnt.
FEWEST_CLIPS = 6


def teacher_of(model: Path, sounds: Sequence[NamedSound]) -> Teacher:
    names, shares = class_names(model), dict(VOTES)
    for sound in sounds:
        each = 1 - (1 - SOUND_SHARE) ** (1 / len(sound.classes))
        shares[sound.name] = dict.fromkeys(reversed(sound.classes), each)
    votes = {
        label: [Vote(names.index(name), share) for name, share in own.items()]
        for label, own in shares.items()
    }
    return Teacher("YAMNet", Yamnet(model, TEACHER_HOP_STEPS * STEP_SAMPLES), votes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="yamnet.tflite")
    parser.add_argument("corpus", type=Path, help="the corpus that recipes.teach wrote")
    parser.add_argument("output", type=Path)
    parser.add_argument("--start", type=Path, help="a bundle whose net is trained onward")
    parser.add_argument("--hours", type=float, required=True, help="of scenes")
    parser.add_argument("--updates", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    clips = read_with_sounds(args.corpus)
    counts = Counter(label for clip in clips for label in clip.labels)
    sounds = [sound for sound in SOUNDS if counts[sound.name] >= FEWEST_CLIPS]
    learnt = {*BUILT_IN, *(sound.name for sound in sounds)}
    clips = [replace(c, spans=tuple(s for s in c.spans if s.label in learnt)) for c in clips]
    settings = Settings(
        models=("tcn",),
        work_dir=args.output.with_suffix(".work"),
        seed=args.seed,
        jobs=args.jobs,
        tcn_hours=args.hours,
        tcn_updates=args.updates,
        tcn_start=args.start,
        sounds=tuple(sound.name for sound in sounds),
    )
    train(clips, args.output, settings, teacher=teacher_of(args.model, sounds))


if __name__ == "__main__":
    main()
