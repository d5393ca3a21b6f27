"""Score written answers, say how sure each score is, and send the doubtful ones to people."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from aes_triage.errors import BusyError, InputError, TriageError

if TYPE_CHECKING:
    from aes_triage.commands.analyze import analyze
    from aes_triage.commands.evaluate import evaluate
    from aes_triage.commands.export import export
    from aes_triage.commands.merge import merge
    from aes_triage.commands.score import score
    from aes_triage.commands.train import train
    from aes_triage.commands.triage import triage

__version__ = "0.1.0"
__all__ = [
    "BusyError",
    "InputError",
    "TriageError",
    "analyze",
    "evaluate",
    "export",
    "merge",
    "score",
    "train",
    "triage",
]

COMMANDS = ("train", "export", "score", "triage", "merge", "evaluate", "analyze")


def __getattr__(name: str) -> Any:
    """Import a command on first use, so that none pays for another's libraries."""
    if name not in COMMANDS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"aes_triage.commands.{name}"), name)
