"""Score answers, and decide which of them people should see."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import polars as pl

from aes_triage.batch.job import Job
from aes_triage.batch.places import Place, find_places, inbox_files
from aes_triage.batch.reading import Columns
from aes_triage.decisions.policy import FIELDS, make_policy
from aes_triage.decisions.yardstick import Yardstick
from aes_triage.errors import BusyError, InputError, TriageError
from aes_triage.inference.model import DEFAULT_FOLDER, load_model
from aes_triage.per_prompt import Given
from aes_triage.progress import log
from aes_triage.runs.run import Run
from aes_triage.tables import Source

FORMATS = ("csv", "jsonl", "parquet")


class SomeInputsFailed(TriageError):
    """Of several inputs, those in `errors` were refused. The others were scored into `runs`."""

    def __init__(self, runs: list[Run], errors: list[TriageError]) -> None:
        super().__init__(f"{len(errors)} of the inputs could not be scored. The first: {errors[0]}")
        self.runs, self.errors = runs, errors
        self.exit_code = min(error.exit_code for error in errors)


def score(
    data: Source | Sequence[Source],
    *,
    model: str | Path = DEFAULT_FOLDER,
    out: str | Path | None = None,
    defer_below: float | str | None = None,
    max_error: float | str | None = None,
    review_budget: int | float | str | None = None,
    rank_by: str = "confidence",
    tolerance: Given = None,
    pass_mark: Given = None,
    audit: int | float | str | None = None,
    seed: int = 0,
    no_guards: bool = False,
    allow_unfit: bool = False,
    max_deferred: float | str | None = None,
    format: str | None = None,
    report_text: bool = False,
    id_column: str | None = None,
    text_column: str | None = None,
    prompt_column: str | None = None,
    score_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    carry: str | Sequence[str] | None = None,
    prompt: str | int | None = None,
    ignore_scores: bool = False,
    encoding: str | None = None,
    device: str = "auto",
    graph: str | None = None,
    scheduler: str | None = None,
    chunk_rows: int | None = None,
) -> Run | list[Run]:
    """Score a table, a folder of .txt answers or a DataFrame, and write a run folder.

    The arguments are the options of `aes-triage score` (docs/scoring.md and docs/triage.md). `tolerance` and
    `pass_mark` take a value or a dict by prompt. For `review_budget` and `audit`, an int is a count and a
    float a share. An interrupted run resumes, and a finished one is returned as it is.

    Returns the `Run`, with its `folder`, `report` and `scores`. A list of inputs gives a list of runs, and an
    inbox (a folder of tables) a list of the new ones. A failed quality gate is no exception here: see
    `run.report["failed_gates"]`.
    """
    policy_options = {name: value for name, value in locals().items() if name in FIELDS}
    if format not in (None, *FORMATS):
        raise InputError(f'--format "{format}" is not one of {", ".join(FORMATS)}.')
    loaded = load_model(model)
    policy = make_policy([one.name for one in loaded.prompts], **policy_options)
    Yardstick(loaded.prompts, policy)  # Refuses a malformed value before any input is read.
    columns = Columns(
        *(id_column, text_column, prompt_column, score_column, label_column, group_column),
        carry=[carry] if isinstance(carry, str) else carry or (),
        ignore_scores=ignore_scores,
        default_prompt=None if prompt is None else str(prompt),
        encoding=encoding,
    )
    job = Job(loaded, policy, columns, device, graph, scheduler, format, chunk_rows, report_text)
    sources = [data] if isinstance(data, str | Path | pl.DataFrame) else list(data)
    places = find_places(sources, None if out is None else Path(out))
    with closing(job):
        if not isinstance(data, str | Path | pl.DataFrame) or inbox_files(data) is not None:
            return _score_each(job, places)
        return _score_one(job, places[0])[0]


def _score_one(job: Job, place: Place) -> tuple[Run, bool]:
    run, new = job.run(place)
    if not new and not place.in_inbox:
        log.info(f"{run.folder} is already finished, with the same input, model and policy.")
    return run, new


def _score_each(job: Job, places: list[Place]) -> list[Run]:
    """One bad or busy input does not hold up the others."""
    runs: list[Run] = []
    errors: list[TriageError] = []
    for place in places:
        try:
            run, new = _score_one(job, place)
        except (InputError, BusyError) as error:
            errors.append(error)
        else:
            runs += [run] if new or not place.in_inbox else []
    if errors:
        raise SomeInputsFailed(runs, errors)
    if not runs:
        log.info("There is nothing new to score.")
    return runs
