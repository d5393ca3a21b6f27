"""From a torch encoder to a fused ONNX graph, in each precision. The one place that calls Optimum."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from aes_triage.errors import TriageError
from aes_triage.inference.runner import OUTPUT
from aes_triage.inference.sessions import runtime
from aes_triage.training.networks.pooled import Pooled

runtime()

OPSET = 18
ATTENTION = ("Attention", "MultiHeadAttention")
UNFUSED_TYPES = ("modernbert",)
"""ONNX Runtime's optimizer has no pattern for their attention."""


@contextmanager
def _quietly() -> Iterator[None]:
    """The tracer and ONNX Runtime's tools warn, through the root logger too, of what no user can change."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


def _trace(pooled: Pooled, path: Path) -> None:
    from optimum.exporters.onnx.convert import export_pytorch
    from optimum.exporters.onnx.model_configs import DistilBertOnnxConfig

    class PooledConfig(DistilBertOnnxConfig):
        """Takes token ids and a mask, as DistilBERT does, and gives a vector for each window."""

        @property
        def outputs(self) -> dict[str, dict[int, str]]:
            return {OUTPUT: {0: "batch_size"}}

        def generate_dummy_inputs(self, *_: Any, **__: Any) -> dict[str, torch.Tensor]:
            mask = torch.ones(2, 7, dtype=torch.int64)
            mask[1, 5:] = 0
            return {"input_ids": mask * 3, "attention_mask": mask}

    export_pytorch(pooled.cpu(), PooledConfig(pooled.config), OPSET, path)


def fuse(pooled: Pooled) -> onnx.ModelProto:
    """Export through Optimum, and fuse attention, layer normalization and GELU. The graph is fp32."""
    with _quietly(), TemporaryDirectory() as scratch:
        from onnxruntime.transformers.fusion_options import FusionOptions
        from onnxruntime.transformers.optimizer import optimize_by_fusion

        _trace(pooled, path := Path(scratch) / "traced.onnx")
        options = FusionOptions("bert")
        options.enable_embed_layer_norm = False
        config = pooled.config
        fused = optimize_by_fusion(
            onnx.load(path), "bert", config.num_attention_heads, config.hidden_size, options
        )
        fused.topological_sort()
    fused.model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    count = sum(node.op_type in ATTENTION for node in fused.model.graph.node)
    layers = max(pooled.layers, default=config.num_hidden_layers)
    if count != layers and config.model_type not in UNFUSED_TYPES:
        raise TriageError(
            f"ONNX Runtime fused the attention of {count} of the encoder's {layers} layers. "
            "Install the versions of the train extra, or pass another --encoder."
        )
    return fused.model


def convert(fused: onnx.ModelProto, precision: str) -> onnx.ModelProto:
    """A copy of the graph in `fp32`, `fp16`, `int8` or `int8-blocks`. Its output stays fp32."""
    graph = deepcopy(fused)
    with _quietly():
        if precision == "fp16":
            return _to_fp16(graph)
        if precision == "fp32":
            return graph
        _halve_tables(graph)
        return _to_int8(graph) if precision == "int8" else _to_int8_blocks(graph)


def _to_fp16(graph: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = OnnxModel(graph)
    model.convert_float_to_float16(keep_io_types=True)
    model.topological_sort()
    return model.model


def _halve_tables(graph: onnx.ModelProto) -> None:
    """Store embedding tables in fp16. They are much of the file, and int8 would cost accuracy for no speed."""
    tables = {tensor.name: tensor for tensor in graph.graph.initializer if len(tensor.dims) == 2}
    for place, node in reversed(list(enumerate(graph.graph.node))):
        table = tables.get(node.input[0]) if node.op_type == "Gather" else None
        if table is not None and table.data_type == onnx.TensorProto.FLOAT:
            table.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(table).astype(np.float16), table.name)
            )
            rows, node.output[0] = node.output[0], f"{node.output[0]}_fp16"
            cast = helper.make_node("Cast", [node.output[0]], [rows], to=onnx.TensorProto.FLOAT)
            graph.graph.node.insert(place + 1, cast)


def _to_int8(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Weights keep to seven bits, so that products cannot saturate on a CPU without VNNI."""
    from onnxruntime.quantization import quantize_dynamic

    with TemporaryDirectory() as scratch:
        quantize_dynamic(
            graph,
            path := Path(scratch) / "int8.onnx",
            op_types_to_quantize=["MatMul", "Attention"],
            per_channel=True,
            reduce_range=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
        return onnx.load(path)


def _to_int8_blocks(graph: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(graph, bits=8, block_size=128, is_symmetric=True, accuracy_level=4)
    quantizer.process()
    return quantizer.model.model
