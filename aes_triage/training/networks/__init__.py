"""Fine-tuning and export. Only this package imports torch, transformers or Optimum, and only on use."""

from pathlib import Path
from typing import TYPE_CHECKING

from aes_triage.errors import needs_extra
from aes_triage.training.recipe import Recipe

if TYPE_CHECKING:
    from aes_triage.inference.model import Graph
    from aes_triage.training.examples import Examples


def build(examples: Examples, recipe: Recipe, folder: Path, checkpoint: Path) -> list[Graph]:
    """Fine-tune, going on from `checkpoint` if it holds this very run, and export into `folder`.

    The graphs agree with torch on the held-out rows. They are not calibrated yet.
    """
    with needs_extra("train", f"--method {recipe.method}"):
        import optimum.exporters.onnx  # noqa: F401 (if it is missing, say so before hours of training)

        from aes_triage.training.networks.exporting import export_graphs
        from aes_triage.training.networks.fine_tuning import fine_tune
    return export_graphs(fine_tune(examples, recipe, checkpoint), examples, recipe.precision, folder)
