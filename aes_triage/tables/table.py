"""A user's table, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import polars as pl

from aes_triage.errors import InputError
from aes_triage.progress import log, printable
from aes_triage.tables import limits
from aes_triage.tables.columns import COMMON_NAMES, fold, likely_column, listed, machine_column

_SIZE = "\0size"


def make_block(
    cells: Iterable[pl.Series], lines: Iterable[int], problems: Mapping[int, str] | None = None
) -> pl.DataFrame:
    """Rows as a format hands them over: String columns "0", "1", ..., their lines, and problems by line."""
    if isinstance(lines, range):
        line = pl.int_range(lines.start, lines.stop, eager=True)
    else:
        line = pl.Series(lines, dtype=pl.Int64)
    block = pl.DataFrame({**{str(place): series for place, series in enumerate(cells)}, "line": line})
    if not problems:
        return block.with_columns(problem=pl.lit(None, pl.String))
    return block.with_columns(problem=pl.col("line").replace_strict(problems, default=None))


class Table(ABC):
    """Rows of text under named columns. Get one from `open_table`."""

    name: str
    path: Path | None = None
    format = "csv"
    unit = "row"
    columns: list[str]
    claimed: frozenset[str] = frozenset()
    """The folded names that the user gave for some role."""

    @abstractmethod
    def checksum(self) -> str:
        """The SHA-256 of the content."""

    @abstractmethod
    def blocks(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """All rows of these columns, in pieces of any size, as `make_block` makes them."""

    def where(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def find(self, role: str, given: str | None = None, *, required: bool = False) -> str | None:
        """The column that the user named or, if none, the one with a common name for this role."""
        ours = machine_column(self.columns)
        if given is not None:
            found = self._named(given, role)
            if found == ours and role in ("score", "label"):
                raise InputError(
                    f'{self.name}: "{found}" holds scores that aes-triage gave, not a person\'s. '
                    f"Name a column of human scores with --{role}-column."
                )
            return found
        if role == "predicted" and ours:
            return ours
        names = COMMON_NAMES.get(role, ())
        candidates = [column for column in self.columns if fold(column) in names and column != ours]
        free = [column for column in self.columns if fold(column) not in self.claimed]
        if not candidates and (likely := likely_column(role, free)):
            log.info(f'{self.name}: taking "{printable(likely)}" as the {role} column.')
            return likely
        if not candidates and required:
            raise InputError(
                f"{self.name} has no {role} column. Its columns are {listed(self.columns)}. "
                f'Name one with --{role}-column, or head it "{names[0] if names else role}".'
            )
        return self._only(candidates, role) if candidates else None

    def _named(self, given: str, role: str) -> str:
        if given in self.columns:
            return given
        candidates = [column for column in self.columns if fold(column) == fold(given)]
        if not candidates:
            raise InputError(
                f'{self.name} has no column "{printable(given)}". '
                f"Its columns are {listed(self.columns)}. Correct {_option(role)}."
            )
        return self._only(candidates, role)

    def _only(self, candidates: list[str], role: str) -> str:
        if len(candidates) > 1:
            raise InputError(
                f"{self.name} has more than one {role} column: {listed(candidates)}. "
                f"Choose with {_option(role)}."
            )
        return candidates[0]

    def batches(self, columns: Mapping[str, str | None], *, rows: int = 4096) -> Iterator[pl.DataFrame]:
        """Stream every row, as String columns (output name -> source column) plus `line` and `problem`.

        A batch ends after `rows` rows or at a cap on its bytes, so its bounds depend on the content alone.
        """
        held = pl.DataFrame()
        for block in self._checked(columns):
            held = held.vstack(block) if held.width else block
            while (count := _batch_rows(held, rows)) < held.height:
                yield held.head(count).drop(_SIZE).rechunk()
                held = held.slice(count)
        if held.height:
            yield held.drop(_SIZE).rechunk()

    def read(self, columns: Mapping[str, str | None]) -> pl.DataFrame:
        """Every row at once, as in `batches`. A row with a problem is an error."""
        schema = {**dict.fromkeys(columns, pl.String), "line": pl.Int64, "problem": pl.String}
        blocks = [pl.DataFrame(schema=schema)]
        for block in self._checked(columns):
            if (problem := block["problem"].drop_nulls().first()) is not None:
                raise InputError(f"{self.name}: {problem!s}")
            blocks.append(block.drop(_SIZE))
        return pl.concat(blocks).rechunk()

    def _checked(self, columns: Mapping[str, str | None]) -> Iterator[pl.DataFrame]:
        sources = list(dict.fromkeys(column for column in columns.values() if column is not None))
        places = {column: str(place) for place, column in enumerate(sources)}
        outputs = {
            name: pl.lit(None, pl.String) if column is None else pl.col(places[column])
            for name, column in columns.items()
        }
        if "text" in outputs:
            outputs["text"] = pl.when(pl.col("problem").is_null()).then(outputs["text"])
        total, broken, first = 0, 0, None
        for block in self.blocks([self._named(column, "column") for column in sources]):
            block = self._limit_cells(block, list(places.values()))
            problems = block["problem"].drop_nulls()
            total, broken, first = total + block.height, broken + len(problems), first or problems.first()
            if total >= limits.EARLY_VERDICT_ROWS:
                self._refuse_if_mostly_broken(total, broken, first)
            yield block.select(
                *(cell.alias(name) for name, cell in outputs.items()), "line", "problem", _SIZE
            )
        self._refuse_if_mostly_broken(total, broken, first)

    def _limit_cells(self, block: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        """Null the empty cells and those past the limit, and note the size of each row."""
        cells = [pl.col(name) for name in names]
        size = pl.sum_horizontal(pl.lit(0, pl.Int64), *(cell.str.len_bytes() for cell in cells))
        block = block.with_columns(*(pl.when(cell != "").then(cell) for cell in cells), size.alias(_SIZE))
        if not (block[_SIZE] > limits.CELL_CHARS).any():
            return block
        large = [cell.str.len_chars() > limits.CELL_CHARS for cell in cells]
        advice = f"has a cell of over {limits.CELL_CHARS:,} characters, the limit. Shorten or remove it."
        problem = pl.when(pl.any_horizontal(large)).then(pl.format(f"{self.unit} {{}} {advice}", "line"))
        return block.with_columns(
            *(pl.when(~over).then(cell) for over, cell in zip(large, cells, strict=True)),
            pl.coalesce("problem", problem),
        )

    def _refuse_if_mostly_broken(self, total: int, broken: int, first: object) -> None:
        if broken * 2 > total:
            raise InputError(f"{self.name} is mostly unreadable ({broken:,} of {total:,} rows): {first}")


def _batch_rows(held: pl.DataFrame, rows: int) -> int:
    """How many of the held rows fit one batch."""
    sizes = held[_SIZE].head(rows)
    if sizes.sum() <= limits.BATCH_BYTES:
        return len(sizes)
    return max(1, int((sizes.cum_sum() <= limits.BATCH_BYTES).sum()))


def _option(role: str) -> str:
    return {"rater": "--rater-columns", "column": "the option that names it"}.get(role, f"--{role}-column")
