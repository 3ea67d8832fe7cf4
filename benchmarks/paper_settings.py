"""What the replications set beyond the `paper` profile.

The paper leaves these open, except `ms_lstm.normalise` and `FOR_HELD_OUT`, which depart from it.
All but Cora's were chosen on other texts than those reported. This module imports nothing, so
that the GPU benchmark can share it.
"""

from typing import Any

TEXT_TO_ENTITY: dict[str, Any] = {
    "skipgram.batched": True,
    "skipgram.epochs": 8,
    "skipgram.negative": 5,
    "skipgram.learning_rate": 0.03,
    "ms_lstm.batch_size": 256,
    "ms_lstm.epochs": 4,
    "ms_lstm.decay": True,
    "ms_lstm.patience": 0,
    "ms_lstm.dropout": 0.2,
    "ms_lstm.normalise": True,
}
REVERSE_DICTIONARY = TEXT_TO_ENTITY | {
    "skipgram.epochs": 3,
    "skipgram.learning_rate": 0.035,
    "ms_lstm.batch_size": 512,
    "ms_lstm.epochs": 3,
    "ms_lstm.dropout": 0.1,
    "ms_lstm.normalise": False,
}
CLASSIFICATION: dict[str, Any] = {
    "skipgram.epochs": 2,
    "skipgram.negative": 2,
    "skipgram.learning_rate": 0.025,
}
FOR_HELD_OUT: dict[str, Any] = {
    "walks.lambda": 0.85,
    "skipgram.epochs": 3,
    "ms_lstm.warm_start": True,
    "ms_lstm.word_dropout": 0.2,
    "ms_lstm.dropout": 0.1,
    "ms_lstm.normalise": True,
    "ms_lstm.epochs": 2,
    "retrofit": 0.5,
    "hub_discount": 0.5,
}
"""An attempt to reach the paper's figures on held-out texts."""
