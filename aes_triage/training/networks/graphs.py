"""From a torch encoder to a fused ONNX graph, in each precision. The one place that calls Optimum."""

import gc
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from aes_triage.errors import InputError, TriageError
from aes_triage.inference.runner import OUTPUT
from aes_triage.inference.sessions import runtime
from aes_triage.inference.windows import Windows
from aes_triage.training.networks.int8 import quantize
from aes_triage.training.networks.pooled import Pooled

OPSET = 18
MOST_WEIGHTS = 500_000_000
"""An ONNX file holds up to 2 GB."""
UNFUSED_TYPES = ("modernbert",)
"""ONNX Runtime's optimizer has no pattern for their attention."""
HEADS = f"""
heads (float[windows, width] vectors, float[windows, 1] length, int64[windows] prompt)
    => (float[windows, outputs] {OUTPUT}) <int64 first = {{0}}> {{
    features = Concat <axis = 1> (vectors, length)
    which = Gather (prompt, first)
    weights = Gather (head_weights, which)
    biases = Gather (head_biases, which)
    {OUTPUT} = Gemm (features, weights, biases)
}}"""


@contextmanager
def _quietly() -> Iterator[None]:
    """The tracer and ONNX Runtime's tools warn, through the root logger too, of what no user can change."""
    runtime()
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


class Traced:
    """An encoder as Optimum exports it, from which each precision is made."""

    def __init__(self, pooled: Pooled) -> None:
        if sum(weight.numel() for weight in pooled.parameters()) > MOST_WEIGHTS:
            raise InputError("An encoder of over 500 million weights cannot be exported. Pass a smaller one.")
        self.config = pooled.config
        self.layers: int = max(pooled.layers, default=self.config.num_hidden_layers)
        self._scratch = TemporaryDirectory()  # An ensemble's graphs would take gigabytes of memory.
        self.path = Path(self._scratch.name) / "traced.onnx"
        with _quietly():
            _trace(pooled, self.path)

    def convert(self, precision: str, sample: Windows) -> onnx.ModelProto:
        """The fused graph in `fp32`, `fp16` or `int8`. Its output is fp32 in each.

        The int8 graph takes no padding, and suits its ranges to the windows of `sample`.
        """
        gc.collect()  # The optimizer leaves whole graphs in reference cycles.
        with _quietly():
            fused = self._fuse(for_int8=precision == "int8")
            if precision == "fp16":
                fused.convert_float_to_float16(keep_io_types=True)
            elif precision == "int8":
                _streamline(fused)
            fused.topological_sort()
        return quantize(fused.model, sample) if precision == "int8" else fused.model

    def _fuse(self, for_int8: bool) -> Any:
        from onnxruntime.transformers.fusion_options import FusionOptions
        from onnxruntime.transformers.optimizer import optimize_by_fusion

        options = FusionOptions("bert")
        options.enable_embed_layer_norm = False
        # MultiHeadAttention leaves the projections outside, as plain products to quantize.
        options.use_multi_head_attention = for_int8
        options.enable_bias_skip_layer_norm = not for_int8
        heads, width = self.config.num_attention_heads, self.config.hidden_size
        fused = optimize_by_fusion(onnx.load(self.path), "bert", heads, width, options)
        fused.model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        count = sum(node.op_type.endswith("Attention") for node in fused.nodes())
        if count != self.layers and self.config.model_type not in UNFUSED_TYPES:
            raise TriageError(
                f"ONNX Runtime fused the attention of {count} of the encoder's {self.layers} layers. "
                "Install the versions of the train extra, or pass another --encoder."
            )
        return fused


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


def _streamline(fused: Any) -> None:
    """Suit a graph to one unpadded window on a CPU.

    Attention needs no mask then, and SkipLayerNormalization is several times slower than its two parts.
    """
    for node in fused.get_nodes_by_op_type("MultiHeadAttention"):
        del node.input[4:]
    for node in fused.get_nodes_by_op_type("SkipLayerNormalization"):
        total = node.output[3] if len(node.output) > 3 else f"{node.output[0]}_sum"
        epsilon = helper.get_node_attr_value(node, "epsilon")
        fused.add_node(helper.make_node("Add", node.input[:2], [total]))
        fused.add_node(
            helper.make_node("LayerNormalization", [total, *node.input[2:]], node.output[:1], epsilon=epsilon)
        )
        fused.remove_node(node)
    fused.prune_graph(allow_remove_graph_inputs=False)


def add_heads(encoder: onnx.ModelProto, heads: NDArray[np.float32]) -> None:
    """Put heads (prompts x features x anything) at the end of an encoder's graph. They stay in fp32."""
    graph, tail = encoder.graph, onnx.parser.parse_graph(HEADS)
    last = next(node for node in graph.node if OUTPUT in node.output)
    last.output[0] = tail.input[0].name
    flat = heads.reshape(*heads.shape[:2], -1)
    weights = {"head_weights": flat[:, :-1], "head_biases": flat[:, -1]}
    graph.initializer.extend(
        [*tail.initializer, *(numpy_helper.from_array(v, k) for k, v in weights.items())]
    )
    graph.node.extend(tail.node)
    graph.input.extend(tail.input[1:])
    graph.output[0].CopyFrom(tail.output[0])
    del graph.value_info[:]
