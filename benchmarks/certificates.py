"""Is `--max-error` kept? Trains and certifies on many small synthetic data sets whose truth is known."""

import tempfile
from pathlib import Path
from statistics import mean

import numpy as np
import polars as pl
import typer
from scipy.special import ndtr

import aes_triage
from benchmarks.results import FOLDER, once, print_table

WORDS = np.array([a + b + c + d for a in "bdgk" for b in "aeiou" for c in "lmnr" for d in "aio"])
CUTS = np.array([-np.inf, -0.5, 0.6, np.inf])
RATER_NOISE = 0.4
BATCH = 50


def answers(count: int, seed: int) -> tuple[pl.DataFrame, np.ndarray]:
    """Answers whose length and words show their quality, and the chance of each score from a rater."""
    rng = np.random.default_rng(seed)
    quality = rng.normal(size=count)
    ranks = [rng.beta(np.exp(q / 3), 2, max(3, round(rng.normal(20 + 5 * q, 1.5)))) for q in quality]
    texts = [" ".join(WORDS[(rank * len(WORDS)).astype(int)]) + "." for rank in ranks]
    scores = np.searchsorted(CUTS, quality + rng.normal(0, RATER_NOISE, count)) - 1
    return pl.DataFrame({"text": texts, "score": scores}), np.diff(
        ndtr((CUTS - quality[:, None]) / RATER_NOISE)
    )


def simulate(seeds: range, rows: int, max_error: float, fresh: int = 2000) -> list[dict[str, float]]:
    """For each seed, the share of fresh answers that the policy accepts, and their true error rate."""
    batch, chances = answers(fresh, 10**6 + seeds.start)
    outcomes = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            model = aes_triage.train(answers(rows, seed)[0], encoder="none", out=Path(scratch) / "model")
            run = aes_triage.score(
                batch.select("text"), model=model.folder, out=Path(scratch) / "run", max_error=max_error
            )
            accepted = run.scores.with_row_index("at").filter(decision="accept")
        errors = 1 - chances[accepted["at"].to_numpy(), accepted["score"].cast(pl.Int64).to_numpy()]
        outcomes.append(
            {"coverage": len(accepted) / fresh, "risk": float(errors.mean()) if len(errors) else 0.0}
        )
    return outcomes


def main(
    runs: int = 1000, rows: int = 200, max_error: float = 0.2, out: Path = FOLDER / "certificates"
) -> None:
    outcomes = []
    for start in range(0, runs, BATCH):
        seeds = range(start, min(start + BATCH, runs))
        path = out / f"{rows}-{max_error}-{seeds.start}-{seeds.stop}.json"
        outcomes += once(path, lambda seeds=seeds: simulate(seeds, rows, max_error))
    figures = {
        "simulations": len(outcomes),
        "accepted anything": mean(outcome["coverage"] > 0 for outcome in outcomes),
        "broken": mean(outcome["risk"] > max_error for outcome in outcomes),
        "mean coverage": mean(outcome["coverage"] for outcome in outcomes),
    }
    print_table([figures])


if __name__ == "__main__":
    typer.run(main)
