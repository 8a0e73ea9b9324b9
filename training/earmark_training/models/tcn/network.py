"""The net: 2-D convolutions read local patterns, dilated ones join them over seconds.

Every kernel is stored as a matrix, (out, time * frequency * in), which is what Muon optimises.
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.nn import functional

from earmark.features.level import RANGE_DB
from earmark.features.spectrum import MEL_BANDS
from earmark_training.models.tcn.augmentation import HEARD_STRIDE

WIDTH, _HIDDEN = 128, 192
# The input, -80 to 0 dB, becomes -2 to 2.
INPUT_SCALE, INPUT_OFFSET = 4 / RANGE_DB, 2.0
# Channels, then kernel and stride as (time, frequency). The time strides multiply to one step.
_FRONT = (
    (24, (5, 5), (3, 2)),
    (48, (4, 3), (2, 2)),
    (48, (3, 3), (1, 2)),
    (64, (3, 3), (1, 2)),
)
_FRONT_REACH = 3
# With 8 in place of 7, a live event could come later than 3 s.
_DILATIONS = (1, 2, 4, 7)
# Running means over this many steps. They let a music bed, heard in pauses, count between them.
MEMORY_STEPS = (16, 48)

STEPS_AHEAD = _FRONT_REACH + sum(_DILATIONS)
STEPS_BACK = STEPS_AHEAD + max(MEMORY_STEPS) - 1

_SOUND_WIDTH, _SOUND_SUMMARY, _SOUND_TAPS = 256, 384, 3
SOUND_STEPS_BACK = _SOUND_TAPS * HEARD_STRIDE - 1


class Convolution(nn.Module):
    """A convolution with a bias."""

    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int] = (1, 1)) -> None:
        super().__init__()
        self.kernel = kernel
        fan_in = inputs * kernel[0] * kernel[1]
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) / fan_in**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def kernels(self) -> Tensor:
        """(out, in, time, frequency)."""
        return self.weight.view(len(self.weight), *self.kernel, -1).permute(0, 3, 1, 2)

    def forward(self, taps: Tensor) -> Tensor:
        """As a product with (batch, steps, taps). It trains twice as fast this way."""
        return functional.linear(taps, self.weight, self.bias)


class Layer(nn.Module):
    """A convolution, batch normalisation and ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int] = (1, 1)) -> None:
        super().__init__()
        self.convolution = Convolution(inputs, outputs, kernel)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, taps: Tensor) -> Tensor:
        mixed = self.convolution(taps).unsqueeze(2).permute(0, 3, 1, 2)
        return functional.relu(self.norm(mixed), inplace=True).squeeze(3).transpose(1, 2)


class Patterns(Layer):
    def __init__(
        self, inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int]
    ) -> None:
        super().__init__(inputs, outputs, kernel)
        self.stride = stride
        self.padding = ((kernel[0] - stride[0]) // 2, kernel[1] // 2)
        if inputs == 1:
            # The input is scaled already, and normalising the largest image is slow.
            self.norm = nn.Identity()

    def forward(self, image: Tensor) -> Tensor:
        kernels, bias = self.convolution.kernels(), self.convolution.bias
        convolved = functional.conv2d(image, kernels, bias, self.stride, self.padding)
        return functional.relu(self.norm(convolved), inplace=True)


class Block(nn.Module, ABC):
    """Adds to each step what a two-layer perceptron makes of three views of it."""

    def __init__(self, inputs: int, kernel: tuple[int, int]) -> None:
        super().__init__()
        self.expand = Layer(inputs, _HIDDEN, kernel)
        self.project = Convolution(_HIDDEN, WIDTH)
        self.project.weight.data *= 0.5

    @abstractmethod
    def views(self, steps: Tensor) -> list[Tensor]: ...

    def forward(self, steps: Tensor) -> Tensor:
        change: Tensor = self.project(self.expand(torch.cat(self.views(steps), dim=2)))
        return steps + change


class DilatedBlock(Block):
    def __init__(self, dilation: int) -> None:
        super().__init__(WIDTH, (3, 1))
        self.dilation = dilation

    def views(self, steps: Tensor) -> list[Tensor]:
        padded = functional.pad(steps, (0, 0, self.dilation, self.dilation))
        return [padded[:, tap * self.dilation :][:, : steps.shape[1]] for tap in range(3)]


class Memory(Block):
    def __init__(self) -> None:
        super().__init__(WIDTH * (1 + len(MEMORY_STEPS)), (1, 1))

    def views(self, steps: Tensor) -> list[Tensor]:
        past = torch.ones(steps.shape[1], steps.shape[1]).tril()
        return [steps, *(past.triu(1 - span) / span @ steps for span in MEMORY_STEPS)]


class SoundNet(nn.Module):
    """A second, wider net that names sounds from the embedding. It never looks ahead."""

    def __init__(self, sounds: int) -> None:
        super().__init__()
        self.gather = Layer(WIDTH, _SOUND_WIDTH, (HEARD_STRIDE, 1))
        self.expand = Layer(_SOUND_WIDTH, _SOUND_WIDTH, (_SOUND_TAPS, 1))
        self.project = Convolution(_SOUND_WIDTH, _SOUND_WIDTH)
        self.summary = Layer(_SOUND_WIDTH, _SOUND_SUMMARY)
        self.head = nn.Linear(_SOUND_SUMMARY, sounds)

    def embed(self, embedding: Tensor) -> Tensor:
        """Training needs only the steps that a teacher scored. The exported graph gives all."""
        rows = -(-embedding.shape[1] // HEARD_STRIDE)
        padded = functional.pad(embedding, (0, 0, HEARD_STRIDE - 1, 0))[:, : rows * HEARD_STRIDE]
        inner = self.gather(padded.reshape(len(padded), rows, -1))
        past = functional.pad(inner, (0, 0, _SOUND_TAPS - 1, 0))
        views = torch.cat([past[:, tap : tap + rows] for tap in range(_SOUND_TAPS)], dim=2)
        summary: Tensor = self.summary(inner + self.project(self.expand(views)))
        return summary


class Network(nn.Module):
    def __init__(self, labels: int, sounds: int = 0) -> None:
        super().__init__()
        self.front = nn.Sequential()
        channels, bands = 1, MEL_BANDS
        for outputs, kernel, stride in _FRONT:
            self.front.append(Patterns(channels, outputs, kernel, stride))
            channels, bands = outputs, bands // stride[1]
        self.merge = Layer(channels, WIDTH, (1, bands))
        self.blocks = nn.Sequential(*map(DilatedBlock, _DILATIONS), Memory())
        self.summary = Layer(WIDTH, WIDTH)
        self.head = nn.Linear(WIDTH, labels)
        self.sounds = SoundNet(sounds) if sounds else None

    def embed(self, log_mel: Tensor) -> Tensor:
        """(batch, steps, 6, 64) in dB under the peak -> (batch, steps, 128), none negative."""
        image = (
            (log_mel * INPUT_SCALE + INPUT_OFFSET).flatten(1, 2).unsqueeze(3).permute(0, 3, 1, 2)
        )
        patterns = self.front(image).permute(0, 2, 3, 1).flatten(2)
        embedding: Tensor = self.summary(self.blocks(self.merge(patterns)))
        return embedding
