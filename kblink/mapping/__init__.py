"""Mapping a whole phrase to an entity: MS-LSTM, the other channels and the ranker."""
