"""The inputs of K-NED's networks, and the constants that training and answering share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kblink.kernels.ragged import owners, pieces, select

if TYPE_CHECKING:
    import torch

AGREEMENTS = 4
"""Products of the four vectors that come ready made: of the mean word vectors, of the context's
with the entity vector, and the weight and the support of the entity's concept."""
NEIGHBOURS = 2
ENCODING_GAIN = 5.0
"""Brings the entries of a unit vector near the size of the hidden vectors' entries."""
_SCORED_TOGETHER = 512


@dataclass(frozen=True)
class NetworkInputs:
    """A network's inputs, as arrays or tensors. A mention's pairs lie between two offsets."""

    offsets: np.ndarray
    by_mention: Mapping[str, Any]
    by_pair: Mapping[str, Any]
    by_entity: Mapping[str, Any]
    """Rows that the pairs' `candidate` points to."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, rows: np.ndarray) -> Self:
        offsets, pairs = select(self.offsets, rows)
        by_pair = {name: values[pairs] for name, values in self.by_pair.items()}
        by_entity = {}
        if self.by_entity:
            used, by_pair["candidate"] = np.unique(by_pair["candidate"], return_inverse=True)
            by_entity = {name: values[used] for name, values in self.by_entity.items()}
        by_mention = {name: values[rows] for name, values in self.by_mention.items()}
        return type(self)(offsets, by_mention, by_pair, by_entity)

    def to(self, device: "torch.device") -> Self:
        """The inputs on a device, but for the `candidate` numbers that `take` works on."""
        import torch

        def moved(arrays: Mapping[str, Any]) -> dict[str, Any]:
            return {
                name: values if name == "candidate" else torch.as_tensor(values, device=device)
                for name, values in arrays.items()
            }

        parts = self.by_mention, self.by_pair, self.by_entity
        return self if device.type == "cpu" else type(self)(self.offsets, *map(moved, parts))

    def chunks(self) -> Iterator[Self]:
        """The inputs in parts that are small enough to score at once."""
        return map(self.take, pieces(np.arange(len(self)), _SCORED_TOGETHER))

    def arrays(self) -> dict[str, Any]:
        """All inputs by name, with the mention of each pair as `row`."""
        return {**self.by_mention, **self.by_pair, **self.by_entity, "row": owners(self.offsets)}

    def tensors(self, like: "torch.Tensor") -> "dict[str, torch.Tensor]":
        import torch

        tensors = {name: torch.as_tensor(values) for name, values in self.arrays().items()}
        return {
            name: values.to(like.device, like.dtype if values.is_floating_point() else torch.long)
            for name, values in tensors.items()
        }
