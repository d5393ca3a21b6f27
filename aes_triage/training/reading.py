"""Reading scored answers from users' tables."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from aes_triage import per_prompt
from aes_triage.errors import InputError
from aes_triage.inference.model import UNNAMED, Prompt, find_prompts
from aes_triage.progress import log, printable
from aes_triage.scale import Scale, name_keys
from aes_triage.scale_option import parse_scale
from aes_triage.tables import Source, open_table
from aes_triage.text.tokens import tokenize_blocks
from aes_triage.training.examples import MIN_ANSWERS, Examples
from aes_triage.training.scales import infer_labels, infer_scale

MAX_PROMPTS = 5000
FILLED = pl.col("typed").str.strip_chars() != ""


def read_examples(
    data: Source | Sequence[Source],
    *,
    dev: Source | None = None,
    prompts: list[Prompt] | None = None,
    scale: per_prompt.Given = None,
    prompt_texts: Source | None = None,
    encoding: str | None = None,
    **columns: str | None,
) -> Examples:
    """Read one table or several. Rows of `dev` get the role `calibrate`, and all others `fit`.

    `columns` are the `*_column` options. Given a model's `prompts`, their scales hold; otherwise they
    come from `scale` or from the scores.
    """
    sources = [(source, "fit") for source in ([data] if isinstance(data, Source) else data)]
    sources += [] if dev is None else [(dev, "calibrate")]
    named = {option.removesuffix("_column"): name for option, name in columns.items()}
    rows = _usable(pl.concat(_read(source, role, named, encoding) for source, role in sources))
    names = [prompt.name for prompt in prompts] if prompts else _prompt_names(rows)
    rows = rows.with_columns(prompt=find_prompts(names, rows["name"]), order=pl.int_range(pl.len()))
    if stray := rows.filter(pl.col("prompt").is_null()).head(1).to_dicts():
        typed = printable((stray[0]["name"] or "")[:40])
        raise InputError(f'{stray[0]["place"]}: prompt "{typed}" is none of the model\'s. Correct the row.')

    by_index = rows.partition_by("prompt", as_dict=True)
    parts = {name: by_index.get((index,), rows.clear()) for index, name in enumerate(names)}
    for name, part in parts.items():
        _check_enough(part, _whose(name))
    scales = [prompt.scale for prompt in prompts] if prompts else _scales(parts, scale)
    levels = [_levels(part, on, _whose(name)) for (name, part), on in zip(parts.items(), scales, strict=True)]
    counts = [
        np.bincount(level, minlength=len(on)).tolist() for level, on in zip(levels, scales, strict=True)
    ]
    known = (
        [replace(prompt) for prompt in prompts]
        if prompts
        else list(map(Prompt, names, scales, counts, strict=True))
    )
    rows = pl.concat(parts.values()).with_columns(level=pl.concat(levels)).sort("order")
    rows = rows.with_columns(group=pl.col("order").min().over("prompt", "key"))
    wordings = {} if prompt_texts is None else _wordings(prompt_texts, names, encoding)
    return Examples(rows.select("text", "prompt", "level", "group", "typical", "role"), known, wordings)


def _read(source: Source, role: str, named: dict[str, str | None], encoding: str | None) -> pl.DataFrame:
    table = open_table(source, encoding=encoding, expect=[name for name in named.values() if name])
    if named.get("score") and named.get("label"):
        raise InputError("Pass --score-column for ordered scores or --label-column for classes, not both.")
    score = None if named.get("label") else table.find("score", named.get("score"))
    label = None if named.get("score") else table.find("label", named.get("label"))
    if score and label:
        raise InputError(
            f'{table.name} has both "{printable(score)}" and "{printable(label)}". Say which to learn: '
            "--score-column for ordered scores, or --label-column for classes."
        )
    columns = {
        "text": table.find("text", named.get("text"), required=True),
        "name": table.find("prompt", named.get("prompt")),
        "typed": label or score or table.find("score", required=True),
        "selection": next((name for name in table.columns if name.strip().lower() == "selection"), None),
    }
    return table.read(columns).select(
        "text",
        "name",
        "typed",
        typical=pl.col("selection").str.strip_chars().str.to_lowercase().ne_missing("deferred"),
        place=table.where(0).removesuffix("0") + pl.col("line").cast(pl.String),
        role=pl.lit(role),
        # What merge wrote is headed `human_score`, whether it holds scores or labels.
        labelled=pl.lit(None if columns["selection"] and not label else label is not None, pl.Boolean),
    )


def _usable(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with a score and a text, and a `key` that duplicates share, whatever their case and spaces."""
    scored = rows.filter(FILLED)
    keys = [
        hashlib.blake2b(words.tobytes(), digest_size=8).digest() if len(words) else None
        for tokens in tokenize_blocks(scored["text"].fill_null("").to_list())
        for words in np.split(tokens.word, tokens.bounds[1:-1])
    ]
    usable = scored.with_columns(key=pl.Series(keys, dtype=pl.Binary)).drop_nulls("key")
    for left_out, what in ((len(rows) - len(scored), "score"), (len(scored) - len(usable), "text")):
        if left_out:
            log.warning(f"Left out {left_out:,} of {len(rows):,} rows because their {what} is blank.")
    if usable.is_empty():
        raise InputError("No row has both a text and a score. Check --text-column and --score-column.")
    if usable["labelled"].drop_nulls().n_unique() > 1:
        raise InputError("One file has scores and another has labels. Give their columns the same name.")
    return usable.with_columns(pl.col("labelled").any())


