"""Splitting a table by prompt, and reading each prompt's scores on its own scale."""

from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from aes_triage import per_prompt
from aes_triage.decisions.yardstick import Yardstick
from aes_triage.errors import InputError
from aes_triage.evaluation.cells import Cells
from aes_triage.evaluation.columns import SURELY_HUMAN
from aes_triage.evaluation.tolerances import find_tolerances, known_prompts
from aes_triage.inference.model import UNNAMED
from aes_triage.metrics.raters import nth_rating
from aes_triage.progress import log
from aes_triage.reporting.sample import UNCERTAINTIES, Sample, index_names, one_spelling
from aes_triage.scale import MAX_LEVELS, Scale, name_keys
from aes_triage.scale_option import find_stray, parse_scale
from aes_triage.tables import Table, parse_numbers
from aes_triage.tables.columns import fold, listed

MAX_NAMES = 5000
"""The most prompts, and the most groups."""


def read_samples(
    table: Table,
    columns: dict[str, str],
    scale: per_prompt.Given,
    tolerance: per_prompt.Given,
    run: Yardstick | None,
) -> tuple[dict[str, Sample], dict[str, int]]:
    """Each prompt's sample, and how many rows lack a machine score or else a human one."""
    parts, left_out = _by_prompt(Cells(table.read(columns), table, columns))
    given, known = per_prompt.parse(scale, "--scale", list(parts)), known_prompts(list(parts), run)
    stated = {name: _widened(facts.scale, parts[name]) for name, facts in known.items()}
    stated |= {name: parse_scale(typed) for name in parts if (typed := given.get(name)) is not None}
    samples = {name: _read_sample(part, stated.get(name), left_out) for name, part in parts.items()}
    tolerances = find_tolerances(samples, tolerance, known)
    samples = {name: replace(s, tolerance=tolerances[name]) for name, s in samples.items() if len(s.human)}
    if not samples:
        raise InputError(f"{table.name} has no row with both a human and a machine score. Check the columns.")
    if "label" not in columns and any(not s.ordered and name not in stated for name, s in samples.items()):
        log.info("The scores are names, taken as unordered labels. If they have an order, pass --scale.")
    return samples, dict(left_out)


def _widened(scale: Scale, cells: Cells) -> Scale:
    """A model's scale, carried on to the human scores just past its ends, which `score` lets through."""
    if scale.names or "score" not in cells.columns or len(scale) < 2:
        return scale
    (low, *_, high), step = scale.levels, np.diff(scale.levels).min()
    human = parse_numbers(cells.rows["score"].unique()).drop_nulls().to_numpy()
    near = human[np.abs(human - (low + high) / 2) <= high - low]
    below, above = (round(gaps.max(initial=0) / step) for gaps in (low - near, near - high))
    levels = np.r_[low - step * np.arange(below, 0, -1), scale.levels, high + step * np.arange(1, above + 1)]
    return replace(scale, levels=tuple(levels.tolist()))


def _by_prompt(cells: Cells) -> tuple[dict[str, Cells], Counter[str]]:
    rows = cells.rows.filter(pl.col("machine").str.strip_chars() != "")
    left_out = Counter(no_machine_score=len(cells.rows) - len(rows), no_human_score=0)
    for role in {"prompt", "group"} & {*rows.columns}:
        rows = rows.with_columns(one_spelling(rows[role]))
        if rows[role].n_unique() > MAX_NAMES:
            raise InputError(
                f"{cells.table.name}: {listed([cells.columns[role]])} names over {MAX_NAMES:,} {role}s, "
                f"the limit. Name another column with --{role}-column."
            )
    if "prompt" not in rows or rows["prompt"].is_null().all():
        return {UNNAMED: replace(cells, rows=rows)}, left_out
    if rows["prompt"].has_nulls():
        cells.refuse(
            rows.filter(pl.col("prompt").is_null()), "prompt", "is blank. Give every scored row its prompt."
        )
    parts = rows.partition_by("prompt", as_dict=True)
    return {name: replace(cells, rows=parts[name,]) for name in index_names(rows["prompt"])[0]}, left_out


def _read_sample(cells: Cells, scale: Scale | None, left_out: Counter[str]) -> Sample:
    role = next((role for role in ("score", "label") if role in cells.columns), None)
    if role and scale is None and _holds_labels(cells, role):
        scale = _label_scale(cells, role)
    named = scale if scale and scale.names else None

    def read(role: str) -> pl.Series:
        return cells.levels(role, named) if named else cells.numbers(role)

    raters = [read(name) for name in cells.columns if name.startswith("rater:")]
    human = (
        read(role)
        if role
        else pl.Series(nth_rating(np.column_stack([r.to_numpy() for r in raters]), 1), nan_to_null=True)
    )
    for scores in [*([human] if role else []), *raters]:
        _check_people(cells, scores, scale if scores is human or named else None)
    items = pl.DataFrame([human.alias("human"), read("machine"), *raters]).with_columns(
        *(cells.shares(name) for name in ("confidence", *UNCERTAINTIES.values()) if name in cells.columns),
        *cells.rows.select(pl.col("^group$")),
    )
    left_out["no_machine_score"] += items["machine"].null_count()
    items = items.drop_nulls("machine")
    left_out["no_human_score"] += items["human"].null_count()
    items = items.drop_nulls("human")
    return Sample.of(items, items["human"].to_numpy(), items["machine"].to_numpy(), scale, 0)


def _holds_labels(cells: Cells, role: str) -> bool:
    """A column that is called a score must hold numbers or have a scale, unless it is named like our own.

    In our scores files, only names lack an expected score.
    """
    if role == "label" or ("expected_score" in cells.rows and cells.rows["expected_score"].is_null().all()):
        return True
    if fold(cells.columns[role]) not in SURELY_HUMAN or "rater:0" in cells.columns:
        return False
    return all(parse_numbers(cells.rows[side].unique()).is_null().all() for side in (role, "machine"))


def _label_scale(cells: Cells, role: str) -> Scale:
    human, machine = cells.rows[role].unique(), cells.rows["machine"].unique()
    names, _ = index_names(one_spelling(pl.concat([cells.rows[role], cells.rows["machine"]])).drop_nulls())
    both = f"{cells.table.name}: {listed([cells.columns[role]])} and {listed([cells.columns['machine']])}"
    if len(names) > MAX_LEVELS:
        raise InputError(
            f"{both} hold over {MAX_LEVELS} labels, the limit. For numbers, pass --score-column."
        )
    if len(names) > 2 and human.count() and not {*name_keys(human)} & {*name_keys(machine)}:
        raise InputError(f"{both} have no label in common. Spell them alike, or pass --score-column.")
    if len(strange := machine.filter(~name_keys(machine).is_in(name_keys(human).to_list())).sort()):
        log.warning(
            f"Only the machine uses these labels, so they count as wrong: {listed(strange.to_list())}."
        )
    return Scale("labels", tuple(map(float, range(len(names)))), tuple(names))


def _check_people(cells: Cells, scores: pl.Series, scale: Scale | None) -> None:
    """Refuse a person's score that is off the scale or, where there is none, far from all the others."""
    if scale and not scale.names:
        cells.levels(scores.name, scale)
    elif not scale and (stray := find_stray(scores.drop_nulls().to_numpy())) is not None:
        complaint = "lies far outside the other scores. Empty the cell if it is a code, or pass --scale."
        cells.refuse(cells.rows.filter(scores == stray), scores.name, complaint)
