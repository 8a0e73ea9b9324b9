"""Train a bundle's net onward as `earmark train` does, with YAMNet as its teacher.

Needs `ai-edge-litert`.
"""

import argparse
from pathlib import Path

from earmark_training.corpus import read_corpus
from earmark_training.models.settings import Settings
from earmark_training.models.train import train
from earmark_training.scenes.teacher import Teacher, Vote
from recipes.listen import Yamnet, class_names

# Each label's classes, and their shares in the label's odds. Chosen on the benchmark.
VOTES = {
    "speech": {"Speech": 0.35},
    "music": {"Music": 0.15, "Vehicle horn, car horn, honking": -0.25},
    "laughter": {"Laughter": 0.4},
}
# Many more follow the teacher more closely, but hear more music in the street.
UPDATES = 1500


def teacher_of(model: Path) -> Teacher:
    names = class_names(model)
    votes = {
        label: [Vote(names.index(name), share) for name, share in shares.items()]
        for label, shares in VOTES.items()
    }
    return Teacher("YAMNet", Yamnet(model), votes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="yamnet.tflite")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("start", type=Path, help="the bundle whose net is trained onward")
    parser.add_argument("output", type=Path)
    parser.add_argument("--tcn-hours", type=float, default=24)
    parser.add_argument("--tcn-updates", type=int, default=UPDATES)
    args = parser.parse_args()
    settings = Settings(
        models=("tcn",),
        work_dir=args.output.with_suffix(".work"),
        tcn_hours=args.tcn_hours,
        tcn_updates=args.tcn_updates,
        tcn_start=args.start,
    )
    train(read_corpus(args.corpus), args.output, settings, teacher=teacher_of(args.model))


if __name__ == "__main__":
    main()
