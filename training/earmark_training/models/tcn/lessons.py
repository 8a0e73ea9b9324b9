"""What the net learns: labels and named sounds, and on the side kinds and a teacher's classes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from earmark_training.models.tcn.augmentation import HEARD_STRIDE
from earmark_training.models.tcn.network import WIDTH, Network
from earmark_training.scenes.maker import Scenes
from earmark_training.scenes.mixer import UNSURE
from earmark_training.scenes.teacher import Vote

_DROPOUT = 0.1
_LABEL_SMOOTHING, _SOUND_SMOOTHING = 0.01, 0.0002
# Naming the loudest clip's kind teaches coughs from sneezes, and keeps the embedding general.
_KIND_LOSS_WEIGHT = 0.03
# For each of the teacher's classes, and for the squared error in the log-odds of those that vote
# for a label.
_CLASS_LOSS_WEIGHT, _VOTE_LOSS_WEIGHT = 0.04, 0.02
# For each named sound, and for each of the teacher's classes in the net that names them.
_SOUND_LOSS_WEIGHT, _SOUND_CLASS_LOSS_WEIGHT = 0.15, 0.16
# The log-odds of a named sound before anything is learnt.
_RARE = -5.0
# Softened scores also say which of the unlikely classes a sound is most like.
_TEMPERATURE = 2
_RIDGE = 0.02

Votes = Sequence[tuple[int, Vote]]  # each with its label's column


def columns_in_favour(votes: Votes) -> list[int]:
    """The teacher's classes that vote for a label. Nothing else about the votes shapes training."""
    return [vote.column for _, vote in votes if vote.share > 0]


class TeacherHead(nn.Linear):
    """Guesses a teacher's log-odds from a net's last layer, at the steps that it scored."""

    @torch.no_grad()
    def __init__(self, summary: Tensor, heard: Tensor) -> None:
        """It starts as a ridge regression, since a random start would upset a trained net."""
        super().__init__(summary.shape[2], heard.shape[2])
        inputs, wanted = summary.flatten(0, 1), heard.flatten(0, 1)
        centred = inputs - inputs.mean(dim=0)
        ridge = _RIDGE * len(centred) * centred.var() * torch.eye(self.in_features)
        self.weight.copy_(torch.linalg.solve(centred.T @ centred + ridge, centred.T @ wanted).T)
        self.bias.copy_(wanted.mean(dim=0) - self.weight @ inputs.mean(dim=0))

    @torch.no_grad()
    def vote_in(self, head: nn.Linear, votes: Votes) -> None:
        """Blend the votes into the labels' odds. Both heads are linear, so the net is as fast."""
        for column, vote in votes:
            head.weight[column].lerp_(self.weight[vote.column], vote.share)
            head.bias[column].lerp_(self.bias[vote.column], vote.share)


class Lessons(nn.Module):
    """The net, with the heads that only its training needs. Calling it gives a batch's loss."""

    @torch.no_grad()
    def __init__(
        self, network: Network, scenes: Scenes, votes: Votes, sample: Sequence[Tensor]
    ) -> None:
        """`sample` is a large batch, from which the heads take their first weights."""
        super().__init__()
        self.network = network
        self.kind_head = nn.Linear(WIDTH, int(scenes.kinds.max()) + 2)
        self.teacher: TeacherHead | None = None
        self.sound_teacher: TeacherHead | None = None
        self._label_votes = [vote for vote in votes if vote[0] < scenes.labels]
        self._sound_votes = [(c - scenes.labels, vote) for c, vote in votes if c >= scenes.labels]
        if network.sounds:
            network.sounds.head.bias.fill_(_RARE)
        if scenes.heard is not None:
            log_mel, *_, heard = sample
            embedding = network.embed(log_mel)
            self.teacher = TeacherHead(embedding[:, ::HEARD_STRIDE], heard)
            if network.sounds:
                self.sound_teacher = TeacherHead(network.sounds.embed(embedding), heard)

    def forward(self, log_mel: Tensor, truth: Tensor, kinds: Tensor, heard: Tensor) -> Tensor:
        # bfloat16 doubles the speed where the CPU has it, and is far slower where it has not.
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            embedding = self.network.embed(log_mel)
        # A teacher's many classes already keep the net from learning its clips by heart.
        embedding = functional.dropout(embedding.float(), 0 if self.teacher else _DROPOUT)
        labels, sounds = self.network.head.out_features, self.network.sounds
        rows = embedding[:, ::HEARD_STRIDE]
        loss = _truth_loss(self.network.head(embedding), truth[..., :labels], _LABEL_SMOOTHING)
        loss = loss + _KIND_LOSS_WEIGHT * functional.cross_entropy(
            self.kind_head(rows).flatten(0, 1), kinds[:, ::HEARD_STRIDE].flatten().long() + 1
        )
        softened = torch.sigmoid(heard / _TEMPERATURE)
        if self.teacher:
            guessed = self.teacher(rows)
            loss = loss + _CLASS_LOSS_WEIGHT * _teacher_loss(guessed, softened)
            if voting := columns_in_favour(self._label_votes):
                errors = guessed[..., voting] - heard[..., voting]
                loss = loss + _VOTE_LOSS_WEIGHT * errors.square().mean()
        if sounds:
            summary = sounds.embed(embedding)
            margins = sounds.head(functional.dropout(summary, _DROPOUT))
            named = _truth_loss(margins, truth[:, ::HEARD_STRIDE, labels:], _SOUND_SMOOTHING)
            loss = loss + _SOUND_LOSS_WEIGHT * sounds.head.out_features * named
            if self.sound_teacher:
                guessed = self.sound_teacher(summary)
                loss = loss + _SOUND_CLASS_LOSS_WEIGHT * _teacher_loss(guessed, softened)
        return loss

    def count_votes(self) -> None:
        if self.teacher:
            self.teacher.vote_in(self.network.head, self._label_votes)
        if self.sound_teacher and self.network.sounds:
            self.sound_teacher.vote_in(self.network.sounds.head, self._sound_votes)


def _truth_loss(margins: Tensor, truth: Tensor, smoothing: float) -> Tensor:
    targets = truth.float().clamp(smoothing, 1 - smoothing)
    return functional.binary_cross_entropy_with_logits(
        margins, targets, weight=(truth != UNSURE).float()
    )


def _teacher_loss(guessed: Tensor, softened: Tensor) -> Tensor:
    """Summed over the classes."""
    mean = functional.binary_cross_entropy_with_logits(guessed / _TEMPERATURE, softened)
    return guessed.shape[2] * mean
