"""Loading encoders safely, choosing one for the language, and converting each known type."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from network_support import LETTERS, PLAIN, graded, tiny_encoder

from aes_triage.errors import InputError, TriageError
from aes_triage.inference.runner import CpuRunner, GpuRunner
from aes_triage.inference.sessions import open_session
from aes_triage.inference.windows import Reader
from aes_triage.training.networks import int8, language
from aes_triage.training.networks.graphs import Traced
from aes_triage.training.networks.pooled import Pooled, load_encoder
from aes_triage.training.networks.sources import KNOWN_TYPES, open_reader

TEXTS = graded(12)["text"].to_list()
JAPANESE = ["売上高は前年より増加しました。", "ＡＢＣ社の利益は\0減少しました"]
JAPANESE_WORDS = [
    "売上",
    "高",
    "は",
    "前年",
    "より",
    "増加",
    "し",
    "まし",
    "た",
    "。",
    "A",
    "##BC",
    "社",
    "の",
    "利益",
    "減少",
]


def edit_config(encoder, **changes):
    path = Path(encoder) / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("kind", KNOWN_TYPES)
def test_each_type_converts_and_agrees_with_torch(tmp_path, kind):
    encoder = tiny_encoder(tmp_path, kind)
    pooled, windows = Pooled(load_encoder(encoder)), open_reader(encoder, 24).read(TEXTS)
    traced, expected = Traced(pooled), pooled.embed(windows)
    alone = CpuRunner(traced.convert("int8", windows).SerializeToString())
    padded = GpuRunner([open_session(traced.convert("fp16", windows).SerializeToString())], 24, budget=256)
    assert alone.run(windows, {}) == pytest.approx(expected, abs=0.02)
    assert padded.run(windows, {}) == pytest.approx(expected, abs=0.003)


def test_attention_that_did_not_fuse_is_refused(tmp_path):
    encoder = tiny_encoder(tmp_path)
    edit_config(encoder, position_embedding_type="relative_key")
    model = load_encoder(tiny_encoder(tmp_path / "plain"))
    relative = type(model)(type(model.config).from_pretrained(encoder))
    with pytest.raises(TriageError, match="0 of the encoder's 2 layers"):
        Traced(Pooled(relative)).convert("fp16", open_reader(encoder, 24).read(TEXTS))


def test_int8_products_cannot_saturate_without_vnni():
    weights = np.random.default_rng(0).standard_t(3, (383, 500)).astype(np.float32)
    whole, scales = int8.round_weights(weights)
    assert 255 * np.abs(whole[:-1:2].astype(int) + whole[1::2]).max() < 2**15
    assert (np.abs(whole * scales - weights) <= 0.501 * scales).all()
    assert np.abs(whole).max() == 127


def test_an_outlier_channel_does_not_drown_the_others(tmp_path):
    encoder = tiny_encoder(tmp_path)
    pooled, windows = Pooled(load_encoder(encoder)), open_reader(encoder, 24).read(TEXTS)
    with torch.no_grad():
        layer = pooled.encoder.encoder.layer[0]
        layer.intermediate.dense.bias[0] = 100
        layer.output.dense.weight *= 50
        layer.output.dense.weight[:, 0] = 0
    found = CpuRunner(Traced(pooled).convert("int8", windows).SerializeToString()).run(windows, {})
    assert found == pytest.approx(pooled.embed(windows), abs=0.03)


def test_pickled_weights_and_unknown_types_are_refused(tmp_path):
    encoder = tiny_encoder(tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match=r"no model\.safetensors"):
        load_encoder(encoder)
    edit_config(encoder, model_type="gpt2")
    with pytest.raises(InputError, match="of type gpt2"):
        load_encoder(encoder)


def test_weights_that_are_damaged_or_lacking_are_refused(tmp_path):
    encoder = tiny_encoder(tmp_path)
    edit_config(encoder, num_hidden_layers=3)
    with pytest.raises(InputError, match="lacks some"):
        load_encoder(encoder)
    (tmp_path / "model.safetensors").write_text("version https://git-lfs")
    with pytest.raises(InputError, match="damaged"):
        load_encoder(encoder)


def test_a_configuration_cannot_choose_code(tmp_path):
    encoder = tiny_encoder(tmp_path)
    (tmp_path / "custom.py").write_text("raise SystemExit")
    edit_config(
        encoder, auto_map={"AutoModel": "custom.Model"}, _attn_implementation_internal="custom/kernel"
    )
    model = load_encoder(encoder)
    assert (type(model).__name__, model.config._attn_implementation) == ("BertModel", "sdpa")


def test_a_window_must_fit_the_encoder(tmp_path):
    with pytest.raises(InputError, match="--max-tokens 128 or less"):
        open_reader(tiny_encoder(tmp_path, "roberta"), 130)


def test_mecab_tokens_are_those_of_transformers(tmp_path):
    from transformers import BertJapaneseTokenizer

    settings = {"word_tokenizer_type": "mecab", "do_lower_case": False}
    encoder = tiny_encoder(tmp_path / "encoder", words=JAPANESE_WORDS, **settings)
    theirs = BertJapaneseTokenizer.from_pretrained(encoder, mecab_kwargs={"mecab_dic": "ipadic"})
    expected = [theirs.encode(text.replace("\0", ""), add_special_tokens=False) for text in JAPANESE]
    shipped = Reader.load(tmp_path, open_reader(encoder, 16).save(tmp_path))
    assert shipped.token_ids(JAPANESE) == expected
    assert theirs.unk_token_id not in expected[0] + expected[1]


def test_the_encoder_suits_the_language(tmp_path, monkeypatch):
    english = tiny_encoder(tmp_path / "english", words=PLAIN + LETTERS + ["は", "の", "し", "ま", "##し"])
    other = tiny_encoder(tmp_path / "other", words=JAPANESE_WORDS + LETTERS, word_tokenizer_type="mecab")
    monkeypatch.setattr(language, "ENGLISH", english)
    monkeypatch.setattr(language, "MULTILINGUAL", other)
    assert language.choose_encoder(None, ["The dog ran home."]) == english
    assert language.choose_encoder(None, ["Der Hund lief heim."]) == other
    assert language.choose_encoder(None, JAPANESE) == other
    assert language.readable_share(english, ["42", ""]) == 1
    with pytest.raises(InputError, match=r"can read only 1?\d% of"):
        language.choose_encoder(english, JAPANESE)
