"""The log and the progress bars. Both go to stderr, and neither ever holds a student's text."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("aes_triage")
show_bars: ContextVar[bool] = ContextVar("show_bars", default=False)


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar while the block runs, if bars are on. Yields a function that advances it."""
    if not show_bars.get():
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bars:
        bar = bars.add_task(escape(printable(description)), total=total)
        yield lambda steps: bars.advance(bar, steps)


def printable(value: object) -> str:
    """A user's value with control characters spelled out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() or c == "\u3000" else repr(c)[1:-1] for c in str(value))