def _prompt_names(rows: pl.DataFrame) -> list[str]:
    """In natural order, each as it was first spelled."""
    typed = rows.select(pl.col("name").fill_null("").str.strip_chars(), "place")
    firsts = typed.with_columns(key=name_keys(typed["name"])).unique("key", keep="first", maintain_order=True)
    names = firsts["name"].to_list()
    if UNNAMED in names and len(names) > 2:
        raise InputError(f"{firsts['place'][names.index(UNNAMED)]}: the prompt is blank. Fill it in.")
    if len(names) > MAX_PROMPTS:
        raise InputError(
            f"There are {len(names):,} prompts, and the limit is {MAX_PROMPTS:,}. Check --prompt-column."
        )
    return sorted(set(names) - {UNNAMED}, key=lambda name: name.zfill(12) if name.isdigit() else name) or [
        UNNAMED
    ]


def _check_enough(rows: pl.DataFrame, whose: str) -> None:
    if (count := rows.filter("typical")["key"].n_unique()) < MIN_ANSWERS:
        deferred = (
            "" if rows["typical"].all() else " Deferred items do not count: give the first training file too."
        )
        raise InputError(
            f"{whose} rows have {count} different scored answers, and {MIN_ANSWERS} is the least. "
            f"Add more, or remove them.{deferred}"
        )


def _whose(prompt: str) -> str:
    return f"Prompt {printable(prompt)}'s" if prompt else "The"


def _scales(parts: dict[str, pl.DataFrame], option: per_prompt.Given) -> list[Scale]:
    """Where all of a prompt's scores are the same, it takes the commonest scale that has that score."""
    given = per_prompt.parse(option, "--scale", list(parts))
    scales = [_scale(rows, given.get(name), _whose(name)) for name, rows in parts.items()]
    shown = [scale for scale, _ in Counter(scales).most_common() if len(scale) > 1]
    for index, (name, rows) in enumerate(parts.items()):
        if len(scales[index]) == 1:
            fitting = [scale for scale in shown if not scale.locate(rows["typed"]).has_nulls()]
            if not fitting:
                raise InputError(
                    f'{_whose(name)} answers all have the score "{printable(scales[index])}", which shows no '
                    "scale. Add answers with other scores, or pass --scale."
                )
            scales[index] = fitting[0]
    return scales


def _scale(rows: pl.DataFrame, given: str | None, whose: str) -> Scale:
    if given:
        return parse_scale(given)
    return (
        infer_labels(rows["typed"], whose)
        if rows["labelled"][0]
        else infer_scale(rows["typed"], rows["place"])
    )


def _levels(rows: pl.DataFrame, scale: Scale, whose: str) -> pl.Series:
    levels = scale.locate(rows["typed"])
    if levels.has_nulls():
        row = rows.filter(levels.is_null()).row(0, named=True)
        raise InputError(
            f'{row["place"]}: score "{printable(row["typed"][:40])}" is not on {whose[0].lower()}{whose[1:]} '
            f"scale ({printable(scale)}). Correct the row, or pass --scale."
        )
    return levels


def _wordings(source: Source, names: list[str], encoding: str | None) -> dict[int, str]:
    table = open_table(source, encoding=encoding)
    columns = {
        "name": table.find("prompt", required=len(names) > 1),
        "text": table.find("text", required=True),
    }
    rows = table.read(columns).drop_nulls("text")
    rows = rows.with_columns(prompt=find_prompts(names, rows["name"])).drop_nulls("prompt")
    if rows.is_empty():
        raise InputError(f"{table.name} has the text of none of these prompts. Check its prompt column.")
    return dict(rows.group_by("prompt").agg(pl.col("text").str.join("\n")).iter_rows())
