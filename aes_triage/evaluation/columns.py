"""Whose score is in which column."""

from collections.abc import Sequence
from dataclasses import dataclass

from aes_triage.errors import InputError
from aes_triage.reporting.sample import UNCERTAINTIES
from aes_triage.tables import Table
from aes_triage.tables.columns import COMMON_NAMES, fold, listed, machine_column

SURELY_HUMAN = ("human", "human_score")


@dataclass(frozen=True)
class Named:
    """The columns that the user named."""

    predicted: str | None
    score: str | None
    label: str | None
    raters: Sequence[str]
    confidence: str | None
    prompt: str | None
    group: str | None

    @property
    def all(self) -> list[str]:
        names = (
            self.predicted,
            self.score,
            self.label,
            *self.raters,
            self.confidence,
            self.prompt,
            self.group,
        )
        return [name for name in names if name]


def find_columns(table: Table, named: Named) -> dict[str, str]:
    """The column for `machine`, and those that there are for `score` or `label`, `rater:N`, `confidence`,
    the uncertainties, `prompt` and `group`."""
    if named.score and named.label:
        raise InputError(
            "--score-column is for ordered scores and --label-column for classes. Pass one of them."
        )
    raters = {f"rater:{n}": table.find("rater", name) for n, name in enumerate(named.raters)}
    if raters and (len(set(raters.values())) < max(2, len(raters)) or named.label):
        raise InputError(
            "--rater-columns needs two or more different columns of ordered scores, such as A,B."
        )
    machine = _machine(table, named)
    people = _human(table, named, machine, required=not raters) | raters
    if machine in people.values():
        raise InputError(
            f"{table.name}: {listed([machine])} holds the machine's scores, and cannot hold a person's too. "
            "Name different columns with --predicted-column and --score-column or --rater-columns."
        )
    folded = {fold(column): column for column in table.columns}
    others = {role: table.find(role, getattr(named, role)) for role in ("confidence", "prompt", "group")}
    others |= {name: folded.get(name) for name in UNCERTAINTIES.values()}
    if machine == machine_column(table.columns):
        others["expected_score"] = folded.get("expected_score")
    return {role: column for role, column in {"machine": machine, **people, **others}.items() if column}


def _machine(table: Table, named: Named) -> str:
    """A plain `score` is the machine's only where the human scores are plainly somewhere else."""
    if found := table.find("predicted", named.predicted):
        return found
    people = {fold(name) for name in (named.score, named.label, *named.raters) if name}
    plain = [column for column in table.columns if fold(column) == "score"]
    elsewhere = named.score or any(fold(column) in SURELY_HUMAN for column in table.columns)
    if len(plain) == 1 and "score" not in people and elsewhere:
        return plain[0]
    return str(table.find("predicted", required=True))


def _human(table: Table, named: Named, machine: str, required: bool) -> dict[str, str | None]:
    if named.score or named.label:
        role = "score" if named.score else "label"
        return {role: table.find(role, named.score or named.label)}
    found = [
        (role, column)
        for role in ("score", "label")
        for column in table.columns
        if fold(column) in COMMON_NAMES[role] and column != machine
    ]
    choose = "with --score-column, or --label-column for classes"
    if len(found) > 1:
        candidates = listed([column for _, column in found])
        raise InputError(
            f"{table.name} has more than one column of human scores: {candidates}. Choose {choose}."
        )
    if required and not found:
        raise InputError(
            f"{table.name} has no human scores to compare {listed([machine])} with. "
            f"Its columns are {listed(table.columns)}. Name the human scores {choose}."
        )
    return dict(found)
