"""What every command gets for free: `--quiet`, `--config`, and options from the environment."""

import logging
import tomllib
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from aes_triage import COMMANDS
from aes_triage.errors import InputError
from aes_triage.progress import log, show_bars

PREFIX = "AES_TRIAGE"
POLICIES = ("defer_below", "max_error", "review_budget")
SOURCES = ("COMMANDLINE", "ENVIRONMENT", "DEFAULT_MAP")
"""Where a value may come from, the strongest first."""


def _key(name: str) -> str:
    return name.removeprefix("--").replace("-", "_")


def _options(command: Any) -> dict[str, Any]:
    """A command's options, by the name that users type."""
    return {_key(max(one.opts, key=len)): one for one in command.params if one.param_type_name == "option"}


def _read_config(ctx: typer.Context, path: Path | None) -> None:
    """Keys at the top serve every command that has the option, and a `[score]` table serves `score`."""
    if path is None:
        return
    try:
        config = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"--config {path} cannot be read as TOML: {error}. Correct the file.") from None
    options, own = _options(ctx.command), config.get(str(ctx.command.name), {})
    common = {
        _key(key): value for key, value in config.items() if not (key in COMMANDS and isinstance(value, dict))
    }
    own = {_key(key): value for key, value in own.items()} if isinstance(own, dict) else {}
    unknown = (own.keys() - options.keys()) or (
        common.keys() - options.keys() and common.keys() - _all_options()
    )
    if unknown:
        raise InputError(
            f'{path}: "{min(unknown)}" is no option of {ctx.command.name}. Correct or remove it.'
        )
    if own.keys() & POLICIES:
        common = {key: value for key, value in common.items() if key not in POLICIES}
    values = {key: value for key, value in (common | own).items() if key in options}
    ctx.default_map = {
        options[key].name: _as_typed(value, options[key].multiple) for key, value in values.items()
    }


def _all_options() -> set[str]:
    from aes_triage.cli import build_app

    group: Any = typer.main.get_command(build_app(COMMANDS))
    return {key for command in group.commands.values() for key in _options(command)}


def _as_typed(value: object, multiple: bool) -> object:
    """A TOML value as it would be typed. A table stands for `PROMPT=VALUE` entries."""
    if isinstance(value, dict):
        value = [f"{prompt}={one}" for prompt, one in value.items()]
    entries = [str(one) for one in (value if isinstance(value, list) else [value])]
    return entries if multiple else value if isinstance(value, bool) else ",".join(entries)


def _shared(
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print only warnings, errors and --json.")
    ] = False,
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", is_eager=True, callback=_read_config, help="Read options from a TOML file."
        ),
    ] = None,
) -> None:
    """Only its signature is used."""


class Command(TyperCommand):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        shared = typer.Typer(add_completion=False)
        shared.command()(_shared)
        self.params += typer.main.get_command(shared).params
        for key, option in _options(self).items():
            option.envvar = [f"{PREFIX}_{self.name}_{key}".upper(), f"{PREFIX}_{key}".upper()]
            option.show_envvar = False

    def invoke(self, ctx: Any) -> Any:
        del ctx.params["config"]
        _keep_strongest_policy(ctx)
        if not ctx.params.pop("quiet"):
            return super().invoke(ctx)
        log.setLevel(logging.WARNING)
        show_bars.set(False)
        if (json := _options(self).get("json")) and ctx.params[json.name]:
            return super().invoke(ctx)
        with redirect_stdout(StringIO()):
            return super().invoke(ctx)


def _keep_strongest_policy(ctx: Any) -> None:
    """A policy on the command line replaces another in the environment or a file, as one value would."""
    given = [name for name in POLICIES if ctx.params.get(name) is not None]
    strengths = {name: SOURCES.index(ctx.get_parameter_source(name).name) for name in given}
    for name, strength in strengths.items():
        if strength > min(strengths.values()):
            ctx.params[name] = None
