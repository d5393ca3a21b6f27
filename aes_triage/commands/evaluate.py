"""Agreement, confidence quality and fairness of any scorer's output."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from aes_triage.errors import InputError
from aes_triage.evaluation.columns import Named, find_columns
from aes_triage.evaluation.samples import read_samples
from aes_triage.evaluation.sources import open_source
from aes_triage.metrics.bootstrap import RESAMPLES
from aes_triage.per_prompt import Given
from aes_triage.reporting.sample import assess_all
from aes_triage.runs.run import Run
from aes_triage.tables import Source

MAX_RESAMPLES = 10_000


def evaluate(
    source: Source | Run,
    *,
    predicted_column: str | None = None,
    score_column: str | None = None,
    label_column: str | None = None,
    rater_columns: str | Sequence[str] | None = None,
    confidence_column: str | None = None,
    prompt_column: str | None = None,
    group_column: str | None = None,
    scale: Given = None,
    tolerance: Given = None,
    encoding: str | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    html: str | Path | None = None,
) -> dict[str, Any]:
    """Compare a machine's scores with people's, prompt by prompt.

    `source` is a table, a polars DataFrame or a run folder. `scale` and `tolerance` take one value, a list
    of `PROMPT=VALUE` or a dict. `html` is a file to write the results to as a page.

    Returns the means over prompts, each prompt's figures under `prompts`, the `columns` that were used, and
    how many rows were `left_out`. An undefined figure is None, with its reason under `undefined`.
    docs/evaluate.md defines every figure.
    """
    if not 0 <= resamples <= MAX_RESAMPLES or seed < 0:
        raise InputError(f"--resamples must be from 0 to {MAX_RESAMPLES:,}, and --seed 0 or more.")
    if html is not None and (
        Path(html).suffix.lower() not in (".html", ".htm") or not Path(html).parent.is_dir()
    ):
        raise InputError(f"--html {html} must name a .html file in a folder that exists.")
    raters = rater_columns.split(",") if isinstance(rater_columns, str) else rater_columns or []
    raters = [name.strip() for name in raters]
    named = Named(
        predicted_column, score_column, label_column, raters, confidence_column, prompt_column, group_column
    )
    table, run = open_source(source, named.all, encoding, tolerance)
    columns = find_columns(table, named)
    samples, left_out = read_samples(table, columns, scale, tolerance, run)
    quality = assess_all(samples, resamples=resamples, seed=seed) | {"left_out": left_out, "columns": columns}
    if html is not None:
        from aes_triage.reporting.pages import write_evaluation_page

        write_evaluation_page(table.name, quality, samples, Path(html))
    return quality
