"""From a checkpoint to graphs for the CPU and for CUDA, each checked against torch."""

import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from aes_triage.errors import TriageError
from aes_triage.inference.model import Graph
from aes_triage.inference.outputs import Floats, head_inputs
from aes_triage.inference.runner import CpuRunner
from aes_triage.progress import log, task
from aes_triage.training.examples import Examples
from aes_triage.training.networks.agreement import Agreement, compare
from aes_triage.training.networks.checkpoint import DRAWS, Checkpoint
from aes_triage.training.networks.graphs import Traced, add_heads
from aes_triage.training.networks.int8 import SAMPLED_WINDOWS, made_up_sample
from aes_triage.training.networks.member import Member

Device = Literal["cpu", "cuda"]

PRECISIONS: dict[str, dict[Device, tuple[str, ...]]] = {
    "auto": {"cpu": ("int8", "fp32"), "cuda": ("fp16", "fp32")},
    "int8": {"cpu": ("int8",), "cuda": ("fp16",)},
    "fp16": {"cpu": ("fp16",), "cuda": ("fp16",)},
    "fp32": {"cpu": ("fp32",), "cuda": ("fp32",)},
}
"""What each `--precision` tries on each device, fastest first."""
CHECKED_TEXTS, CHECKED_TOKENS, FEWEST_CHECKED = 64, 8_000, 16


@dataclass(frozen=True)
class Original:
    """A network ready to convert, and what torch gives for the checked texts."""

    encoder: Traced
    heads: NDArray[np.float32]
    outputs: Floats


def export_graphs(
    checkpoint: Checkpoint, examples: Examples, precision: str, folder: Path, distilled: bool = False
) -> list[Graph]:
    """Write a graph for each device into `folder`, of the checkpoint's networks or their distilled one."""
    exporter = Exporter(checkpoint, examples, [checkpoint.distilled] if distilled else checkpoint.networks)
    graphs = []
    for device, precisions in PRECISIONS[precision].items():
        name = f"distilled-{device}" if distilled else device
        spec = exporter.write_first_that_agrees(folder / name, precisions, strict=precision == "auto")
        graphs.append(Graph(name, device, "network", spec))
    return graphs


def _spread(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    return rows.sample(min(count, len(rows)), shuffle=True, seed=0)


class Exporter:
    def __init__(self, checkpoint: Checkpoint, examples: Examples, networks: list[Path]) -> None:
        self.checkpoint = checkpoint
        held_out = checkpoint.read(_spread(examples.having("stop", "calibrate"), CHECKED_TEXTS))
        affordable = int((held_out.windows.tokens.cumsum() <= CHECKED_TOKENS).sum())
        self.checked = held_out[np.arange(len(held_out))[: max(affordable, FEWEST_CHECKED)]]
        fitted = _spread(examples.having("fit"), SAMPLED_WINDOWS)
        self.sample = checkpoint.read(fitted).windows if len(fitted) else made_up_sample(checkpoint.reader)
        self.originals = []
        with task("Exporting", len(networks)) as advance:
            for network in networks:
                self.originals.append(self._open(network))
                advance(1)

    def write_first_that_agrees(
        self, folder: Path, precisions: tuple[str, ...], strict: bool
    ) -> dict[str, Any]:
        for precision in precisions:
            spec, agreement = self._write(folder, precision)
            verdict = f"The {folder.name} graph in {precision} gives {agreement}."
            if agreement.passes(strict):
                log.info(verdict)
                return spec
            shutil.rmtree(folder)
            if precision != precisions[-1]:
                log.warning(
                    f"{verdict} That is too many, so it is exported in {precisions[-1]}, which is slower."
                )
        cure = "Train with another --encoder." if precision == "fp32" else "Pass --precision fp32."
        raise TriageError(f"{verdict} It is refused; {self.checkpoint.folder} is kept. {cure}")

    def _open(self, network: Path) -> Original:
        member = Member.load(network, self.checkpoint.recipe, heads=DRAWS)
        outputs = member.predict(self.checked.windows, self.checked.prompts, exact=True).numpy()
        return Original(Traced(member.pooled), member.heads.detach().numpy(), outputs)

    def _write(self, folder: Path, precision: str) -> tuple[dict[str, Any], Agreement]:
        folder.mkdir(parents=True)
        files = [f"network-{index}.onnx" for index in range(len(self.originals))]
        inputs, found = head_inputs(self.checked.windows, self.checked.prompts), []
        with task(f"Converting to {precision}", len(files)) as advance:
            for file, original in zip(files, self.originals, strict=True):
                graph = original.encoder.convert(precision, self.sample)
                add_heads(graph, original.heads)
                (folder / file).write_bytes(graph.SerializeToString())
                found.append(CpuRunner(folder / file).run(self.checked.windows, inputs))
                advance(1)
        expected = np.concatenate([original.outputs for original in self.originals], axis=1)
        heads, prompts = self.checkpoint.heads, self.checkpoint.prompts
        agreement = compare(
            expected, np.hstack(found).reshape(expected.shape), self.checked.prompts, heads, prompts
        )
        spec = {
            "files": files,
            "reader": self.checkpoint.reader.save(folder),
            "precision": precision,
            "heads": heads,
            "members": np.size(expected, 1),
            "positions": [prompt.scale.positions.tolist() for prompt in prompts],
            "agreement": asdict(agreement),
        }
        return spec, agreement
