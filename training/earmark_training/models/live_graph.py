"""A net's graph, rewritten to carry its context from one run to the next, for many streams at once.

The ordinary graph must be given seconds of context again with every few steps of live audio. Here
each convolution keeps its last input rows in `state`, and gives its output late by as much as it
looked ahead. Where paths meet, the earlier one is delayed to match. The sums are the same.
`earmark.detection.live_graph` describes the inputs and outputs.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from earmark.clock import STEP_FRAMES
from earmark.detection.bundle import ModelEntry
from earmark.features.spectrum import MEL_BANDS

_TIME_AXIS = 2
_TO_THE_END = 2**31


def live_graph(graph: bytes, entry: ModelEntry) -> bytes | None:
    """None for a model that has no context to carry."""
    if entry.features != "log_mel" or not entry.steps_back:
        return None
    model = onnx.load_from_string(graph)
    rewriter = _Rewriter(model, history=entry.steps_back + entry.steps_ahead)
    outputs = ["scores", "embedding"] if entry.sounds else ["scores"]
    for node in _needed_for(outputs, model):
        rewriter.add(node)
    if any(rewriter.lags[name] != entry.steps_ahead for name in outputs):
        return None
    live = helper.make_model(
        rewriter.graph(outputs), opset_imports=model.opset_import, ir_version=model.ir_version
    )
    serialised: bytes = live.SerializeToString()
    return serialised


class _Rewriter:
    def __init__(self, model: onnx.ModelProto, *, history: int) -> None:
        # How many rows later than in the ordinary graph each tensor comes.
        self.lags = {"features": 0}
        self._history = history
        self._samples = _one_step_of_every_tensor(model)
        self._constants = {constant.name: constant for constant in model.graph.initializer}
        self._nodes: list[onnx.NodeProto] = []
        self._kept: list[str] = []
        self._state_size = 0
        self._state_type = np.dtype(np.float32)

    def add(self, original: onnx.NodeProto) -> None:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        varying = [name for name in node.input if name in self.lags]
        lag = max((self.lags[name] for name in varying), default=0)
        if node.op_type in ("Conv", "QLinearConv"):
            lag = self._carry_context(node)
        elif node.op_type == "Reshape":
            self._keep_streams_apart(node)
        else:
            node.input[:] = [self._delayed(x, lag) if x in varying else x for x in node.input]
        self._nodes.append(node)
        if varying:
            self.lags |= dict.fromkeys(node.output, lag)

    def graph(self, outputs: Sequence[str]) -> onnx.GraphProto:
        self._nodes.append(helper.make_node("Concat", self._kept, ["next_state"], axis=1))
        described, kinds = helper.make_tensor_value_info, onnx.TensorProto
        state_type = helper.np_dtype_to_tensor_dtype(self._state_type)
        used = {name for node in self._nodes for name in node.input}
        return helper.make_graph(
            self._nodes,
            "earmark-live",
            [
                described("features", kinds.FLOAT, ["streams", "steps", STEP_FRAMES, MEL_BANDS]),
                described("present", kinds.BOOL, ["streams", 1, "frames", 1]),
                described("state", state_type, ["streams", self._state_size]),
            ],
            [
                *(described(x, kinds.FLOAT, ["rows", self._samples[x].shape[1]]) for x in outputs),
                described("next_state", state_type, ["streams", self._state_size]),
            ],
            [constant for name, constant in self._constants.items() if name in used],
        )

    def _carry_context(self, node: onnx.NodeProto) -> int:
        """Kept rows take the place of the padding in time. Returns the output's lag."""
        quantised, source = node.op_type == "QLinearConv", node.input[0]
        given = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        pads, stride = given.get("pads", [0] * 4), given.get("strides", [1])[0]
        taps = self._constants[node.input[3 if quantised else 1]].dims[_TIME_AXIS]
        extent = (taps - 1) * given.get("dilations", [1])[0] + 1
        late = self.lags[source]
        lag: int = math.ceil((extent - stride - pads[0] + late) / stride)
        if rows := lag * stride + pads[0] - late:
            # Before the stream began and after it ended, the ordinary graph sees zeros.
            frames = STEP_FRAMES // self._samples[source].shape[_TIME_AXIS]
            first = self._history * STEP_FRAMES - (rows + late) * frames
            present = self._slice("present", first, -late * frames or _TO_THE_END, step=frames)
            zero = node.input[2] if quantised else self._constant(np.float32(0))
            node.input[0] = self._op("Where", present, self._with_past(source, rows), zero)
        del node.attribute[:]
        for name, value in (given | {"pads": [0, pads[1], 0, pads[3]]}).items():
            node.attribute.append(helper.make_attribute(name, value))
        return lag

    def _keep_streams_apart(self, node: onnx.NodeProto) -> None:
        shape = numpy_helper.to_array(self._constants[node.input[1]]).tolist()
        if shape[:2] == [1, -1]:
            node.input[1] = self._constant([0, *shape[1:]])

    def _delayed(self, name: str, lag: int) -> str:
        rows = lag - self.lags[name]
        return self._slice(self._with_past(name, rows), 0, -rows) if rows else name

    def _with_past(self, name: str, rows: int) -> str:
        """The tensor after its last `rows` rows of the run before."""
        _, channels, _, bands = self._samples[name].shape
        first, self._state_size = self._state_size, self._state_size + channels * rows * bands
        self._state_type = self._samples[name].dtype
        flat = self._slice("state", first, self._state_size, axis=1)
        # Channels last, as ONNX Runtime holds them, so that both transpositions cancel.
        past = self._op("Reshape", flat, self._constant([0, rows, bands, channels]))
        past = self._op("Transpose", past, perm=(0, 3, 1, 2))
        joined = self._op("Concat", past, name, axis=_TIME_AXIS)
        kept = self._op("Transpose", self._slice(joined, -rows, _TO_THE_END), perm=(0, 2, 3, 1))
        self._kept.append(self._op("Flatten", kept))
        return joined

    def _slice(self, name: str, first: int, end: int, *, axis: int = 2, step: int = 1) -> str:
        return self._op("Slice", name, *(self._constant([x]) for x in (first, end, axis, step)))

    def _op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        output = f"live_{kind.lower()}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [output], name=output, **attributes))
        return output

    def _constant(self, value: list[int] | np.float32) -> str:
        name = f"live_constant_{len(self._constants)}"
        self._constants[name] = numpy_helper.from_array(np.asarray(value), name)
        return name


def _needed_for(outputs: Sequence[str], model: onnx.ModelProto) -> list[onnx.NodeProto]:
    needed, nodes = set(outputs), []
    for node in reversed(model.graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    return nodes[::-1]


def _one_step_of_every_tensor(model: onnx.ModelProto) -> Mapping[str, NDArray[Any]]:
    """For their shapes and types, which ONNX cannot infer through ONNX Runtime's own operators."""
    names = [name for node in model.graph.node for name in node.output]
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:]
    exposed.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(exposed.SerializeToString(), options)
    step = np.zeros((1, STEP_FRAMES, MEL_BANDS), np.float32)
    return dict(zip(names, session.run(names, {"features": step}), strict=True))
