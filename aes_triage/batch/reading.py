"""From an input table to the chunks that are scored."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from aes_triage.decisions.yardstick import Yardstick
from aes_triage.errors import InputError
from aes_triage.inference.model import Model
from aes_triage.runs.human import read_human
from aes_triage.runs.record import Reading
from aes_triage.runs.scores import CARRIED, OWN_COLUMNS
from aes_triage.tables import Source, Table, open_table


@dataclass(frozen=True)
class Columns:
    """What the user said about reading the input. Whatever is None is found by its common name."""

    id: str | None = None
    text: str | None = None
    prompt: str | None = None
    score: str | None = None
    label: str | None = None
    group: str | None = None
    carry: Sequence[str] = ()
    ignore_scores: bool = False
    default_prompt: str | None = None
    encoding: str | None = None


class Input:
    """An opened input, and how it is to be read for one model."""

    def __init__(self, source: Source, given: Columns, model: Model) -> None:
        named = [given.id, given.text, given.prompt, given.score, given.label, given.group, *given.carry]
        self.model, self.table = model, open_table(source, encoding=given.encoding, expect=named)
        self._stamp = self._current_stamp()
        columns = {
            "text": self.table.find("text", given.text, required=True),
            "id": self.table.find("id", given.id),
            "prompt": _prompt_column(self.table, given, model),
            "human_score": _human_column(self.table, given, model),
            "group": self.table.find("group", given.group),
        }
        _check_distinct(self.table, columns)
        carried = _carried(self.table, given.carry)
        self.reading = Reading(self.table.checksum(), given.encoding, columns, carried, given.default_prompt)

    def chunks(self, rows: int, yardstick: Yardstick) -> Iterator[pl.DataFrame]:
        """The rows with their prompts and human scores looked up. A mistake stops the run at once."""
        wanted = self.reading.columns | {CARRIED + name: name for name in self.reading.carried}
        done, seen = 0, set[int]()
        for batch in self.table.batches(wanted, rows=rows):
            self.check_unchanged()
            chunk = self._prepared(batch, done)
            if new := set(chunk["prompt"].drop_nulls().unique()) - seen:
                seen |= new
                yardstick.check(seen)
            done += len(chunk)
            yield chunk
        if not done:
            raise InputError(f"{self.table.name} has no rows under its header. Check the file.")

    def _prepared(self, batch: pl.DataFrame, first_row: int) -> pl.DataFrame:
        typed = batch["prompt"]
        if self.reading.prompt is not None:
            typed = typed.fill_null(self.reading.prompt)
        numbered = pl.int_range(first_row + 1, first_row + 1 + len(batch)).cast(pl.String)
        batch = batch.with_columns(
            id=pl.col("id") if self.reading.columns["id"] else numbered,
            typed_prompt=typed,
            prompt=self.model.find_prompts(typed),
            characters=pl.col("text").str.len_chars().fill_null(0),
        ).with_columns(pl.when(pl.col("problem").is_null()).then(pl.col("human_score")))
        fix = "Correct the row, or pass --ignore-scores."
        return read_human(batch, self.model.prompts, self.table.where, fix, beyond=True)

    def _current_stamp(self) -> tuple[int, int] | None:
        status = self.table.path.stat() if self.table.path else None
        return (status.st_size, status.st_mtime_ns) if status else None

    def check_unchanged(self, *, fully: bool = False) -> None:
        """Refuse an input that is still being written. A folder's date says nothing of the files in it."""
        folder = fully and self.table.path is not None and self.table.path.is_dir()
        if self._current_stamp() != self._stamp or (
            folder and self.table.checksum() != self.reading.checksum
        ):
            raise InputError(
                f"{self.table.name} changed while it was being scored. Run again once it is whole."
            )


def _prompt_column(table: Table, given: Columns, model: Model) -> str | None:
    column, names = table.find("prompt", given.prompt), ", ".join(p.name for p in model.prompts[:20])
    if given.default_prompt is not None and model.find_prompts(pl.Series([given.default_prompt]))[0] is None:
        raise InputError(
            f'--prompt "{given.default_prompt}" is not known to the model. Its prompts: {names}.'
        )
    if column is None and given.default_prompt is None and len(model.prompts) > 1:
        raise InputError(
            f"{table.name} has no prompt column, and the model serves {len(model.prompts)} prompts "
            f"({names}). "
            "Name the column with --prompt-column, or the prompt of every row with --prompt."
        )
    return column


def _human_column(table: Table, given: Columns, model: Model) -> str | None:
    if given.score is not None and given.label is not None:
        raise InputError("--score-column and --label-column both name the human scores. Pass one of them.")
    if given.ignore_scores:
        return None
    if given.score is not None:
        return table.find("score", given.score)
    if given.label is not None or not model.prompts[0].scale.ordered:
        labelled = "human_score" if "human_score" in table.columns else None
        return table.find("label", given.label) or labelled
    return table.find("score")


def _check_distinct(table: Table, columns: dict[str, str | None]) -> None:
    """The text must not slip into the scores file or the report under another role."""
    if role := next(
        (role for role, name in columns.items() if role != "text" and name == columns["text"]), None
    ):
        raise InputError(
            f'{table.name}: "{columns["text"]}" cannot be both the text and the {role}. Name another.'
        )


def _carried(table: Table, carry: Sequence[str]) -> list[str]:
    names = [name for entry in carry for name in ([entry] if entry in table.columns else entry.split(","))]
    found = dict.fromkeys(str(table.find("column", name.strip())) for name in names)
    if taken := next((name for name in found if name.lower() in OWN_COLUMNS), None):
        raise InputError(
            f'--carry "{taken}": the scores file has a column of that name. Rename or leave it out.'
        )
    return list(found)
