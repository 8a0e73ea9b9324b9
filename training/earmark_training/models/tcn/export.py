"""The trained net as ONNX: normalisation folded into the kernels, convolutions in 8 bits."""

import logging
import tempfile
from collections.abc import Iterable
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from earmark.arrays import Floats
from earmark.clock import STEP_FRAMES
from earmark.features.spectrum import MEL_BANDS
from earmark_training.models.onnx_graph import GraphBuilder
from earmark_training.models.tcn.augmentation import HEARD_STRIDE
from earmark_training.models.tcn.network import (
    INPUT_OFFSET,
    INPUT_SCALE,
    MEMORY_STEPS,
    WIDTH,
    Block,
    DilatedBlock,
    Layer,
    Network,
    Patterns,
    SoundNet,
)

GROUP_BANDS = 4
_CHANNELS_FIRST, _CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


@torch.no_grad()
def export(network: Network) -> onnx.ModelProto:
    """Float32. Outputs `scores` (steps, labels) and `embedding` (steps, 128)."""
    graph = GraphBuilder()
    scaled = graph.op("Add", graph.op("Mul", "features", INPUT_SCALE), INPUT_OFFSET)
    first, *later = network.front
    assert isinstance(first, Patterns)
    image = _first_layer(graph, scaled, first)
    for layer in later:
        assert isinstance(layer, Patterns)
        image = _layer(graph, image, layer, strides=layer.stride, pads=2 * layer.padding)
    image = _layer(graph, image, network.merge)
    for block in network.blocks:
        assert isinstance(block, Block)
        image = graph.op("Add", image, _block(graph, image, block))
    image = _layer(graph, image, network.summary)
    labels = _head(graph, image, network.head)
    return graph.model([STEP_FRAMES, MEL_BANDS], {"scores": labels, "embedding": WIDTH})


@torch.no_grad()
def export_sounds(net: SoundNet) -> onnx.ModelProto:
    """Float32. Its input is the first net's embedding."""
    graph = GraphBuilder()
    rows = graph.op("Reshape", "features", [1, -1, 1, WIDTH])
    image = graph.op("Transpose", rows, perm=_CHANNELS_FIRST)
    image = _layer(graph, image, net.gather, pads=(HEARD_STRIDE - 1, 0, 0, 0))
    back = HEARD_STRIDE * (net.expand.convolution.kernel[0] - 1)
    hidden = _layer(graph, image, net.expand, dilations=(HEARD_STRIDE, 1), pads=(back, 0, 0, 0))
    change = graph.op("Conv", hidden, net.project.kernels().numpy(), net.project.bias.numpy())
    image = _layer(graph, graph.op("Add", image, change), net.summary)
    return graph.model([WIDTH], {"scores": _head(graph, image, net.head)})


def _head(graph: GraphBuilder, image: str, head: torch.nn.Linear) -> int:
    """Adds the outputs `embedding` and `scores`, and gives the number of scores."""
    rows = graph.op("Transpose", image, perm=_CHANNELS_LAST)
    embedding = graph.op("Reshape", rows, [-1, head.in_features], output="embedding")
    margins = graph.op("Gemm", embedding, head.weight.numpy().T, head.bias.numpy())
    graph.op("Sigmoid", margins, output="scores")
    return head.out_features


def _first_layer(graph: GraphBuilder, log_mel: str, layer: Patterns) -> str:
    """The same sums, with a few neighbouring bands as channels.

    ONNX Runtime's fast 8-bit kernel needs four input channels, and the spectrogram has one.
    """
    kernels = layer.convolution.kernels().numpy()[:, 0]
    channels, frames, bands = kernels.shape
    places = GROUP_BANDS // layer.stride[1]
    # Each kernel at each of its places in a group, on a row that spans three groups.
    rows = np.zeros((places, channels, frames, 3 * GROUP_BANDS))
    for place in range(places):
        band = GROUP_BANDS + place * layer.stride[1] - layer.padding[1]
        rows[place, :, :, band : band + bands] = kernels
    groups = graph.op("Reshape", log_mel, [1, -1, MEL_BANDS // GROUP_BANDS, GROUP_BANDS])
    convolved = graph.op(
        "Conv",
        graph.op("Transpose", groups, perm=_CHANNELS_FIRST),
        rows.reshape(-1, frames, 3, GROUP_BANDS).transpose(_CHANNELS_FIRST),
        np.tile(layer.convolution.bias.numpy(), places),
        strides=(layer.stride[0], 1),
        pads=2 * (layer.padding[0], 1),
    )
    grouped = graph.op("Transpose", graph.op("Relu", convolved), perm=_CHANNELS_LAST)
    image = graph.op("Reshape", grouped, [1, -1, MEL_BANDS // layer.stride[1], channels])
    return graph.op("Transpose", image, perm=_CHANNELS_FIRST)


def _block(graph: GraphBuilder, image: str, block: Block) -> str:
    if isinstance(block, DilatedBlock):
        reach = block.dilation
        hidden = _layer(graph, image, block.expand, dilations=(reach, 1), pads=2 * (reach, 0))
    else:
        means = (_running_mean(graph, image, span) for span in MEMORY_STEPS)
        hidden = _layer(graph, graph.op("Concat", image, *means, axis=1), block.expand)
    return graph.op("Conv", hidden, block.project.kernels().numpy(), block.project.bias.numpy())


def _running_mean(graph: GraphBuilder, image: str, span: int) -> str:
    """A convolution, whose integer sums do not depend on where a block of audio starts."""
    kernels = np.full((WIDTH, 1, span, 1), 1 / span)
    return graph.op("Conv", image, kernels, group=WIDTH, pads=(span - 1, 0, 0, 0))


def _layer(graph: GraphBuilder, image: str, layer: Layer, **attributes: Any) -> str:
    kernels, biases, norm = layer.convolution.kernels(), layer.convolution.bias.data, layer.norm
    if isinstance(norm, torch.nn.BatchNorm2d):
        assert norm.running_mean is not None
        assert norm.running_var is not None
        scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
        kernels = kernels * scale[:, None, None, None]
        biases = norm.bias + (biases - norm.running_mean) * scale
    return graph.op("Relu", graph.op("Conv", image, kernels.numpy(), biases.numpy(), **attributes))


class _Examples:
    def __init__(self, scenes: Iterable[Floats]) -> None:
        self._inputs = ({"features": scene} for scene in scenes)

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._inputs, None)


def quantised(model: onnx.ModelProto, examples: Iterable[Floats]) -> onnx.ModelProto:
    """The trunk in 8-bit integers, with ranges measured on the examples. The head stays float."""
    kinds = ("Conv", "Relu", "Add", "Concat")
    # What comes before the first convolution only scales the input.
    nodes = dropwhile(lambda node: node.op_type != "Conv", model.graph.node)
    trunk = [node.name for node in nodes if node.op_type in kinds]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        onnx.save(model, path)
        # It advises folding and shape inference, which this graph does not need.
        logging.disable(logging.WARNING)
        try:
            quantize_static(
                path,
                path,
                _Examples(examples),
                QuantFormat.QOperator,
                nodes_to_quantize=trunk,
                per_channel=True,
                # Seven-bit weights: with eight, sums saturate on x86 processors without VNNI.
                reduce_range=True,
                activation_type=QuantType.QUInt8,
                extra_options={"CalibMovingAverage": True},
            )
        finally:
            logging.disable(logging.NOTSET)
        return onnx.load(path)
