"""What the net learns: the labels, and on the side the kinds of sound and a teacher's classes."""

import numpy as np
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
_TEACHER_LOSS_WEIGHT = 0.08
# Softened scores also say which of the unlikely classes a sound is most like.
_TEMPERATURE = 2
_SAMPLED_SCENES = 500


class Lessons(nn.Module):
    """The net, with the heads that only its training needs. Calling it gives a batch's loss."""

    def __init__(self, network: Network, scenes: Scenes) -> None:
        super().__init__()
        self.network = network
        self.kind_head = nn.Linear(WIDTH, int(scenes.kinds.max()) + 2)
        self.teacher_head = None
        if scenes.heard is not None:
            # Most classes are rare. Starting from even odds would swamp the other losses.
            usual = scenes.heard[:_SAMPLED_SCENES].mean(axis=(0, 1), dtype=np.float32)
            self.teacher_head = nn.Linear(WIDTH, len(usual))
            self.teacher_head.bias.data = torch.from_numpy(usual)

    def forward(self, log_mel: Tensor, truth: Tensor, kinds: Tensor, heard: Tensor) -> Tensor:
        # bfloat16 doubles the speed where the CPU has it, and is far slower where it has not.
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            embedding = self.network.embed(log_mel)
        embedding = functional.dropout(embedding.float(), _DROPOUT)
        targets = truth.float().clamp(_LABEL_SMOOTHING, 1 - _LABEL_SMOOTHING)
        loss = functional.binary_cross_entropy_with_logits(
            self.network.head(embedding), targets, weight=(truth != UNSURE).float()
        )
        loss = loss + _KIND_LOSS_WEIGHT * functional.cross_entropy(
            self.kind_head(embedding[:, ::2]).flatten(0, 1), kinds[:, ::2].flatten().long() + 1
        )
        if self.teacher_head:
            guessed = self.teacher_head(embedding[:, ::HEARD_STRIDE])
            per_class = functional.binary_cross_entropy_with_logits(
                guessed / _TEMPERATURE, torch.sigmoid(heard / _TEMPERATURE)
            )
            loss = loss + _TEACHER_LOSS_WEIGHT * heard.shape[2] * per_class
        return loss

    @torch.no_grad()
    def count(self, vote: Vote, column: int) -> None:
        """Blend the vote into a label's odds. Both heads are linear, so the net stays as fast."""
        assert self.teacher_head
        head = self.network.head
        head.weight[column].lerp_(self.teacher_head.weight[vote.column], vote.share)
        head.bias[column].lerp_(self.teacher_head.bias[vote.column], vote.share)
