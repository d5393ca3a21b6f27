"""Reading the chosen items' texts, and finding the patterns in them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import polars as pl

from aes_triage.analysis.patterns import Pattern
from aes_triage.analysis.words import Passages
from aes_triage.progress import task
from aes_triage.runs.run import Run
from aes_triage.runs.scores import CARRIED
from aes_triage.text.language import detect_language
from aes_triage.text.tokens import blocks, tokenize

PHRASES = "words and phrases"
BLOCK_CHARS = 1_000_000


@dataclass
class Examined:
    items: pl.DataFrame
    """The selection's, with `id`, `text`, `language` and `spaced` (see `Passages.spaced`)."""
    flags: pl.DataFrame
    """A column for each pattern that was sought. It is null for items in a language that it does not suit."""
    missing: dict[str, str] = field(default_factory=dict)
    """For each pattern that was skipped, the package that it lacks."""


def examine(run: Run, items: pl.DataFrame, patterns: Sequence[Pattern]) -> Examined:
    """Only these items are tagged, a block at a time."""
    items = _with_languages(_with_texts(run, items, patterns)).sort("language", "row")
    missing: dict[str, str] = {}
    spaced, flags = [], []
    with task("Reading", len(items)) as advance:
        for (language,), part in items.group_by("language", maintain_order=True):
            suited = [p for p in patterns if not p.languages or language in p.languages]
            for block in blocks(part["text"].str.len_chars().to_numpy(), BLOCK_CHARS):
                texts, found = Passages(part[block], language), {}
                for pattern in suited:
                    with _skipping(pattern.name, missing):
                        found[pattern.name] = pattern.find(texts)
                words = pl.repeat(None, len(texts.items), dtype=pl.String, eager=True)
                with _skipping(PHRASES, missing):
                    words = texts.spaced()
                flags.append(pl.DataFrame(found))
                spaced.append(words)
                advance(len(words))
    every = pl.concat(flags, how="diagonal").to_dict()
    kept = [every[p.name] for p in patterns if p.name in every and p.name not in missing]
    return Examined(items.with_columns(spaced=pl.concat(spaced)), pl.DataFrame(kept), missing)


@contextmanager
def _skipping(name: str, missing: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        missing[name] = str(error.name)


def _with_texts(run: Run, items: pl.DataFrame, patterns: Sequence[Pattern]) -> pl.DataFrame:
    columns = list(dict.fromkeys(pattern.column for pattern in patterns if pattern.column))
    wanted = pl.col("row").is_in(items["row"].implode())
    texts = pl.concat(batch.filter(wanted) for batch in run.texts(columns))
    texts = texts.rename({name: CARRIED + name for name in columns})
    names = run.items().select("row", "id", "line").filter(wanted).collect()
    return items.join(names, on="row").join(texts, on="row").sort("row")


def _with_languages(items: pl.DataFrame) -> pl.DataFrame:
    """A prompt's answers are taken to be in one language."""
    openings = items.sort("draw").group_by("prompt").agg(pl.col("text").head(40).str.head(500))
    languages = {prompt: detect_language(tokenize(texts)).code for prompt, texts in openings.iter_rows()}
    return items.with_columns(language=pl.col("prompt").replace_strict(languages))
