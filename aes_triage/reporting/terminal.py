"""Tables and sentences on stdout, in which a user's words are never markup or control codes."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from aes_triage.progress import printable

MAX_ROWS = 60
PIPED_WIDTH = 160


def table(title: str, headers: Iterable[str], rows: Iterable[Iterable[str]], names: int = 1) -> Table:
    """The first `names` columns are words, and the others numbers."""
    heading = Text(printable(title), style="bold")
    made = Table(title=heading, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False)
    made.pad_edge, made.collapse_padding, made.min_width = False, True, len(title)
    for index, header in enumerate(headers):
        made.add_column(header, justify="left" if index < names else "right", overflow="fold")
    listed = list(rows)
    for row in listed[:MAX_ROWS]:
        made.add_row(*(Text(printable(cell)) for cell in row))
    if len(listed) > MAX_ROWS:
        made.caption = f"{len(listed) - MAX_ROWS:,} more rows are in the JSON."
    return made


def show(*parts: Table | str) -> None:
    """Print sentences, and the tables that have rows."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = PIPED_WIDTH
    for part in parts:
        if isinstance(part, str):
            console.print(printable(part), soft_wrap=True)
        elif part.row_count:
            console.print(part, "")
