import numpy as np
import pytest
import torch

from kblink import KblinkError
from kblink.models.k_ned.inputs import NetworkInputs
from kblink.models.k_ned.training import Hyperparameters, fit


class Cramped(torch.nn.Linear):
    """It has memory for this many mentions."""

    def __init__(self, room):
        super().__init__(1, 1)
        self.room, self.refused, self.seen = room, [], []

    def forward(self, inputs):
        if len(inputs["number"]) > self.room:
            self.refused.append(len(inputs["number"]))
            raise torch.OutOfMemoryError("CUDA out of memory.")
        self.seen += inputs["number"].tolist()
        return super().forward(inputs["target"][:, None].float())[:, 0]


def train(model, folder):
    mentions = NetworkInputs(
        np.arange(0, 257, 2), {"number": np.arange(128)}, {"target": np.tile([1, 0], 128)}, {}
    )
    schedule = Hyperparameters(2, 16, 0.1, 0, folder / "checkpoint", print)
    return fit(model, mentions, mentions.take(np.arange(0)), schedule)["train"]


def test_the_batch_is_halved_until_it_fits_and_no_row_is_lost(tmp_path):
    model = Cramped(room=5)
    first, second = train(model, tmp_path)
    assert model.refused == [16, 8]
    assert sorted(model.seen) == sorted([*range(128)] * 2)
    assert second < first


def test_no_memory_at_all_names_the_remedy(tmp_path):
    with pytest.raises(KblinkError, match="device=cpu"):
        train(Cramped(room=0), tmp_path)
