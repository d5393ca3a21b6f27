"""What users stored with a release must open in every later one. Never rebuild these; add new ones."""

import shutil
from pathlib import Path

import polars as pl
import pytest

FIXTURES = sorted((Path(__file__).parent / "fixtures").glob("format-*"))


@pytest.fixture(params=FIXTURES, ids=lambda path: path.name)
def stored(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return pl.read_ndjson(tmp_path / "run/scores.jsonl")


def test_there_is_a_fixture_for_the_current_format():
    from aes_triage.inference.model import FORMAT

    assert f"format-{FORMAT}" in [path.name for path in FIXTURES]


def test_a_stored_model_gives_the_scores_that_it_gave(cli, stored, tmp_path):
    cli("score", "essays.jsonl", "--model", "model", "--out", "again")
    again = pl.read_ndjson(tmp_path / "again/scores.jsonl")
    assert again.select("id", "score", "reason").equals(stored.select("id", "score", "reason"))
    for column in ("confidence", "expected_score", "data_uncertainty", "model_uncertainty"):
        assert again[column].to_list() == pytest.approx(stored[column].to_list(), abs=1e-3)


def test_a_stored_run_can_be_merged_analysed_and_decided_again(cli, stored, tmp_path):
    review = pl.read_csv(tmp_path / "run/review.csv").with_columns(human_score=2)
    review.write_csv(tmp_path / "filled.csv")
    cli("merge", "run", "filled.csv")
    final = pl.read_csv(tmp_path / "run/final.csv")
    assert final["id"].equals(stored["id"])
    assert (final["source"] == "human").sum() == len(review) > 0
    assert "open" not in final["source"]
    cli("analyze", "run")
    cli("triage", "run", "--defer-below", "0")
    again = pl.read_ndjson(tmp_path / "run/scores.jsonl")
    assert again["confidence"].equals(stored["confidence"])
    assert (again["decision"] == "accept").equals(stored["score"].is_not_null(), check_names=False)
