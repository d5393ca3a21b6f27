"""The command line. Each command's module parses options, calls the function of its name, and prints."""

import errno
import logging
import os
import signal
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, NoReturn

import typer

import aes_triage
from aes_triage.cli.settings import Command
from aes_triage.errors import ExitCode, TriageError
from aes_triage.progress import log, printable, show_bars


class _Log(logging.Handler):
    """Looks up stderr for each line, since a progress bar stands in for it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr, flush=True)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"aes-triage {aes_triage.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Score written answers, say how sure each score is, and send the doubtful ones to people."""


def build_app(commands: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in commands:
        app.command(name, cls=Command)(import_module(f"aes_triage.cli.{name}").command)
    return app


def main() -> None:
    log.addHandler(_Log())
    log.setLevel(logging.INFO)
    log.propagate = False
    # A cluster's failure is told in one line, without Dask's own tracebacks.
    logging.getLogger("distributed.client").disabled = True
    show_bars.set(sys.stderr.isatty())
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # As a container's first process, a program without a handler would ignore SIGTERM.
    # An exception could be swallowed on its way out, and every write is safe against sudden death.
    signal.signal(signal.SIGTERM, lambda number, frame: os._exit(128 + number))
    first = sys.argv[1:2]
    named = [name for name in aes_triage.COMMANDS if [name] == first]
    try:
        build_app(named if named or first == ["--version"] else aes_triage.COMMANDS)(prog_name="aes-triage")
    except TriageError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        _fail(_explained(error), ExitCode.FAILED)


def _explained(error: OSError) -> str:
    place = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        fix = "Free some space, and run the same command again."
    elif isinstance(error, PermissionError) or error.errno == errno.EROFS:
        fix = "Check the permissions, close the file in other programs, or pass another --out."
    else:
        fix = "Check the path and the disk, and run the same command again."
    return f"{place}{error.strerror or error}. {fix}"


def _fail(message: str, code: ExitCode) -> NoReturn:
    log.error(message)
    sys.exit(code)
