"""Dynamic int8 for the CPU, with three things that ONNX Runtime's own quantizer lacks.

- A few channels of BERT's activations are huge, and would leave the rest no resolution. Part of their
  size moves into the weights first (SmoothQuant; Xiao et al. 2023).
- The mean error of rounding the weights is taken off again as a bias (Nagel et al. 2019).
- Without VNNI, a CPU adds each two neighbouring products in 16 bits. Scales keep such sums from
  saturating, which costs far less than dropping every weight to seven bits.
"""

from dataclasses import dataclass

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from aes_triage.inference.sessions import open_session
from aes_triage.inference.windows import Reader, Windows

SAMPLED_WINDOWS = 16
LARGEST = 127

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Channels:
    """What a product's input looks like."""

    mean: Floats
    damping: Floats
    """What each channel is divided by: the root of how far its peak stands above the usual one."""


def random_tokens(rng: np.random.Generator, reader: Reader, count: int) -> NDArray[np.int64]:
    """Token ids that favour the start of the vocabulary, where most tokenizers keep what is frequent."""
    return (reader.tokenizer.get_vocab_size() * rng.random(count) ** 3).astype(np.int64)


def made_up_sample(reader: Reader) -> Windows:
    """Random tokens, to quantize by where there is no training text. Outliers show in these too."""
    return reader.cut(
        random_tokens(np.random.default_rng(0), reader, SAMPLED_WINDOWS * 100).reshape(-1, 100).tolist()
    )


def quantize(model: onnx.ModelProto, sample: Windows) -> onnx.ModelProto:
    """Turn each product with a weight matrix into int8, and each embedding table into fp16, in place."""
    graph = model.graph
    matrices = {t.name: t for t in graph.initializer if len(t.dims) == 2 and t.data_type == t.FLOAT}
    products = [node for node in graph.node if node.op_type == "MatMul" and node.input[1] in matrices]
    channels = _observe(model, sorted({node.input[0] for node in products}), sample)
    constants: dict[str, NDArray[np.generic]] = {}
    nodes: list[NodeProto] = []
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in matrices:
            weights = numpy_helper.to_array(matrices[node.input[1]])
            nodes += _int8_product(node, weights, channels[node.input[0]], constants)
        elif node.op_type == "Gather" and node.input[0] in matrices:
            nodes += _fp16_lookup(node, numpy_helper.to_array(matrices[node.input[0]]), constants)
        else:
            nodes.append(node)
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    made = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, kept + made))
    return model


def _observe(model: onnx.ModelProto, names: list[str], sample: Windows) -> dict[str, Channels]:
    if not names:
        return {}
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = open_session(model.SerializeToString())
    del model.graph.output[-len(names) :]
    rows = np.arange(len(sample.sizes))[:: -(-len(sample.sizes) // SAMPLED_WINDOWS)]
    sums, peaks = dict.fromkeys(names, np.float32(0)), dict.fromkeys(names, np.float32(1e-6))
    for row in rows[:, None]:
        for name, values in zip(names, session.run(names, sample.inputs(row)), strict=True):
            sums[name] = sums[name] + values[0].sum(axis=0)
            peaks[name] = np.maximum(peaks[name], np.abs(values[0]).max(axis=0))
    tokens = int(sample.sizes[rows].sum())
    return {
        name: Channels(
            np.asarray(sums[name] / tokens), np.sqrt(np.maximum(peaks[name] / np.median(peaks[name]), 1))
        )
        for name in names
    }


def round_weights(weights: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Whole numbers and a scale for each column, such that rows 2i and 2i + 1 never sum past 128."""
    pairs = np.add.reduceat(weights, np.arange(0, len(weights), 2))
    scales = np.maximum(np.abs(weights).max(axis=0), np.abs(pairs).max(axis=0)).clip(1e-12) / LARGEST
    return np.rint(weights / scales).astype(np.int8), scales


def _int8_product(
    node: NodeProto, weights: Floats, channels: Channels, constants: dict[str, NDArray[np.generic]]
) -> list[NodeProto]:
    source, name = node.input[0], node.output[0]
    nodes = []
    if (factors := f"{source}_factors") not in constants:
        constants[factors] = 1 / channels.damping
        nodes.append(helper.make_node("Mul", [source, factors], [f"{source}_damped"]))
    weights = weights * channels.damping[:, None]
    whole, scales = round_weights(weights)
    correction = channels.mean / channels.damping @ (weights - whole * scales)
    constants |= {f"{name}_weights": whole, f"{name}_scales": scales, f"{name}_correction": correction}
    inputs = [f"{source}_damped", f"{name}_weights", f"{name}_scales", "", f"{name}_correction"]
    return [*nodes, helper.make_node("DynamicQuantizeMatMul", inputs, [name], domain="com.microsoft")]


def _fp16_lookup(
    node: NodeProto, table: Floats, constants: dict[str, NDArray[np.generic]]
) -> list[NodeProto]:
    """Tables are much of the file, and int8 would cost them accuracy for no speed."""
    name = node.output[0]
    constants[f"{name}_table"] = table.astype(np.float16)
    return [
        helper.make_node("Gather", [f"{name}_table", node.input[1]], [f"{name}_fp16"]),
        helper.make_node("Cast", [f"{name}_fp16"], [name], to=onnx.TensorProto.FLOAT),
    ]
