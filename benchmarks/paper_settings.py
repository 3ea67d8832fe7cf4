"""What the replications set beyond the `paper` profile: only what the paper leaves open.

Each was chosen on texts and entities other than those reported. This module imports nothing, so
that the GPU benchmark can share it.
"""

from typing import Any

TEXT_TO_ENTITY: dict[str, Any] = {
    "skipgram.epochs": 5,
    "skipgram.negative": 5,
    "skipgram.learning_rate": 0.05,
    "ms_lstm.batch_size": 1024,
    "ms_lstm.epochs": 60,
    "ms_lstm.patience": 0,
    "ms_lstm.dropout": 0.1,
}
REVERSE_DICTIONARY = TEXT_TO_ENTITY
CLASSIFICATION: dict[str, Any] = {
    "skipgram.epochs": 2,
    "skipgram.negative": 2,
    "skipgram.learning_rate": 0.025,
}
FOR_HELD_OUT: dict[str, Any] = {
    "ms_lstm.word_dropout": 0.35,
}
"""Departures from the paper, in an attempt to reach its figures on held-out texts."""
