"""Models and inputs of a realistic size that need no download, for timing and device tests."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import BertConfig, BertModel

from kblink.kernels.ragged import padded
from kblink.models.k_ned.inputs import AGREEMENTS, NetworkInputs
from kblink.models.k_ned.matcher import Matcher, Sizes

_WORDS, _CONCEPTS, _WINDOW, _SIZE, _CANDIDATES = 30_000, 50, 24, 64, 5


class RandomEncoder(nn.Module):
    """What kblink uses of a SentenceTransformer, in MiniLM's shape. Its words are numbers."""

    def __init__(self, layers: int = 6) -> None:
        super().__init__()
        self.prompts: dict[str, str] = {}
        self.truncate_dim = None
        shape = {"hidden_size": 384, "intermediate_size": 1536, "num_attention_heads": 12}
        self.bert = BertModel(BertConfig.from_dict(shape | {"num_hidden_layers": layers}))

    @property
    def device(self) -> torch.device:
        return self.bert.device

    def get_embedding_dimension(self) -> int:
        return self.bert.config.hidden_size

    def preprocess(self, texts: list[str], prompt: None) -> dict[str, Tensor]:
        words = [[1 + int(word) % _WORDS for word in text.split()] for text in texts]
        ids = torch.from_numpy(padded(words, max(map(len, words)))).long()
        return {"input_ids": ids, "attention_mask": (ids > 0).long()}

    def forward(self, features: dict[str, Tensor]) -> dict[str, Tensor]:
        hidden = self.bert(**features).last_hidden_state
        return {"sentence_embedding": (hidden * features["attention_mask"][..., None]).sum(dim=1)}


def random_matcher() -> Matcher:
    words = np.random.default_rng(0).normal(size=(_WORDS, _SIZE)).astype(np.float32) / 8
    return Matcher(words, Sizes(_WINDOW, _CONCEPTS, _SIZE, 0, attention=True))


def random_choices(mentions: int, entities: int = 2000, seed: int = 0) -> NetworkInputs:
    """Mentions for K-NED's matcher. The right candidate is the one that agrees most."""
    random, pairs = np.random.default_rng(seed), mentions * _CANDIDATES
    agreement = random.normal(size=(mentions, _CANDIDATES, AGREEMENTS)).astype(np.float32)
    by_mention: dict[str, Any] = {
        "words": random.integers(_WORDS, size=(mentions, 2 * _WINDOW)),
        "shapes": random.integers(7, size=(mentions, 2 * _WINDOW)),
        "own_words": random.integers(_WORDS, size=(mentions, 6)),
        "own_shape": random.integers(7, size=mentions),
        "concept": random.integers(_CONCEPTS, size=mentions),
        "mention_encoding": np.zeros((mentions, 0), np.float32),
    }
    by_pair = {
        "candidate": random.integers(entities, size=pairs),
        "agreement": agreement.reshape(pairs, -1),
        "target": (agreement[..., -1] == agreement[..., -1].max(axis=1, keepdims=True)).ravel(),
    }
    by_entity: dict[str, Any] = {
        "entity_words": random.integers(_WORDS, size=(entities, 32)),
        "entity_vector": random.normal(size=(entities, _SIZE + 1)).astype(np.float32) / 8,
        "entity_concept": random.integers(_CONCEPTS, size=entities),
        "entity_encoding": np.zeros((entities, 0), np.float32),
    }
    return NetworkInputs(np.arange(0, pairs + 1, _CANDIDATES), by_mention, by_pair, by_entity)
