"""Writing a small ONNX graph node by node."""

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

OPSET = 18
IR_VERSION = 9
INPUTS = {
    "dense": (TensorProto.FLOAT, ["answers", "inputs"]),
    "value": (TensorProto.FLOAT, ["answers", 1]),
    "owners": (TensorProto.INT64, ["entries", 1]),
    "rows": (TensorProto.INT64, ["entries"]),
}


class GraphWriter:
    """Values are named by strings. An array given in place of one becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list = []
        self._constants: list = []

    def op(self, kind: str, *inputs: str | NDArray, **attributes: object) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, [name := f"v{len(self._nodes)}"], **attributes))  # type: ignore[arg-type]
        return name

    def matrix(self, values: NDArray) -> str:
        """Stored at half precision. The runtime widens it once, when it loads the graph."""
        return self.op("Cast", values.astype(np.float16), to=TensorProto.FLOAT)

    def columns(self, value: str, which: NDArray[np.integer]) -> str:
        return self.op("Gather", value, which.astype(np.int64), axis=1)

    def finish(self, **outputs: str) -> bytes:
        nodes = self._nodes + [
            helper.make_node("Identity", [value], [name]) for name, value in outputs.items()
        ]
        used = {name for node in nodes for name in node.input}
        inputs = [helper.make_tensor_value_info(name, *form) for name, form in INPUTS.items() if name in used]  # type: ignore[arg-type]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(nodes, "head", inputs, results, self._constants)
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
        )
        return model.SerializeToString()

    def _constant(self, values: NDArray) -> str:
        values = np.asarray(values)
        values = values.astype(np.float32) if values.dtype == np.float64 else values
        self._constants.append(numpy_helper.from_array(values, name := f"c{len(self._constants)}"))
        return name
