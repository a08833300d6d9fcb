"""MiniLM, a small pretrained text encoder. It is frozen, and knows words that captions lack."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from gentools._extras import import_extra
from gentools._hub import model_folder

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
FEATURES = 384  # the width of the encoder's output for each token

_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
_BATCH_SIZE = 256


def count_tokens(sentences: Sequence[str]) -> int:
    """Return the number of tokens in the longest sentence, including its start and end tokens."""
    tokenizer, _ = _load()
    return max(len(ids) for ids in tokenizer(list(sentences)).input_ids)


@torch.no_grad()
def token_features(sentences: Sequence[str], length: int) -> Tensor:
    """Return the encoder's output for each token, as (sentences, length, FEATURES) in float16.

    Padding is all zeros, and so is the whole of an empty sentence.
    """
    tokenizer, network = _load()
    result = torch.zeros(len(sentences), length, FEATURES, dtype=torch.float16)
    for start in range(0, len(sentences), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        batch = list(sentences[rows])
        tokens = tokenizer(
            batch, padding=True, truncation=True, max_length=length, return_tensors="pt"
        )
        not_empty = torch.tensor([sentence != "" for sentence in batch])
        mask = tokens.attention_mask * not_empty[:, None]  # (batch, tokens)
        features = network(**tokens).last_hidden_state * mask[:, :, None]
        result[rows, : features.shape[1]] = features
    return result


@cache
def _load() -> tuple[Any, Any]:
    """Return the tokenizer and the network. They are loaded once in each process."""
    transformers = import_extra("transformers", "the text encoder minilm")
    folder = model_folder(MINILM, _FILES)
    try:
        with torch.random.fork_rng(devices=[]):  # Building the network uses random numbers.
            network = transformers.AutoModel.from_pretrained(folder)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    except OSError as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"could not load {MINILM} from {folder}: {reason}") from error
    return tokenizer, network.eval()
