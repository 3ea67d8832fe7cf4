"""The hybrid model: rank the channels' candidates, and decide how far to trust the best."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kblink.evaluation.calibration import logit
from kblink.mapping.dead_ends import DeadEnds
from kblink.mapping.doubts import doubts, likely_parent, tied
from kblink.mapping.index import View
from kblink.mapping.model import HYBRID, MapperModel
from kblink.mapping.pairs import Phrase
from kblink.mapping.ranker import decisive
from kblink.mapping.slate import NIL, Search, Slate
from kblink.mapping.verdict import Verdict

STABLE_DEPTH = 20
"""Longer rankings need a wider search, which only adds to these first entries."""

TieBreaker = Callable[[Phrase, list[int]], dict[int, float]]
"""Gives the probability, in the phrase's context, of each of these entities."""

# Below this confidence, an answer that is also less likely than NIL is not worth a person's time.
_HOPELESS = 0.03


class Hybrid:
    def __init__(self, view: View, model: MapperModel, tie_breaker: TieBreaker | None) -> None:
        self._model, self._tie_breaker, self._entities = model, tie_breaker, view.entities
        self._search = Search(view, model.channels)
        self._dead_ends = DeadEnds.load(view.outputs["mapper"])

    def __call__(self, phrases: Sequence[Phrase], top: int) -> Iterator[Verdict]:
        read = self._search.read(phrases)
        slate = self._search.slate(phrases, read)
        logits = self._break_ties(phrases, slate, self._model.ranker(slate))
        probability, first, rankings = (
            slate.softmax(logits),
            decisive(slate),
            slate.rankings(logits),
        )
        best = np.array([rows[0] for rows in rankings if len(rows)], dtype=int)
        reasons = iter(self._search.explain(read, slate.phrase[best], slate.entity[best]))
        tails = self._wider(phrases, read, top) if top > STABLE_DEPTH else [{}] * len(phrases)
        nils = probability[slate.entity == NIL]
        for phrase, rows, nil, tail in zip(phrases, rankings, nils, tails, strict=True):
            if not len(rows):
                note = self._dead_ends.retirement(phrase.text) or "no entity resembles it"
                yield Verdict("none", 0, [phrase.note, note], {})
                continue
            verdict = self._judge(
                phrase, slate, rows, probability, nil, first[rows[0]], next(reasons)
            )
            floor = min(verdict.scores.values())
            further = {e: min(p, floor) for e, p in tail.items() if e not in verdict.scores}
            yield verdict._replace(scores={**verdict.scores, **further})

    def _judge(
        self,
        phrase: Phrase,
        slate: Slate,
        rows: np.ndarray,
        probability: np.ndarray,
        nil: float,
        is_decisive: bool,
        reason: str,
    ) -> Verdict:
        calibration = self._model.calibrations[HYBRID]
        candidates, shares = slate.entity[rows[:STABLE_DEPTH]], probability[rows[:STABLE_DEPTH]]
        scores = dict(zip(candidates.tolist(), shares.tolist(), strict=True))
        confidence = float(calibration.confidence(logit(shares[0])))
        labelled = round(np.expm1(slate.features["label_repeats"][rows].max()))
        if self._dead_ends.nil_labels(phrase.text) > labelled:
            # The KB may have gained an entity of this name since the label was made.
            if slate.features["same_text"][rows[0]]:
                return Verdict(
                    "review", confidence / 2, [reason, "but labelled as not in the KB"], scores
                )
            return Verdict("none", 0, [phrase.note, "labelled as not in the KB"], scores)
        retirement = "" if is_decisive else self._dead_ends.retirement(phrase.text)
        if confidence < _HOPELESS and nil > 0.5 and not is_decisive:
            notes = [phrase.note, retirement or "no entity is close enough"]
            return Verdict("none", confidence, notes, scores)
        doubted = [*doubts(phrase.text, slate, rows, self._entities), retirement]
        # Hard dev phrases can put the threshold out of reach, but say little about exact matches.
        needed = min(calibration.threshold, self._model.precision if is_decisive else np.inf)
        if confidence >= needed and not any(doubted):
            return Verdict("accept", confidence, [phrase.note, reason], scores)
        parent = likely_parent(candidates, shares, self._entities)
        return Verdict("review", confidence, [phrase.note, reason, *doubted, parent], scores)

    def _wider(
        self, phrases: Sequence[Phrase], read: dict[str, Any], top: int
    ) -> list[dict[int, float]]:
        slate = self._search.slate(phrases, read, top)
        logits = self._model.ranker(slate)
        probability = slate.softmax(logits)
        return [
            dict(zip(slate.entity[rows[:top]].tolist(), probability[rows[:top]], strict=True))
            for rows in slate.rankings(logits)
        ]

    def _break_ties(
        self, phrases: Sequence[Phrase], slate: Slate, logits: np.ndarray
    ) -> np.ndarray:
        """Reorder entities with the same name by their context. The best keeps its logit."""
        if self._tie_breaker is None or not any(phrase.context for phrase in phrases):
            return logits
        for phrase, ranking in zip(phrases, slate.rankings(logits), strict=True):
            if phrase.context and len(ranking) and len(rows := tied(slate, ranking)) > 1:
                rivals = slate.entity[rows].tolist()
                fit = self._tie_breaker(phrase, rivals)
                moved = logits[rows] + np.log([fit.get(entity, 0) + 1e-3 for entity in rivals])
                logits[rows] = np.round(moved - moved.max() + logits[rows].max(), 6)
        return logits
