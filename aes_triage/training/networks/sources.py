"""Finding a pretrained encoder and its tokenizer, without torch. No code from its folder ever runs."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from aes_triage.errors import InputError
from aes_triage.inference.windows import TOKENIZER, Reader

KNOWN_TYPES = ("bert", "camembert", "distilbert", "electra", "modernbert", "roberta", "xlm-roberta")
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
VOCABULARY = "vocab.txt"
TOKENIZER_CONFIG = "tokenizer_config.json"


def find_file(encoder: str, name: str) -> Path | None:
    """One file of an encoder: from its folder, the Hugging Face cache or the hub. None if it has none."""
    if Path(encoder).is_dir():
        path = Path(encoder) / name
        return path if path.is_file() else None
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(encoder, name)
        if cached is None:
            return Path(hf_hub_download(encoder, name))
        return Path(cached) if isinstance(cached, str) else None
    except (OSError, ValueError, errors.EntryNotFoundError) as error:
        if isinstance(error, errors.EntryNotFoundError) and not isinstance(error, FileNotFoundError):
            return None
        raise InputError(
            f"The encoder {encoder} is no folder, and could not be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check its name and the network, or pass --encoder DIR."
        ) from error


def need_file(encoder: str, name: str) -> Path:
    if path := find_file(encoder, name):
        return path
    raise InputError(
        f"The encoder {encoder} has no {name}. Save it to a folder with save_pretrained, and pass "
        "--encoder DIR. Pickled weights are never loaded, since they can run code."
    )


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is damaged. Fetch or save the encoder again.") from error


def read_config(encoder: str) -> dict[str, Any]:
    """The encoder's configuration, if it is of a known type."""
    config = _read_json(need_file(encoder, CONFIG))
    if config.get("model_type") not in KNOWN_TYPES:
        raise InputError(
            f"The encoder {encoder} is of type {config.get('model_type')}. "
            f"Pass an --encoder of one of these types: {', '.join(KNOWN_TYPES)}."
        )
    return config


def count_layers(encoder: str) -> int:
    config = read_config(encoder)
    return int(config.get("num_hidden_layers") or config["n_layers"])


def longest_window(encoder: str) -> int:
    config = read_config(encoder)
    reserved = 2 if config["model_type"] in ("camembert", "roberta", "xlm-roberta") else 0
    return int(config.get("max_position_embeddings", 512)) - reserved


def open_reader(encoder: str, window: int, truncate: bool = False) -> Reader:
    """The encoder's tokenizer, in the form that scoring uses too."""
    if window > (longest := longest_window(encoder)):
        raise InputError(
            f"The encoder {encoder} reads at most {longest} tokens at once. Pass --max-tokens {longest} "
            "or less: longer answers are read whole, in several windows."
        )
    padding = read_config(encoder).get("pad_token_id") or 0
    if path := find_file(encoder, TOKENIZER):
        try:
            return Reader(Tokenizer.from_file(str(path)), window, padding, truncate)
        except Exception as error:  # tokenizers raises nothing narrower.
            raise InputError(f"{path} is not an encoder's tokenizer. Fetch or save it again.") from error
    path = find_file(encoder, TOKENIZER_CONFIG)
    settings = _read_json(path) if path else {}
    dictionary = _mecab_dictionary(encoder, settings)
    tokenizer = _word_pieces(need_file(encoder, VOCABULARY), settings, mecab=bool(dictionary))
    return Reader(tokenizer, window, padding, truncate, dictionary)


def _mecab_dictionary(encoder: str, settings: dict[str, Any]) -> str | None:
    """The first Japanese BERT names no dictionary and was trained with ipadic; later ones name theirs."""
    words = settings.get("word_tokenizer_type", "basic")
    pieces = settings.get("subword_tokenizer_type", "wordpiece")
    dictionary = (settings.get("mecab_kwargs") or {}).get("mecab_dic", "ipadic")
    if (
        pieces != "wordpiece"
        or words not in ("basic", "mecab")
        or dictionary not in ("ipadic", "unidic_lite")
    ):
        raise InputError(
            f"The tokenizer of {encoder} is not supported. Pass an --encoder that has a {TOKENIZER}, "
            "or one that uses WordPiece after MeCab with ipadic or unidic-lite."
        )
    return dictionary if words == "mecab" else None


def _word_pieces(vocabulary: Path, settings: dict[str, Any], mecab: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece.from_file(str(vocabulary), unk_token="[UNK]"))
    lowercase = settings.get("do_lower_case", not mecab)
    if mecab:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Lowercase()] if lowercase else [])
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    else:
        tokenizer.normalizer = normalizers.BertNormalizer(
            handle_chinese_chars=settings.get("tokenize_chinese_chars", True),
            strip_accents=settings.get("strip_accents"),
            lowercase=lowercase,
        )
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    closing, opening = ((token, tokenizer.token_to_id(token)) for token in ("[SEP]", "[CLS]"))
    tokenizer.post_processor = processors.BertProcessing(closing, opening)
    return tokenizer
