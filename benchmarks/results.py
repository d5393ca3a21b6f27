"""Keeping each finished step of a benchmark, so that it resumes, and printing tables."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from aes_triage.files import whole_file

FOLDER = Path("benchmark-results")


def once(path: Path, step: Callable[[], Any]) -> Any:
    """The step's result, from `path` if an earlier run finished it."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        result = step()
        with whole_file(path) as partial:
            partial.write_text(json.dumps(result))
    return json.loads(path.read_text())


def print_table(rows: Sequence[dict[str, Any]]) -> None:
    """As Markdown, ready for the docs."""
    lines = [list(rows[0]), ["---"] * len(rows[0])]
    lines += [[f"{v:.4g}" if isinstance(v, float) else str(v) for v in row.values()] for row in rows]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), end="\n\n", flush=True)
