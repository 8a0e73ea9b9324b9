"""The net: 2-D convolutions read local patterns, dilated ones join them over seconds.

Every kernel is stored as a matrix, (out, time * frequency * in), which is what Muon optimises.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from earmark.features.level import RANGE_DB
from earmark.features.spectrum import MEL_BANDS

WIDTH = 128
# The input, -80 to 0 dB, becomes -2 to 2.
INPUT_SCALE, INPUT_OFFSET = 4 / RANGE_DB, 2.0
# Channels, then kernel and stride as (time, frequency). The time strides multiply to one step.
_FRONT = (
    (16, (4, 5), (2, 2)),
    (32, (3, 3), (1, 2)),
    (48, (3, 3), (3, 1)),
    (48, (3, 3), (1, 2)),
    (64, (3, 3), (1, 2)),
)
# Dilation, and how many of the three taps lie ahead. The widest looks only back.
_BLOCKS = ((1, 1), (2, 1), (4, 1), (8, 1), (16, 0))
_FRONT_REACH = 3

STEPS_AHEAD = _FRONT_REACH + sum(dilation * ahead for dilation, ahead in _BLOCKS)
STEPS_BACK = _FRONT_REACH + sum(dilation * (2 - ahead) for dilation, ahead in _BLOCKS)


class Layer(nn.Module):
    """A convolution, batch normalisation and ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: tuple[int, int]) -> None:
        super().__init__()
        self.kernel = kernel
        fan_in = inputs * kernel[0] * kernel[1]
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(outputs)

    def kernels(self) -> Tensor:
        """(out, in, time, frequency)."""
        return self.weight.view(len(self.weight), *self.kernel, -1).permute(0, 3, 1, 2)

    def multiply(self, taps: Tensor) -> Tensor:
        """The layer as a product with (batch, steps, taps). It trains twice as fast this way."""
        mixed = functional.linear(taps, self.weight).unsqueeze(2).permute(0, 3, 1, 2)
        return functional.relu(self.norm(mixed), inplace=True).squeeze(3).transpose(1, 2)


class Patterns(Layer):
    def __init__(
        self, inputs: int, outputs: int, kernel: tuple[int, int], stride: tuple[int, int]
    ) -> None:
        super().__init__(inputs, outputs, kernel)
        self.stride = stride
        self.padding = ((kernel[0] - stride[0]) // 2, kernel[1] // 2)

    def forward(self, image: Tensor) -> Tensor:
        convolved = functional.conv2d(image, self.kernels(), None, self.stride, self.padding)
        return functional.relu(self.norm(convolved), inplace=True)


class Block(Layer):
    def __init__(self, dilation: int, ahead: int) -> None:
        super().__init__(WIDTH, WIDTH, (3, 1))
        self.dilation = dilation
        self.padding = (dilation * (2 - ahead), dilation * ahead)

    def forward(self, steps: Tensor) -> Tensor:
        padded = functional.pad(steps, (0, 0, *self.padding))
        taps = [padded[:, tap * self.dilation :][:, : steps.shape[1]] for tap in range(3)]
        return steps + self.multiply(torch.cat(taps, dim=2))


class Network(nn.Module):
    def __init__(self, labels: int) -> None:
        super().__init__()
        self.front = nn.Sequential()
        channels, bands = 1, MEL_BANDS
        for outputs, kernel, stride in _FRONT:
            self.front.append(Patterns(channels, outputs, kernel, stride))
            channels, bands = outputs, bands // stride[1]
        self.merge = Layer(channels, WIDTH, (1, bands))
        self.blocks = nn.Sequential(*(Block(*block) for block in _BLOCKS))
        self.head = nn.Linear(WIDTH, labels)

    def embed(self, log_mel: Tensor) -> Tensor:
        """(batch, steps, 6, 64) in dB under the peak -> (batch, steps, 128)."""
        image = (
            (log_mel * INPUT_SCALE + INPUT_OFFSET).flatten(1, 2).unsqueeze(3).permute(0, 3, 1, 2)
        )
        patterns = self.front(image).permute(0, 2, 3, 1).flatten(2)
        embedding: Tensor = self.blocks(self.merge.multiply(patterns))
        return embedding
