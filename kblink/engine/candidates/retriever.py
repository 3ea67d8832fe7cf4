"""Asking the channels for candidates and their features."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kblink.engine.candidates.batch import CandidateBatch
from kblink.engine.channels import CHANNELS
from kblink.engine.channels.attributes import EXCLUDED
from kblink.engine.channels.base import words_of
from kblink.index.pairs import Pairs
from kblink.index.texts import TextIndex
from kblink.kb.entities import NIL
from kblink.text.spans import Span

POOL = 12
"""How many entities each search of each channel retrieves."""
PHRASES_TOGETHER = 512


class Retriever:
    """Some channels over one index."""

    def __init__(self, index: TextIndex, channels: Sequence[str]) -> None:
        self.index = index
        self.channels = {n: index.shared(kind) for n, kind in CHANNELS.items() if n in channels}

    def prepare(self, phrases: Sequence[Span]) -> dict[str, Any]:
        return {name: channel.prepare(phrases) for name, channel in self.channels.items()}

    def retrieve(
        self, phrases: Sequence[Span], prepared: dict[str, Any], pool: int = POOL
    ) -> CandidateBatch:
        free = np.array([phrase.given is None for phrase in phrases])
        listed = [(at, entity) for at, p in enumerate(phrases) for entity in p.given or ()]
        given = np.array(listed, dtype=int).reshape(-1, 2)
        given = given[np.isin(given[:, 1], self.index.allowed)] if len(given) else given
        retrieved = [(-1, given[:, 0], given[:, 1])]
        for name, channel in self.channels.items():
            bit = 1 << list(CHANNELS).index(name)
            for phrase, entity in channel.retrieve(prepared[name], pool):
                retrieved.append((bit, phrase[free[phrase]], entity[free[phrase]]))
        pairs = Pairs(self.index, *np.hstack([found[1:] for found in retrieved]))
        sources = np.zeros(len(pairs), dtype=np.int64)
        for bit, phrase, entity in retrieved:
            sources[pairs.find(phrase, entity)] |= bit
        features: dict[str, np.ndarray] = {}
        for name, channel in self.channels.items():
            features |= channel.featurize(prepared[name], pairs)

        everyone = np.arange(len(phrases))
        ends = np.searchsorted(pairs.phrase, everyone, side="right")
        phrase = np.insert(pairs.phrase, ends, everyone)
        table, rows = np.zeros((len(features), len(phrase))), np.arange(len(pairs)) + pairs.phrase
        for column, values in zip(table, features.values(), strict=True):
            if values.any():
                column[rows] = values
        batch = CandidateBatch(
            phrase,
            np.insert(pairs.entity, ends, NIL),
            np.array(list(map(len, words_of(phrases))))[phrase],
            np.insert(sources, ends, -1),
            dict(zip(features, table, strict=True)),
        )
        return batch.take(batch.features[EXCLUDED] == 0) if EXCLUDED in features else batch

    def explain(self, prepared: dict[str, Any], entity: np.ndarray) -> list[str]:
        """For one entity of each phrase, or NIL, the first reason of a channel, and any remarks."""
        reasons = [""] * len(entity)
        for name, channel in self.channels.items():
            waiting = np.flatnonzero((entity != NIL) & ~np.array(list(map(bool, reasons))))
            if not len(waiting):
                break
            pairs = Pairs(self.index, waiting, entity[waiting])
            for at, reason in channel.explain(prepared[name], pairs):
                reasons[waiting[at]] = reasons[waiting[at]] or reason
        reasons = [reason or "the nearest entity, though no word is shared" for reason in reasons]
        answered = np.flatnonzero(entity != NIL)
        pairs = Pairs(self.index, answered, entity[answered])
        for name, channel in self.channels.items():
            for at, remark in channel.remark(prepared[name], pairs):
                reasons[answered[at]] += f"; {remark}"
        return reasons
