"""A thin way to write ONNX graphs by hand."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

OPSET = 17
_IR_VERSION = 8


class GraphBuilder:
    """Every graph maps the input `features` to the output `scores`, one row per step."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._opsets = {"": OPSET}
        self._shared: dict[tuple[object, ...], str] = {}

    def op(self, kind: str, *inputs: str | ArrayLike, output: str = "", **attributes: Any) -> str:
        """Add a node and return its output's name. Inputs are names, or else constants."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = output or f"{kind.lower()}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], name=output, **attributes))
        return output

    def shared(self, write: Callable[..., str], *arguments: str | int) -> str:
        """`write(self, *arguments)`, whose nodes are added only the first time."""
        if (key := (write, *arguments)) not in self._shared:
            self._shared[key] = write(self, *arguments)
        return self._shared[key]

    def include(self, model: onnx.ModelProto, source: str, *results: str) -> list[str]:
        """Feed `source` to another model, and return the names of its outputs `results`."""
        prefix = f"part_{len(self._nodes)}_"
        graph = onnx.compose.add_prefix(model, prefix).graph
        self.op("Identity", source, output=graph.input[0].name)
        self._nodes.extend(graph.node)
        self._constants.extend(graph.initializer)
        self._opsets |= {
            opset.domain: opset.version for opset in model.opset_import if opset.domain
        }
        return [prefix + result for result in results]

    def model(self, step_shape: Sequence[int], outputs: Mapping[str, int]) -> onnx.ModelProto:
        """`outputs` gives each output's number of columns. Nodes that feed none are dropped."""

        def rows(name: str, *shape: int) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["steps", *shape])

        needed, nodes = set(outputs), []
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        graph = helper.make_graph(
            nodes[::-1],
            "earmark",
            [rows("features", *step_shape)],
            [rows(name, columns) for name, columns in outputs.items()],
            [constant for constant in self._constants if constant.name in needed],
        )
        opsets = [helper.make_opsetid(*opset) for opset in self._opsets.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        name = f"constant_{len(self._constants)}"
        narrowed = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(narrowed, name))
        return name
