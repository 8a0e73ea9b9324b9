"""A net read back from a bundle's 8-bit graph, so that training can go on from it."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import onnx
import torch
from onnx.numpy_helper import to_array
from torch import Tensor, nn

from earmark.arrays import Floats
from earmark_training.errors import CorpusError
from earmark_training.models.tcn.export import GROUP_BANDS
from earmark_training.models.tcn.network import Convolution, Layer, Network, SoundNet

# Under batch normalisation a kernel's scale only sets how fast it learns. Training ends near this.
_KERNEL_RMS = 0.08


@torch.no_grad()
def restored(graph: bytes, labels: int, log_mel: Tensor) -> Network:
    """Scores as the graph does. `log_mel` is a batch on which to measure its normalisation."""
    network = Network(labels).eval()
    _load(network, graph, log_mel)
    return network


@torch.no_grad()
def restored_sounds(graph: bytes, sounds: int, embedding: Tensor) -> SoundNet:
    """With a new head, since the earlier net may have named other sounds."""
    net = SoundNet(sounds).eval()
    _load(net, graph, embedding)
    return net


def _load(net: Network | SoundNet, graph: bytes, batch: Tensor) -> None:
    model = onnx.load_from_string(graph)
    arrays = {tensor.name: to_array(tensor) for tensor in model.graph.initializer}
    convolutions = [module for module in net.modules() if isinstance(module, Convolution)]
    stored = list(_convolutions(model, arrays))
    heads = [node.input[1:] for node in model.graph.node if node.op_type == "Gemm"]
    if len(stored) != len(convolutions) or len(heads) != 1:
        raise CorpusError(
            "The net to start from is not a plain `tcn`. Give a bundle that was not extended."
        )
    if isinstance(net, Network):
        stored[0] = _ungrouped(*stored[0], net)
        net.head.weight.copy_(torch.tensor(arrays[heads[0][0]].T))
        net.head.bias.copy_(torch.tensor(arrays[heads[0][1]]))
    for convolution, (kernels, biases) in zip(convolutions, stored, strict=True):
        convolution.kernels().copy_(torch.tensor(kernels))
        convolution.bias.copy_(torch.tensor(biases))
    hooks = [
        layer.norm.register_forward_hook(partial(_unfold, layer.convolution))
        for layer in net.modules()
        if isinstance(layer, Layer) and isinstance(layer.norm, nn.BatchNorm2d)
    ]
    net.embed(batch)
    for hook in hooks:
        hook.remove()


def _convolutions(
    model: onnx.ModelProto, arrays: dict[str, Floats]
) -> Iterator[tuple[Floats, Floats]]:
    """Kernels and biases in floating point. The running means have no bias, and learn nothing."""
    for node in model.graph.node:
        if node.op_type == "QLinearConv" and len(node.input) == 9:
            input_scale, kernels, scales, biases = (arrays[node.input[i]] for i in (1, 3, 4, 8))
            yield kernels * scales[:, None, None, None], biases * scales * input_scale


def _ungrouped(kernels: Floats, biases: Floats, network: Network) -> tuple[Floats, Floats]:
    """The first layer's kernels, which the export lays out over groups of bands."""
    first = next(module for module in network.modules() if isinstance(module, Convolution))
    channels, _, frames, bands = first.kernels().shape
    rows = np.moveaxis(kernels[:channels], 1, 3).reshape(channels, 1, frames, -1)
    return rows[..., GROUP_BANDS - bands // 2 :][..., :bands], biases[:channels]


def _unfold(
    convolution: Convolution, norm: nn.BatchNorm2d, inputs: tuple[Tensor], _: Tensor
) -> Tensor:
    """Move the mean and the spread of a convolution's output into the normalisation after it."""
    assert norm.running_mean is not None
    assert norm.running_var is not None
    variance, mean = torch.var_mean(inputs[0], dim=(0, 2, 3))
    scale = _KERNEL_RMS / convolution.weight.square().mean(dim=1).sqrt().clamp(min=1e-8)
    convolution.weight.mul_(scale[:, None])
    convolution.bias.mul_(scale)
    norm.running_mean.copy_(mean * scale)
    norm.running_var.copy_(variance * scale**2)
    norm.weight.copy_(torch.sqrt(norm.running_var + norm.eps) / scale)
    norm.bias.copy_(mean)
    return inputs[0]
