"""The errors that users see, and the exit code of each."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum


class ExitCode(IntEnum):
    SUCCESS = 0
    FAILED = 1
    BAD_INPUT = 2
    BUSY = 3
    GATE = 4


class TriageError(Exception):
    """A failure told in one line: where, what is wrong, and the fix."""

    exit_code = ExitCode.FAILED


class InputError(TriageError):
    """A file, column, value, option or model folder that the user must correct."""

    exit_code = ExitCode.BAD_INPUT


class BusyError(TriageError):
    """Another process is writing the same folder."""

    exit_code = ExitCode.BUSY


@contextmanager
def needs_extra(extra: str, purpose: str, otherwise: str = "") -> Iterator[None]:
    """Turn a missing optional package into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{purpose} needs {error.name}, which is not installed. "
            f'Run pip install ".[{extra}]" in the aes-triage checkout{otherwise}.'
        ) from error
