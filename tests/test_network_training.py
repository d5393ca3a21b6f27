"""Fine-tuning and export, on tiny encoders."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from network_support import FOREIGN, GOOD, PLAIN, answer, examples, graded, tiny_encoder

from aes_triage.errors import InputError, TriageError
from aes_triage.inference.network import Network
from aes_triage.inference.outputs import paper_prediction
from aes_triage.training.networks import build, fitting, int8, pooled
from aes_triage.training.networks.agreement import compare
from aes_triage.training.networks.balance import balanced_weights
from aes_triage.training.networks.checkpoint import load_checkpoint
from aes_triage.training.networks.descent import Descent
from aes_triage.training.networks.distilling import distil
from aes_triage.training.networks.exporting import export_graphs
from aes_triage.training.networks.fine_tuning import fine_tune
from aes_triage.training.recipe import Recipe

SMALL = examples(count=28)


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    torch.set_num_threads(1)
    encoder = tiny_encoder(tmp_path_factory.mktemp("encoder"))
    return Recipe("hybrid", encoder, learning_rate=3e-3, head_learning_rate=1e-2, max_tokens=48, device="cpu")


@pytest.fixture(scope="module")
def hybrid(recipe, tmp_path_factory):
    """A network for two prompts with different scales: its checkpoint, examples and CPU graph."""
    folder, data = tmp_path_factory.mktemp("hybrid"), examples((3, 2))
    graphs = build(data, recipe, folder / "model", folder / "checkpoint")
    assert [(graph.device, graph.spec["precision"]) for graph in graphs] == [
        ("cpu", "int8"),
        ("cuda", "fp16"),
    ]
    return load_checkpoint(folder / "checkpoint"), data, Network(folder / "model/cpu", graphs[0].spec)


def accuracy(network, prompt=0):
    positions = network.spec["positions"][prompt]
    test = graded(90, len(positions), seed=99)
    levels, _ = paper_prediction(
        network.outputs(prompt, test["text"].to_list()), network.spec["heads"], positions
    )
    return (levels == test["score"].to_numpy()).mean()


def weights(checkpoint):
    return [path.read_bytes() for path in sorted(checkpoint.folder.rglob("*.safetensors"))]


def test_loss_scale_balancing_follows_its_equations():
    history = np.array([[0.05, 1.2], [0.03, 1.0], [0.028, 0.7]])
    expected, totals = [np.array([0.5, 0.5])], []
    for epoch, latest in enumerate(history):
        totals.append(expected[-1] @ latest)
        a = totals[-1] / (2 * latest)
        d = latest / history[epoch - 1] / (totals[-1] / totals[-2]) if epoch else np.ones(2)
        expected.append(2 / d.sum() * a * d)
    assert np.allclose([balanced_weights(history[:epochs].tolist(), 2) for epochs in range(4)], expected)
    assert balanced_weights([[-2.0], [-3.0]], 1) == [1]


def test_a_hybrid_learns_each_prompt(hybrid):
    network = hybrid[2]
    assert min(accuracy(network, 0), accuracy(network, 1)) > 0.85
    raw = network.predict(1, ["dog"])
    assert (raw.location.shape, raw.logits.shape) == ((1, 16), (1, 16, 2))
    assert len(network.predict(0, [])) == 0


@pytest.mark.parametrize("method", ["classifier", "regressor"])
def test_the_other_single_networks_learn_and_have_members(recipe, tmp_path, method):
    graphs = build(
        examples(), replace(recipe, method=method, epochs=8), tmp_path / "model", tmp_path / "checkpoint"
    )
    network = Network(tmp_path / "model/cpu", graphs[0].spec)
    raw = network.predict(0, graded(9)["text"].to_list())
    assert accuracy(network) > 0.85
    assert (raw.location is None) == (method == "classifier")
    assert raw.logits.std(axis=1).min() > 0


def test_posterior_draws_disagree_more_on_unfamiliar_answers(hybrid):
    rng = np.random.default_rng(0)
    familiar, strange = (
        hybrid[2].predict(0, [answer(rng, 0.5, words) for _ in range(30)]).logits.std(axis=1).mean()
        for words in (PLAIN, FOREIGN)
    )
    assert 0 < 1.2 * familiar < strange


def test_a_result_is_the_same_bytes_in_any_batch_and_thread(hybrid):
    network, texts = hybrid[2], [*graded(12)["text"], " ".join(PLAIN * 30), ""]
    with ThreadPoolExecutor(4) as pool:
        alone = np.concatenate(list(pool.map(lambda text: network.outputs(0, [text]), texts)))
    assert np.array_equal(network.outputs(0, texts[::-1])[::-1], alone)


def test_the_end_of_a_long_answer_counts(hybrid):
    opening = " ".join(PLAIN * 200)
    plain, argued = (
        hybrid[2].predict(0, [f"{opening} {' '.join(words[:6])}" for words in (PLAIN, GOOD)]).location
    )
    assert argued.mean() > plain.mean()


def test_a_checkpoint_holds_no_text_and_knows_its_answers(hybrid):
    checkpoint, data, _ = hybrid
    files = [path for path in checkpoint.folder.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    content = b"".join(path.read_bytes() for path in files)
    assert not any(text[:20].encode() in content for text in data.rows["text"])
    retyped = data.rows.with_columns(pl.col("text").str.to_uppercase() + " .")
    assert checkpoint.roles(retyped).to_list() == data.rows["role"].to_list()


def test_an_interrupted_run_resumes_to_the_same_weights(recipe, tmp_path, monkeypatch):
    whole = fine_tune(SMALL, recipe, tmp_path / "whole")
    take, steps = Descent.take, []

    def take_until_interrupted(descent, step, loss):
        steps.append(step)
        if len(steps) == 5:
            raise KeyboardInterrupt
        take(descent, step, loss)

    monkeypatch.setattr(Descent, "take", take_until_interrupted)
    monkeypatch.setattr(fitting, "SECONDS_BETWEEN_SAVES", 0)
    with pytest.raises(KeyboardInterrupt):
        fine_tune(SMALL, recipe, tmp_path / "broken")
    assert weights(fine_tune(SMALL, recipe, tmp_path / "broken")) == weights(whole)
    fine_tune(SMALL, replace(recipe, precision="fp32"), tmp_path / "broken")
    assert steps == [0, 1, 2, 3, 4, 4, 5, 6, 7, 8]


def test_recomputing_a_long_batch_changes_nothing(recipe, tmp_path, monkeypatch):
    kept = fine_tune(SMALL, recipe, tmp_path / "kept")
    monkeypatch.setitem(pooled.TOKENS_KEPT, "cpu", 0)
    assert weights(fine_tune(SMALL, recipe, tmp_path / "recomputed")) == weights(kept)


def test_other_data_or_another_recipe_never_resumes(recipe, tmp_path):
    quick = replace(recipe, epochs=1)
    regraded = replace(SMALL, rows=SMALL.rows.with_columns(level=2 - pl.col("level")))
    runs = [(SMALL, quick), (regraded, quick), (regraded, replace(quick, seed=1))]
    assert len({tuple(weights(fine_tune(*run, tmp_path / "checkpoint"))) for run in runs}) == 3
    assert len(list(tmp_path.glob("checkpoint*"))) == 3


def test_training_stops_early_and_keeps_the_best_epoch(recipe, tmp_path):
    contrary = pl.when(pl.col("role") == "stop").then(2 - pl.col("level")).otherwise("level")
    data = examples(count=56)
    data = replace(data, rows=data.rows.with_columns(level=contrary))
    steady = replace(recipe, schedule="constant", epochs=30, patience=2)
    stopped = fine_tune(data, steady, tmp_path / "stopped")
    losses = json.loads((stopped.networks[0] / "history.json").read_text())["validation"]
    assert len(losses) == np.argmin(losses) + 3 < 30
    assert weights(stopped) == weights(
        fine_tune(data, replace(steady, epochs=len(losses) - 2), tmp_path / "best")
    )


def test_the_first_papers_recipe_ignores_length_and_all_past_the_window(recipe, tmp_path):
    paper = replace(
        recipe, pooling="cls", truncate=True, length_feature=False, tune_embeddings=True, epochs=1
    )
    graphs = build(SMALL, replace(paper, attention_dropout=True), tmp_path / "model", tmp_path / "checkpoint")
    short, long = Network(tmp_path / "model/cpu", graphs[0].spec).outputs(
        0, ["dog " * 50, "dog " * 50 + "reason " * 50]
    )
    assert np.array_equal(short, long)


def test_the_second_papers_ensemble_has_one_member_for_each_network(recipe, tmp_path):
    paper = replace(recipe, method="ensemble", members=2, posterior=False, epochs=1, precision="fp32")
    graphs = build(SMALL, paper, tmp_path / "model", tmp_path / "checkpoint")
    first, second = Network(tmp_path / "model/cpu", graphs[0].spec).predict(0, ["dog"]).location[0]
    assert first != second


def test_a_graph_that_disagrees_steps_down_or_is_refused(hybrid, tmp_path, monkeypatch, caplog):
    checkpoint, data, _ = hybrid
    exact = int8.round_weights
    monkeypatch.setattr(int8, "round_weights", lambda weights: (exact(weights)[0], 30 * exact(weights)[1]))
    assert export_graphs(checkpoint, data, "auto", tmp_path / "auto")[0].spec["precision"] == "fp32"
    assert "exported in fp32" in caplog.text
    with pytest.raises(TriageError, match="--precision fp32"):
        export_graphs(checkpoint, data, "int8", tmp_path / "int8")
    assert not any((tmp_path / "int8").iterdir())


@pytest.mark.filterwarnings("ignore:invalid value")
def test_the_check_is_sound_on_twenty_texts_and_on_61_levels():
    rng, asked = np.random.default_rng(0), np.zeros(20, int)
    narrow, wide = (examples((size,), 7).prompts for size in (4, 61))

    def check(noise, prompts):
        expected = rng.normal(size=(20, 1, 63))
        return compare(expected, expected + rng.normal(0, noise, expected.shape), asked, "hybrid", prompts)

    harmless = [check(0.015, narrow) for _ in range(100)]
    assert all(found.passes(strict=True) for found in harmless)
    assert min(found.same_score for found in harmless) < 0.98
    assert not any(check(0.15, narrow).passes(strict=True) for _ in range(100))
    assert not check(0.015, wide).passes(strict=True)
    assert check(0.015, wide).passes(strict=False)
    assert not check(np.nan, narrow).passes(strict=False)


def test_an_ensemble_of_classifiers_distils_into_one_pass(recipe, tmp_path):
    data = examples(kind="labels")
    checkpoint = fine_tune(
        data, replace(recipe, method="ensemble", members=3, epochs=8), tmp_path / "checkpoint"
    )
    distil(checkpoint, data, "cpu")
    full, one = (
        Network(tmp_path / graph.name, graph.spec)
        for distilled in (False, True)
        for graph in export_graphs(checkpoint, data, "fp32", tmp_path, distilled)[:1]
    )
    assert (len(full.spec["files"]), len(one.spec["files"])) == (3, 1)
    assert min(accuracy(full), accuracy(one)) > 0.85
    texts = graded(60, seed=5)["text"].to_list()
    theirs, ours = (
        raw.logits - raw.logits.mean(axis=1, keepdims=True)
        for raw in (full.predict(0, texts), one.predict(0, texts))
    )
    assert np.corrcoef(theirs.ravel(), ours.ravel())[0, 1] > 0.8
    shutil.rmtree(checkpoint.distilled)
    with pytest.raises(InputError, match="has 0 of them"):
        distil(checkpoint, replace(data, rows=data.having("calibrate")), "cpu")


@pytest.mark.parametrize(
    ("changes", "kind", "message"),
    [
        ({}, "labels", "--method classifier"),
        ({"encoder": "none"}, "points", "--method bayes"),
        ({"encoder": "./no/such/folder"}, "points", "is no folder"),
        ({"learning_rate": 1e30}, "points", "lower --learning-rate"),
        ({"members": 50_000}, "points", "fewer --members"),
        ({"posterior": False}, "points", "needs --method ensemble"),
        ({"members": 1}, "points", "--members must be at least 2"),
    ],
)
def test_a_recipe_that_cannot_work_names_its_fix(recipe, tmp_path, changes, kind, message):
    with pytest.raises(InputError, match=message):
        fine_tune(examples(count=28, kind=kind), replace(recipe, **changes), tmp_path / "checkpoint")
