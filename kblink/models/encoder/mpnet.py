"""MPNet's weights as those of a BERT, from which it differs by a bias on its attention."""

from typing import Any

import numpy as np

from kblink.models.encoder.int8_graph import OFFSET_BIASES

_NAMES = {
    "attention.attn.q.": "attention.self.query.",
    "attention.attn.k.": "attention.self.key.",
    "attention.attn.v.": "attention.self.value.",
    "attention.attn.o.": "attention.output.dense.",
    "attention.LayerNorm.": "attention.output.LayerNorm.",
}


def as_bert(weights: dict[str, np.ndarray], mpnet: Any) -> dict[str, np.ndarray]:
    """The weights of an `MPNetModel`, as `bert_graph` takes them."""
    import torch

    for own, in_bert in _NAMES.items():
        weights = {name.replace(own, in_bert): values for name, values in weights.items()}
    longest, size = weights["embeddings.position_embeddings.weight"].shape
    buckets = mpnet.encoder.relative_position_bucket(torch.arange(-longest, longest + 1)).numpy()
    return weights | {
        "embeddings.token_type_embeddings.weight": np.zeros((1, size), np.float32),
        OFFSET_BIASES: weights["encoder.relative_attention_bias.weight"][buckets].T,
    }
