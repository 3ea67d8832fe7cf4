"""A BERT's hidden states in NumPy, for an export that links without torch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file
from scipy.special import erf, softmax

from kblink.index.vectors import unit
from kblink.models.encoder.pretrained import PROMPT

FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
"""All that it reads of a saved sentence encoder."""


def is_plain_bert(folder: Path) -> bool:
    """Whether a saved sentence encoder is a BERT with mean pooling, and nothing more."""
    if not all((folder / name).exists() for name in FILES):
        return False
    layers = [module["type"].rpartition(".")[2] for module in _json(folder / "modules.json")]
    config = _json(folder / "config.json")
    return (
        layers in (["Transformer", "Pooling"], ["Transformer", "Pooling", "Normalize"])
        and PROMPT not in _json(folder / "config_sentence_transformers.json").get("prompts", {})
        and (config.get("model_type"), config.get("hidden_act")) == ("bert", "gelu")
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


class NumpyBert:
    def __init__(self, folder: Path, most_tokens: int) -> None:
        from tokenizers import Tokenizer

        self._config, self._weights = _json(folder / FILES[0]), load_file(folder / FILES[1])
        self.size: int = self._config["hidden_size"]
        self.tokenizer = Tokenizer.from_file(str(folder / FILES[2]))
        self.tokenizer.no_padding()
        longest = _json(folder / FILES[3]).get("model_max_length", most_tokens)
        self.tokenizer.enable_truncation(min(most_tokens, longest))

    def encode(self, texts: Sequence[str]) -> np.ndarray:
        """A unit vector for each text."""
        means = [self.layers(self.tokenizer.encode(text).ids)[-1].mean(axis=0) for text in texts]
        return unit(np.array(means).reshape(len(texts), self.size))

    def layers(self, ids: Sequence[int]) -> list[np.ndarray]:
        """The tokens' vectors after the embeddings, and after each layer."""
        word, position, kind = (
            self._weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        states = [self._norm("embeddings", word[list(ids)] + position[: len(ids)] + kind[0])]
        for number in range(self._config["num_hidden_layers"]):
            states.append(self._layer(f"encoder.layer.{number}", states[-1]))
        return states

    def _layer(self, name: str, hidden: np.ndarray) -> np.ndarray:
        query, key, value = (
            self._linear(f"{name}.attention.self.{part}", hidden)
            .reshape(len(hidden), self._config["num_attention_heads"], -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        attention = softmax(query @ key.swapaxes(1, 2) / query.shape[2] ** 0.5, axis=2)
        attended = (attention @ value).swapaxes(0, 1).reshape(hidden.shape)
        hidden = self._added(f"{name}.attention.output", attended, hidden)
        wide = self._linear(f"{name}.intermediate.dense", hidden)
        return self._added(f"{name}.output", wide * (1 + erf(wide / 2**0.5)) / 2, hidden)

    def _added(self, name: str, values: np.ndarray, residual: np.ndarray) -> np.ndarray:
        return self._norm(name, self._linear(f"{name}.dense", values) + residual)

    def _linear(self, name: str, values: np.ndarray) -> np.ndarray:
        return values @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _norm(self, name: str, values: np.ndarray) -> np.ndarray:
        centred = values - values.mean(axis=1, keepdims=True)
        spread = np.sqrt(centred.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return centred / spread * scale + shift


def _json(path: Path) -> Any:
    return json.loads(path.read_bytes())
