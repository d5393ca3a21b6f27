"""Windows, the outputs of heads, and running graphs: all that needs no training."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from network_support import GOOD, PLAIN, graded, tiny_encoder
from scipy.stats import norm

from aes_triage.errors import InputError, TriageError
from aes_triage.inference import runner, sessions
from aes_triage.inference.encoder import Encoder
from aes_triage.inference.network import to_raw
from aes_triage.inference.outputs import paper_prediction
from aes_triage.inference.runner import CpuRunner, GpuRunner
from aes_triage.training.networks.frozen import export_frozen
from aes_triage.training.networks.pooled import Pooled, load_encoder
from aes_triage.training.networks.sources import open_reader

TEXTS = [*graded(20)["text"], "", "dog", " ".join(PLAIN * 40)]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield tiny_encoder(tmp_path_factory.mktemp("encoder"))


@pytest.fixture(scope="module")
def half(encoder, tmp_path_factory):
    """An fp16 graph, some windows, and what it gives for them one at a time."""
    folder = tmp_path_factory.mktemp("half")
    graph = folder / export_frozen(encoder, [2], "fp16", folder, TEXTS)["file"]
    windows = open_reader(encoder, 32).read(TEXTS)
    return graph, windows, CpuRunner(graph).run(windows, {})


def test_windows_hold_every_token_once_and_in_order(encoder):
    reader, rng = open_reader(encoder, 16), np.random.default_rng(0)
    texts = [
        rng.integers(5, 30, size).tolist() for size in [0, 1, 13, 14, 15, 28, 29, *rng.integers(0, 200, 30)]
    ]
    order = rng.permutation(len(texts))
    windows = reader.cut(texts)[order]
    for index, first, count in zip(order, windows.firsts, windows.counts, strict=True):
        parts = [windows.ids[row, : windows.sizes[row]].tolist() for row in range(first, first + count)]
        assert [token for part in parts for token in part[1:-1]] == texts[index]
        assert {(part[0], part[-1]) for part in parts} == {(2, 3)}
        assert max(map(len, parts)) <= min(16, min(map(len, parts)) + 1)


def test_a_text_is_cut_short_only_on_request(encoder):
    assert open_reader(encoder, 16).read([TEXTS[-1]]).tokens == [600]
    assert open_reader(encoder, 16, truncate=True).read([TEXTS[-1]]).tokens == [14]


def test_typed_special_tokens_are_text(encoder, tmp_path):
    from transformers import BertTokenizerFast

    folder = tiny_encoder(tmp_path)
    BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
    assert min(open_reader(folder, 16).token_ids(["dog [SEP] [PAD] cat"])[0]) > 4


def test_the_regressors_logits_are_its_gaussians_mass_on_each_level():
    outputs = np.array([[[0.4, np.log(0.04)]], [[-30.0, -50.0]]], np.float32)
    logits = to_raw(outputs, "regressor", [0, 0.2, 1]).logits
    expected = np.diff(norm.cdf([-np.inf, 0.1, 0.6, np.inf], 1 / (1 + np.exp(-0.4)), 0.2))
    assert np.exp(logits[0, 0]) == pytest.approx(expected, abs=1e-6)
    assert np.isfinite(logits).all()


def test_each_method_scores_as_in_the_paper():
    outputs = np.array([[[np.log(4), np.log(0.25), *np.log([0.5, 0.3, 0.2])]]])
    for heads, expected in {"classifier": (0, 0.5), "regressor": (2, -0.25), "hybrid": (2, 0.2)}.items():
        assert np.ravel(paper_prediction(outputs, heads, [0, 0.5, 1])) == pytest.approx(expected)


def test_a_frozen_encoder_gives_torchs_layers_in_any_batch(encoder, tmp_path):
    frozen = Encoder(tmp_path, export_frozen(encoder, [0, 1], "int8", tmp_path, TEXTS))
    vectors = frozen.embed(TEXTS)
    expected = Pooled(load_encoder(encoder), layers=[0, 1]).embed(open_reader(encoder, 128).read(TEXTS))
    assert vectors == pytest.approx(expected, abs=0.01)
    assert np.array_equal(vectors, np.concatenate([frozen.embed([text]) for text in TEXTS]))
    assert frozen.embed([]).shape == (0, 64)


def test_a_cached_encoder_needs_no_torch(encoder, half, tmp_path):
    script = (
        "import sys, pathlib; sys.modules['torch'] = None\n"
        "from aes_triage.training.networks.frozen import export_frozen\n"
        "export_frozen(sys.argv[1], [int(sys.argv[2])], 'fp16', pathlib.Path(sys.argv[3]), ['dog'])"
    )
    cached, new = (
        subprocess.run(
            [sys.executable, "-c", script, encoder, layer, tmp_path], capture_output=True, text=True
        )
        for layer in "21"
    )
    assert cached.returncode == 0, cached.stderr
    assert (tmp_path / half[0].name).read_bytes() == half[0].read_bytes()
    assert 'pip install ".[train]"' in new.stderr


def test_changed_weights_are_not_taken_from_the_cache(encoder, tmp_path):
    def embed(words):
        spec = export_frozen(tiny_encoder(tmp_path / "encoder", words=words), [1], "fp32", tmp_path, ["dog"])
        return Encoder(tmp_path, spec).embed(["dog"])

    assert not np.allclose(embed(PLAIN), embed(PLAIN + GOOD))


class SmallCard:
    """A real session that, like a GPU, has memory for only so many tokens."""

    def __init__(self, graph, room, failure="Failed to allocate memory for requested buffer of size 1024"):
        self.session, self.room, self.failure, self.batches = sessions.open_session(graph), room, failure, []

    def io_binding(self):
        self.binding = self.session.io_binding()
        return self

    def bind_cpu_input(self, name, values):
        self.tokens = values.size
        self.binding.bind_cpu_input(name, values)

    def run_with_iobinding(self, _):
        if self.tokens > self.room:
            raise RuntimeError(self.failure)
        self.batches.append(self.tokens)
        self.session.run_with_iobinding(self.binding)

    def __getattr__(self, name):
        return getattr(self.binding, name)


def test_batches_keep_to_their_budget_and_use_every_card(half):
    graph, windows, expected = half
    cards = [SmallCard(graph, 200), SmallCard(graph, 200)]
    assert GpuRunner(cards, 32, budget=200).run(windows, {}) == pytest.approx(expected, abs=2e-3)
    assert all(card.batches for card in cards)
    assert {tokens for card in cards for tokens in card.batches} == {6 * 32}


def test_a_window_gets_the_same_shape_of_batch_whatever_its_neighbours(half, encoder):
    def shapes(texts):
        card = SmallCard(half[0], 1000)
        GpuRunner([card], 60, budget=200).run(open_reader(encoder, 60).read(texts), {})
        return set(card.batches)

    short, long = "dog", " ".join(["dog"] * 40)
    assert (shapes([short]), shapes([long])) == ({6 * 32}, {3 * 60})
    assert shapes([short, long] * 7) == {6 * 32, 3 * 60}


def test_batches_shrink_when_memory_runs_out(half, caplog):
    graph, windows, expected = half
    assert GpuRunner([SmallCard(graph, 100)], 32).run(windows, {}) == pytest.approx(expected, abs=2e-3)
    assert "ran out of memory" in caplog.text
    with pytest.raises(TriageError, match="even one window"):
        GpuRunner([SmallCard(graph, 5)], 32).run(windows, {})
    with pytest.raises(RuntimeError, match="illegal"):
        GpuRunner([SmallCard(graph, 100, "an illegal memory access")], 32).run(windows, {})


def test_cuda_without_a_gpu_is_an_error_and_prints_nothing(half, monkeypatch, capfd):
    monkeypatch.setattr(sessions, "_driver", lambda: None)
    with pytest.raises(InputError, match="--device cpu"):
        runner.open_runner(half[0], "fp16", 32, "cuda")
    assert sessions.describe_device("cpu").startswith("cpu (")
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(sessions.cuda_devices(), reason="CUDA loads here")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_session_that_falls_back_to_the_cpu_is_not_taken_for_cuda(half, monkeypatch):
    monkeypatch.setattr(sessions, "cuda_devices", lambda: 1)
    with pytest.raises(sessions.NoCudaError, match="could not load CUDA"):
        sessions.open_session(half[0], "cuda")


def test_every_gpu_gets_a_session(monkeypatch):
    opened = []
    monkeypatch.setattr(runner, "cuda_devices", lambda: 3)
    monkeypatch.setattr(runner, "open_session", lambda graph, device: opened.append(device))
    runner.open_runner(Path(), "fp16", 32, "cuda")
    runner.open_runner(Path(), "fp16", 32, "cuda:1")
    assert opened == ["cuda:0", "cuda:1", "cuda:2", "cuda:1"]
