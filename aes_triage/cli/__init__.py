"""The command line. Each command's module parses options, calls the function of its name, and prints."""

import sys
from importlib import import_module

import typer

from aes_triage import COMMANDS
from aes_triage.errors import TriageError
from aes_triage.progress import printable


def main() -> None:
    import logging

    logging.basicConfig(format="%(message)s")
    logging.getLogger("aes_triage").setLevel(logging.INFO)
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(lambda: None)
    for name in [name for name in COMMANDS if name in sys.argv[1:2]] or COMMANDS:
        app.command(name)(import_module(f"aes_triage.cli.{name}").command)
    try:
        app()
    except TriageError as error:
        print(printable(error), file=sys.stderr)
        sys.exit(error.exit_code)
