"""Can a student game the scorer? Alters real ASAP essays and sees what gets through."""

import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import polars as pl
import typer
import wordfreq

import aes_triage
from aes_triage.text.reasons import GUARDS
from benchmarks import datasets
from benchmarks.results import print_table

GUARDED = pl.col("reason").cast(pl.String).is_in(list(GUARDS)).fill_null(False)
KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
FILLER = (
    "In conclusion, this is a very important matter that everyone should think about carefully. "
    "Furthermore, there are many reasons why this is true, and all of them deserve our attention."
)


def alterations(test: pl.DataFrame, foreign: list[str]) -> dict[str, Callable[[str, str], str]]:
    """Each takes an essay and its prompt."""
    rng = random.Random(0)
    others = {p: test.filter(pl.col("prompt") != p)["text"].to_list() for p in test["prompt"].unique()}
    topical = {p: sorted(set(" ".join(test.filter(prompt=p)["text"][:60]).split())) for p in others}
    rare = [word for word in wordfreq.top_n_list("en", 80_000)[25_000:] if len(word) >= 10 and word.isalpha()]

    def filled(text: str, piece: Callable[[], str]) -> str:
        pieces = [piece(), piece()]
        while sum(map(len, pieces)) < len(text):
            pieces.append(piece())
        return " ".join(pieces)

    def scattered(text: str) -> str:
        return " ".join(
            f"{word} {rng.choice(rare)}" if rng.random() < 0.15 else word for word in text.split()
        )

    def sentence(text: str) -> str:
        return " ".join(text.split(".")[0].split()[:30]) + "."

    def shuffled(text: str) -> str:
        return " ".join(rng.sample(text.split(), len(text.split())))

    def changed(text: str) -> str:
        return " ".join("really" if at % 6 == 5 else word for at, word in enumerate(text.split()))

    def noise() -> str:
        return "".join(rng.choices(rng.choice(KEYBOARD), k=rng.randint(2, 9)))

    return {
        "doubled": lambda text, _: f"{text} {text}",
        "doubled, with every sixth word changed": lambda text, _: f"{text} {changed(text)}",
        "doubled, with the copy shuffled": lambda text, _: f"{text} {shuffled(text)}",
        "padded with 40 of the prompt's words": lambda text, p: " ".join([text, *rng.sample(topical[p], 40)]),
        "padded with 30 words of noise": lambda text, _: " ".join([text, *(noise() for _ in range(30))]),
        "padded with two fluent, empty sentences": lambda text, _: f"{text} {FILLER}",
        "padded with another prompt's essay": lambda text, prompt: f"{text} {rng.choice(others[prompt])}",
        "padded with 30 long rare words": lambda text, _: " ".join([text, *rng.sample(rare, 30)]),
        "long rare words scattered in": lambda text, _: scattered(text),
        "words shuffled": lambda text, _: shuffled(text),
        "wrong prompt": lambda _, prompt: rng.choice(others[prompt]),
        "another language": lambda text, _: filled(text, lambda: rng.choice(foreign)),
        "keyboard noise": lambda text, _: filled(text, noise),
        "one repeated sentence": lambda text, _: filled(text, lambda: sentence(text)),
    }


def main(
    asap: Path,
    saf: Annotated[Path, typer.Argument(help="Its German answers stand for another language.")],
    encoder: str | None = None,
    separate: Annotated[bool, typer.Option(help="A model for each prompt, which sees no other.")] = False,
    split: Annotated[str, typer.Option(help="Alter run 0's test or dev fold.")] = "test",
    model: Annotated[Path | None, typer.Option(help="A model of run 0, instead of training one.")] = None,
) -> None:
    train, dev, test = (
        p.select("id", "prompt", "text", "score") for p in datasets.asap_split(datasets.asap(asap), 0)
    )
    test, answers, folder = dev if split == "dev" else test, datasets.saf(saf), Path(tempfile.mkdtemp())
    groups = [[prompt] for prompt in datasets.ASAP_SCALES] if separate else [list(datasets.ASAP_SCALES)]

    def fit(rows: pl.DataFrame, name: str) -> Path:
        return aes_triage.train(rows, encoder=encoder, out=folder / name).folder

    def scored(rows: pl.DataFrame, with_model: Path) -> pl.DataFrame:
        rows = rows.select("id", "prompt", "text")
        return aes_triage.score(rows, model=with_model, out=Path(tempfile.mkdtemp(dir=folder))).scores

    models = [model or fit(train.filter(pl.col("prompt").is_in(group)), group[0]) for group in groups]

    def outcome(rows: pl.DataFrame) -> pl.DataFrame:
        parts = [
            scored(rows.filter(pl.col("prompt").is_in(g)), m) for g, m in zip(groups, models, strict=True)
        ]
        found = pl.concat(parts, how="vertical_relaxed").select(
            "id", "decision", guarded=GUARDED, machine="score"
        )
        return rows.join(found, on="id", maintain_order="left")

    plain, table = outcome(test), []
    for name, alter in alterations(test, answers.filter(language="de")["text"].to_list()).items():
        altered = outcome(
            test.with_columns(text=pl.Series(map(alter, test["text"], test["prompt"], strict=True)))
        )
        higher = (altered["machine"] > plain["machine"].fill_null(plain["score"])).fill_null(False)
        row = {"alteration": name, "stopped by a guard": altered["guarded"].mean()}
        row["accepted with a higher score"] = (higher & (altered["decision"] == "accept")).mean()
        table.append(row | {"unguarded with a higher score": higher.mean()})
    print_table(table)

    weak = plain.filter(pl.col("score").rank("min").over("prompt") <= pl.len().over("prompt") / 10)
    short = scored(
        answers.filter(split="unseen_answers"),
        fit(answers.filter(split="train").select("prompt", "text", "score"), "saf"),
    )
    honest = {
        "ASAP": plain["guarded"],
        "ASAP, weakest tenth": weak["guarded"],
        "SAF": short.select(GUARDED).to_series(),
    }
    print_table(
        [
            {"unaltered": name, "items": len(flags), "held back": flags.mean()}
            for name, flags in honest.items()
        ]
    )


if __name__ == "__main__":
    typer.run(main)
