"""What the net learns: the labels, and on the side the kinds of sound and a teacher's classes."""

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
_LABEL_SMOOTHING = 0.01
# Naming the loudest clip's kind teaches coughs from sneezes, and keeps the embedding general.
_KIND_LOSS_WEIGHT = 0.04
# For each of the teacher's classes, and for the squared error in the log-odds of those that vote
# for a label.
_CLASS_LOSS_WEIGHT, _VOTE_LOSS_WEIGHT = 0.4, 0.1
# Softened scores also say which of the unlikely classes a sound is most like.
_TEMPERATURE = 2
_RIDGE = 0.02

Votes = Sequence[tuple[int, Vote]]  # each with its label's column


def columns_in_favour(votes: Votes) -> list[int]:
    """The teacher's classes that vote for a label. Nothing else about the votes shapes training."""
    return [vote.column for _, vote in votes if vote.share > 0]


class TeacherHead(nn.Linear):
    """Guesses a teacher's log-odds from the embedding."""

    @torch.no_grad()
    def __init__(self, embedding: Tensor, heard: Tensor, votes: Votes) -> None:
        """It starts as a ridge regression, since a random start would upset a trained net."""
        super().__init__(WIDTH, heard.shape[2])
        self.votes = votes
        inputs, wanted = embedding[:, ::HEARD_STRIDE].flatten(0, 1), heard.flatten(0, 1)
        centred = inputs - inputs.mean(dim=0)
        ridge = _RIDGE * len(centred) * centred.var() * torch.eye(WIDTH)
        self.weight.copy_(torch.linalg.solve(centred.T @ centred + ridge, centred.T @ wanted).T)
        self.bias.copy_(wanted.mean(dim=0) - self.weight @ inputs.mean(dim=0))

    def loss(self, embedding: Tensor, heard: Tensor) -> Tensor:
        guessed = self(embedding[:, ::HEARD_STRIDE])
        loss = functional.binary_cross_entropy_with_logits(
            guessed / _TEMPERATURE, torch.sigmoid(heard / _TEMPERATURE)
        )
        loss = _CLASS_LOSS_WEIGHT * self.out_features * loss
        if voting := columns_in_favour(self.votes):
            loss += _VOTE_LOSS_WEIGHT * (guessed - heard)[..., voting].square().mean()
        return loss

    @torch.no_grad()
    def vote_in(self, head: nn.Linear) -> None:
        """Blend the votes into the labels' odds. Both heads are linear, so the net is as fast."""
        for column, vote in self.votes:
            head.weight[column].lerp_(self.weight[vote.column], vote.share)
            head.bias[column].lerp_(self.bias[vote.column], vote.share)


class Lessons(nn.Module):
    """The net, with the heads that only its training needs. Calling it gives a batch's loss."""

    def __init__(self, network: Network, scenes: Scenes, teacher: TeacherHead | None) -> None:
        super().__init__()
        self.network = network
        self.kind_head = nn.Linear(WIDTH, int(scenes.kinds.max()) + 2)
        self.teacher = teacher

    def forward(self, log_mel: Tensor, truth: Tensor, kinds: Tensor, heard: Tensor) -> Tensor:
        # bfloat16 doubles the speed where the CPU has it, and is far slower where it has not.
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            embedding = self.network.embed(log_mel)
        # A teacher's many classes already keep the net from learning its clips by heart.
        embedding = functional.dropout(embedding.float(), 0 if self.teacher else _DROPOUT)
        targets = truth.float().clamp(_LABEL_SMOOTHING, 1 - _LABEL_SMOOTHING)
        loss = functional.binary_cross_entropy_with_logits(
            self.network.head(embedding), targets, weight=(truth != UNSURE).float()
        )
        loss = loss + _KIND_LOSS_WEIGHT * functional.cross_entropy(
            self.kind_head(embedding[:, ::2]).flatten(0, 1), kinds[:, ::2].flatten().long() + 1
        )
        return loss + self.teacher.loss(embedding, heard) if self.teacher else loss
