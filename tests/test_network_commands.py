"""Fine-tuning, exporting and scoring as a user does them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from network_support import graded, tiny_encoder

import aes_triage
from aes_triage.errors import InputError
from aes_triage.inference.model import load_model
from aes_triage.training.networks.checkpoint import load_checkpoint

QUICK = {"epochs": 6, "learning_rate": 3e-3, "head_learning_rate": 1e-2, "max_tokens": 48}
GRADED = graded(160)


@pytest.fixture(scope="module")
def ensemble(tmp_path_factory):
    """A trained model folder, whose encoder is gone."""
    folder = tmp_path_factory.mktemp("ensemble")
    encoder = tiny_encoder(folder / "encoder")
    aes_triage.train(GRADED, out=folder / "model", method="ensemble", members=2, encoder=encoder, **QUICK)
    shutil.rmtree(encoder)
    return folder / "model"


def test_a_hybrid_trains_and_then_scores_without_torch(cli, tmp_path):
    GRADED.write_csv(tmp_path / "graded.csv")
    (essays := graded(60, seed=1)).write_ndjson(tmp_path / "essays.jsonl")
    settings = [f"--{name.replace('_', '-')}={value}" for name, value in QUICK.items()]
    cli(
        "train",
        "graded.csv",
        "--method",
        "hybrid",
        "--encoder",
        tiny_encoder(tmp_path / "encoder"),
        *settings,
    )
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    cli("score", "essays.jsonl", "--no-guards", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    scores = pl.read_ndjson(tmp_path / "essays.triage/scores.jsonl")
    assert (scores["score"] == essays["score"]).mean() > 0.8
    assert scores["model_uncertainty"].mean() > 0.001


def test_export_calibrates_on_the_rows_that_train_held_out(cli, ensemble, tmp_path):
    GRADED.reverse().write_csv(tmp_path / "graded.csv")
    cli("export", f"{ensemble}.checkpoint", "--data", "graded.csv", "--out", "fast", "--distil")
    trained, fast = load_model(ensemble), load_model(tmp_path / "fast")
    assert [graph.name for graph in fast.graphs] == ["distilled-cpu", "distilled-cuda", "cpu", "cuda"]
    assert [len(graph.spec["files"]) for graph in fast.graphs] == [1, 1, 2, 2]
    assert {len(fast.held_out(graph)) for graph in fast.graphs} == {len(trained.held_out(trained.graphs[0]))}
    assert len({json.dumps(graph.calibrations) for graph in fast.graphs}) == 4
    assert min(graph.quality[0]["qwk"] for graph in fast.graphs) > 0.8


def test_export_takes_new_answers_but_no_deferred_ones(ensemble, tmp_path):
    fresh = graded(60, seed=2).with_columns(selection=pl.Series(["deferred"] * 20 + ["audit"] * 40))
    model = aes_triage.export(f"{ensemble}.checkpoint", data=fresh, out=tmp_path / "model", precision="int8")
    assert len(model.held_out(model.graphs[0])) == 40


def test_export_refuses_what_it_cannot_use(ensemble, tmp_path):
    checkpoint = shutil.copytree(f"{ensemble}.checkpoint", tmp_path / "checkpoint")
    saved = load_checkpoint(checkpoint)
    roles = saved.roles(GRADED.with_columns(prompt=0))

    def refuses(message, source=checkpoint, data=GRADED, **options):
        with pytest.raises(InputError, match=message):
            aes_triage.export(source, data=data, out=tmp_path / "model", **options)
        assert not (tmp_path / "model").exists()

    refuses("0 answers that had no part in training", data=GRADED.filter(roles != "calibrate"))
    refuses("is not a checkpoint", source=ensemble)
    (checkpoint / "member-0/draws.safetensors").write_bytes(b"cut short")
    refuses("is damaged")
    (checkpoint / "tokenizer.json").write_text("{")
    refuses("is damaged")
    shutil.rmtree(checkpoint / "member-1")
    refuses("unfinished")


def test_the_gpu_checks_train_without_polars_and_say_what_they_skip(tmp_path):
    essays = GRADED.select(essay="text", essay_set=1, domain1_score="score", test_fold=pl.int_range(160) % 5)
    essays.write_ndjson(tmp_path / "asap.jsonl")
    script = "import sys; sys.modules['polars'] = None; from benchmarks.gpu_checks import main; main()"
    options = [
        "--asap",
        tmp_path / "asap.jsonl",
        "--encoder",
        tiny_encoder(tmp_path),
        "--device=cpu",
        "--seconds=0",
    ]
    printed = subprocess.check_output(
        [sys.executable, "-c", script, *options], cwd=Path(__file__).parents[1], text=True
    )
    assert "hybrid: uncalibrated QWK" in printed
    assert "SKIPPED 14 of 15 runs" in printed
    assert "scoring: SKIPPED" in printed
