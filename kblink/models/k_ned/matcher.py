"""K-NED's matching network: Feng et al. (2020), figure 2.

A mention has a vector from its context's words and one from its concept. An entity has a vector
from its text and one from the entity context embedding. A network over the four scores the pair.
NIL is one more entity, whose vector is learnt.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from kblink.models.k_ned.inputs import AGREEMENTS, ENCODING_GAIN, NEIGHBOURS

_SHAPES = 7
_DROPOUT = 0.3
_WORD_DROPOUT = 0.1


class Sizes(NamedTuple):
    """The sizes of the matcher's inputs. A part that is switched off has size 0."""

    window: int
    concepts: int
    entity_vector: int
    encoder: int
    attention: bool


class SelfAttentivePooling(nn.Module):
    """The weighted mean of a text's hidden vectors. Without attention, the plain mean."""

    def __init__(self, size: int, attention: bool) -> None:
        super().__init__()
        self.query = nn.Parameter(torch.zeros(size), requires_grad=attention)

    def forward(self, hidden: Tensor, present: Tensor) -> Tensor:
        weights = (hidden @ self.query).masked_fill(~present, -1e4).softmax(dim=1) * present
        return torch.bmm(weights[:, None], hidden)[:, 0]


class Matcher(nn.Module):
    """Scores each pair. The word vectors stay fixed: tuning them gains nothing on dev."""

    words: Tensor

    def __init__(self, word_vectors: np.ndarray, sizes: Sizes) -> None:
        super().__init__()
        size = word_vectors.shape[1]
        self.sizes = sizes
        self.register_buffer("words", torch.from_numpy(word_vectors), persistent=False)
        self.shapes = nn.Embedding(_SHAPES, size)
        self.positions = nn.Parameter(torch.zeros(2 * sizes.window, size))
        self.hidden = nn.Linear(size, size)
        self.context_pooling = SelfAttentivePooling(size, sizes.attention)
        self.entity_pooling = SelfAttentivePooling(size, sizes.attention)
        self.mention_text = nn.Linear((2 * NEIGHBOURS + 2) * size + 3 * sizes.encoder, size)
        self.entity_text = nn.Linear(size + sizes.encoder, size)
        self.concepts = nn.Embedding(sizes.concepts + 1, size)
        self.entity_knowledge = nn.Linear(sizes.entity_vector + 1, size)
        self.network = nn.Sequential(
            nn.Linear(7 * size + AGREEMENTS, size), nn.ReLU(), nn.Linear(size, 1)
        )
        # Untrained, the matcher goes by the overlap of vectors and by the concept.
        self.shortcut = nn.Parameter(torch.tensor([3.0, 1.0, 1.0, 0.0]))
        self.dropout = nn.Dropout(_DROPOUT)
        nn.init.normal_(self.shapes.weight, std=0.1)
        nn.init.normal_(self.concepts.weight, std=0.2)
        nn.init.normal_(self.hidden.weight, std=0.5)
        nn.init.zeros_(self.network.get_parameter("2.weight"))

    def forward(self, inputs: Mapping[str, Tensor]) -> Tensor:
        row, candidate = inputs["row"], inputs["candidate"]
        context, own, entity = self._look_up(
            inputs["words"], inputs["own_words"], inputs["entity_words"]
        )
        mention_text = self._mention_text(inputs, context, own)[row]
        entity_text = self._entity_text(inputs, entity)[candidate]
        mention_knowledge = self.concepts(inputs["concept"])[row]
        entity_knowledge = self.entity_knowledge(inputs["entity_vector"])
        entity_knowledge = (entity_knowledge + self.concepts(inputs["entity_concept"]))[candidate]
        agreement = inputs["agreement"]
        joint = [
            mention_text, entity_text, mention_knowledge, entity_knowledge,
            mention_text * entity_text, mention_text * entity_knowledge,
            mention_knowledge * entity_knowledge, agreement,
        ]  # fmt: skip
        scale = mention_text.shape[1] ** 0.5
        direct = (mention_text * (entity_text + entity_knowledge)).sum(dim=1) / scale
        return self.network(torch.cat(joint, dim=1))[:, 0] + agreement @ self.shortcut + direct

    def _look_up(self, *texts: Tensor) -> list[Tensor]:
        """Hidden vectors of the words of several texts. Each distinct word is worked out once."""
        ids = torch.cat([text.flatten() for text in texts])
        if self.training:
            ids = ids * (torch.rand(ids.shape, device=ids.device) > _WORD_DROPOUT)
        distinct, position = ids.unique(return_inverse=True)
        hidden = self.hidden(self.words[distinct]).tanh().index_select(0, position)
        parts = hidden.split([text.numel() for text in texts])
        return [part.view(*text.shape, -1) for part, text in zip(parts, texts, strict=True)]

    def _mention_text(self, inputs: Mapping[str, Tensor], context: Tensor, own: Tensor) -> Tensor:
        context = context + self.shapes(inputs["shapes"]) + self.positions
        middle = self.sizes.window
        present = inputs["own_words"][:, :, None] > 0
        parts = [
            self.context_pooling(context, inputs["words"] > 0),
            context[:, middle - NEIGHBOURS : middle + NEIGHBOURS].flatten(1),
            (own * present).sum(dim=1) / present.sum(dim=1).clamp(min=1)
            + self.shapes(inputs["own_shape"]),
            inputs["mention_encoding"] * ENCODING_GAIN,
        ]
        return self.mention_text(self.dropout(torch.cat(parts, dim=1)))

    def _entity_text(self, inputs: Mapping[str, Tensor], entity: Tensor) -> Tensor:
        parts = [
            self.entity_pooling(entity, inputs["entity_words"] > 0),
            inputs["entity_encoding"] * ENCODING_GAIN,
        ]
        return self.entity_text(self.dropout(torch.cat(parts, dim=1)))
