"""A corpus made ready for training: decoded, split by group, and able to compose scenes."""

from collections.abc import Sequence
from dataclasses import dataclass

from earmark.clock import SAMPLE_RATE
from earmark_training.corpus import Clip
from earmark_training.corpus.chunking import check_examples, into_pieces
from earmark_training.corpus.decoding import store_clips
from earmark_training.corpus.splitting import held_out_groups
from earmark_training.jobs.progress import say
from earmark_training.models.settings import Settings
from earmark_training.scenes.maker import Describe, SceneMaker, Scenes
from earmark_training.scenes.teacher import Listen

_MOST_HELD_OUT_HOURS = 2.0


@dataclass(frozen=True)
class Dataset:
    training: SceneMaker
    held_out: SceneMaker
    corpus_hours: float

    def scenes(
        self, describe: Describe, *, hours: float, overlaps: bool, listen: Listen | None = None
    ) -> tuple[Scenes, Scenes]:
        """Scenes to fit on, and scenes of other groups to calibrate on."""
        held_out_hours = min(hours / 3, _MOST_HELD_OUT_HOURS)
        return (
            self.training.make(
                describe, hours=hours, task="Composing scenes", overlaps=overlaps, listen=listen
            ),
            self.held_out.make(
                describe, hours=held_out_hours, task="Composing held-out scenes", overlaps=overlaps
            ),
        )


def prepare(clips: Sequence[Clip], labels: tuple[str, ...], settings: Settings) -> Dataset:
    check_examples(clips, labels)
    settings.work_dir.mkdir(parents=True, exist_ok=True)
    stored = into_pieces(store_clips(clips, settings.work_dir, jobs=settings.jobs))
    held = held_out_groups(
        [s.clip for s in stored], labels, seed=settings.seed, datasets=settings.held_out_datasets
    )
    training, held_out = (
        SceneMaker(
            [s for s in stored if (s.clip.group in held) == is_held],
            labels,
            (settings.seed, int(is_held)),
            settings.work_dir,
            settings.jobs,
            settings.sounds,
        )
        for is_held in (False, True)
    )
    hours = sum(s.length for s in stored) / SAMPLE_RATE / 3600
    say(
        f"{len(stored)} clips, {60 * hours:.1f} minutes, labelled {', '.join(labels)}. "
        f"{len(held_out.clips)} are held out for calibration."
    )
    return Dataset(training, held_out, hours)
