"""Answering `map` from a built mapper."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from kblink.errors import KblinkError
from kblink.evaluation.calibration import logit
from kblink.kb.entities import Entities
from kblink.mapping.channels.graph import MsLstm
from kblink.mapping.doubts import doubts, likely_parent, tied
from kblink.mapping.index import View
from kblink.mapping.model import MapperModel
from kblink.mapping.pairs import Phrase, phrase_of
from kblink.mapping.ranker import decisive, rank
from kblink.mapping.slate import NIL, PHRASES_TOGETHER, POOL, Search, Slate
from kblink.results import Match, Query, Ranked, Status
from kblink.text.normal_forms import same_text

HYBRID, MS_LSTM = "hybrid", "ms-lstm"
STABLE_DEPTH = 20
"""Longer rankings need a wider search, which only adds to the first entries."""

TieBreaker = Callable[[Phrase, list[int]], dict[int, float]]
"""Gives the probability, in the phrase's context, of each of these entities."""

_DIGITS = 4
# Below this confidence, an answer that is also less likely than NIL is not worth a person's time.
_HOPELESS = 0.05


class Mapper:
    def __init__(
        self,
        outputs: Mapping[str, Path],
        entities: Entities,
        release: str,
        *,
        hide_held_out: bool = False,
        tie_breaker: TieBreaker | None = None,
    ) -> None:
        self.entities, self._release, self._tie_breaker = entities, release, tie_breaker
        self.model = MapperModel.load(outputs["mapper"])
        rows = pl.read_parquet(outputs["mapper"] / "index.parquet", glob=False)
        self.view = View(outputs, entities, rows, hide_held_out)
        self._search = lru_cache(maxsize=4)(self._new_search)

    def map(
        self, queries: Sequence[Query], *, top: int, under: str | None = None, model: str = HYBRID
    ) -> list[Match]:
        if model not in (HYBRID, MS_LSTM):
            raise KblinkError(f"There is no model {model!r}. Choose {HYBRID} or {MS_LSTM}.")
        if model not in self.model.calibrations:
            raise KblinkError(
                "This release has no MS-LSTM. Build it with `--set ms_lstm.enabled=true`, "
                "or with the default profile."
            )
        search = self._search(under, model)
        phrases = [phrase_of(query, self.entities) for query in queries]
        distinct = [phrase for phrase in dict.fromkeys(phrases) if phrase.text]
        answers: dict[Phrase, Match] = {}
        for start in range(0, len(distinct), PHRASES_TOGETHER):
            part = distinct[start : start + PHRASES_TOGETHER]
            answer = self._hybrid if model == HYBRID else self._ms_lstm
            answers.update(zip(part, answer(part, search, top), strict=True))
        empty = self._match(NIL, 0, "none", ["the text is empty"], [])
        return [answers.get(phrase, empty) for phrase in phrases]

    def _new_search(self, under: str | None, model: str) -> Search:
        view = (
            self.view if under is None else replace(self.view, branch=self.entities.branch(under))
        )
        return Search(view, self.model.channels if model == HYBRID else [MsLstm.name])

    def _hybrid(self, phrases: Sequence[Phrase], search: Search, top: int) -> Iterator[Match]:
        read = search.read(phrases)
        slate = search.slate(phrases, read)
        logits = self._break_ties(phrases, slate, rank(slate, self.model.corrections))
        probability, order = slate.softmax(logits), slate.order(logits)
        best = order[slate.starts]
        answered = slate.entity[best] != NIL
        explained = search.explain(read, slate.phrase[best[answered]], slate.entity[best[answered]])
        reasons = dict(zip(np.flatnonzero(answered), explained, strict=True))
        calibration = self.model.calibrations[HYBRID]
        confidences, first = calibration.confidence(logit(probability[best])), decisive(slate)
        tails = self._wide(phrases, search, read, top) if top > STABLE_DEPTH else None
        for at, (phrase, ordered) in enumerate(
            zip(phrases, np.split(order, slate.starts[1:]), strict=True)
        ):
            rows, nil = ordered[:-1], ordered[-1]
            candidates, confidence = slate.entity[rows], confidences[at]
            scores = dict(
                zip(candidates[: min(top, STABLE_DEPTH)], probability[rows], strict=False)
            )
            if tails:
                floor = min(scores.values(), default=1.0)
                scores |= {e: min(p, floor) for e, p in tails[at] if e not in scores}
            ranking = self._ranking(scores, top)
            if not len(rows):
                yield self._match(NIL, 0, "none", [phrase.note, "no entity resembles it"], ranking)
                continue
            notes = [phrase.note, reasons[at]]
            if self._labelled_nil(phrase, slate, rows):
                yield self._match(NIL, 0, "none", ["labelled as not in the KB"], ranking)
                continue
            doubted = list(doubts(phrase.text, slate, rows, self.entities))
            if not first[rows[0]] and (retired := self._retired.get(same_text(phrase.text))):
                doubted.append(retired)
            if confidence < _HOPELESS and probability[nil] > 0.5 and not first[rows[0]]:
                notes = [phrase.note, "no entity is close enough", *doubted]
                yield self._match(NIL, confidence, "none", notes, ranking)
                continue
            needed = min(calibration.threshold, self.model.precision if first[rows[0]] else np.inf)
            if confidence >= needed and not doubted:
                yield self._match(candidates[0], confidence, "accept", notes, ranking)
            else:
                notes += [*doubted, likely_parent(candidates, probability[rows], self.entities)]
                yield self._match(candidates[0], confidence, "review", notes, ranking)

    def _wide(
        self, phrases: Sequence[Phrase], search: Search, read: dict[str, object], top: int
    ) -> list[list[tuple[int, float]]]:
        slate = search.slate(phrases, read, max(POOL, top))
        logits = rank(slate, self.model.corrections)
        probability = slate.softmax(logits)
        return [
            list(zip(slate.entity[rows[:-1][:top]], probability[rows], strict=False))
            for rows in np.split(slate.order(logits), slate.starts[1:])
        ]

    def _break_ties(
        self, phrases: Sequence[Phrase], slate: Slate, logits: np.ndarray
    ) -> np.ndarray:
        """Share the probability of entities with the same name out again, by their context."""
        if self._tie_breaker is None or not any(phrase.context for phrase in phrases):
            return logits
        for phrase, ordered in zip(
            phrases, np.split(slate.order(logits), slate.starts[1:]), strict=True
        ):
            rows = tied(slate, ordered[:-1]) if phrase.context and len(ordered) > 2 else ordered[:0]
            if len(rows) > 1 and (fit := self._tie_breaker(phrase, slate.entity[rows].tolist())):
                moved = logits[rows] + np.log([fit.get(e, 0) + 1e-3 for e in slate.entity[rows]])
                logits[rows] = np.round(moved - moved.max() + logits[rows].max(), 6)
        return logits

    def _ms_lstm(self, phrases: Sequence[Phrase], search: Search, top: int) -> Iterator[Match]:
        channel, calibration = search.channels[MsLstm.name], self.model.calibrations[MS_LSTM]
        assert isinstance(channel, MsLstm)
        for phrase, (found, cosines) in zip(
            phrases, channel.rankings(phrases, max(2, top)), strict=True
        ):
            ranking = self._ranking(dict(zip(found, cosines, strict=True)), top)
            if not len(found):
                yield self._match(
                    NIL, 0, "none", [phrase.note, "MS-LSTM knows none of its words"], []
                )
                continue
            confidence = float(calibration.confidence(np.array(channel.sureness(cosines))))
            status: Status = "accept" if confidence >= calibration.threshold else "review"
            notes = [
                phrase.note,
                f"the nearest entity to MS-LSTM's point (cosine {cosines[0]:.2f})",
            ]
            yield self._match(found[0], confidence, status, notes, ranking)

    def _labelled_nil(self, phrase: Phrase, slate: Slate, rows: np.ndarray) -> bool:
        count = self._nil_labels.get(same_text(phrase.text), 0) if self._nil_labels else 0
        return count > np.expm1(slate.features["label_repeats"][rows].max()).round()

    @cached_property
    def _nil_labels(self) -> dict[str, int]:
        return dict(self._table("nil_labels.parquet").iter_rows())

    @cached_property
    def _retired(self) -> dict[str, str]:
        return dict(self._table("retired_names.parquet").iter_rows())

    def _table(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.view.outputs["mapper"] / name, glob=False)

    def _ranking(self, scores: Mapping[int, float], top: int) -> list[Ranked]:
        ids, names = self.entities.ids, self.entities.names
        return [
            Ranked(id=ids[entity], name=names[entity], score=round(float(score), _DIGITS))
            for entity, score in list(scores.items())[:top]
        ]

    def _match(
        self,
        entity: int,
        confidence: float,
        status: Status,
        notes: list[str],
        ranking: list[Ranked],
    ) -> Match:
        return Match(
            match_id=None if entity == NIL else self.entities.ids[entity],
            match_name=None if entity == NIL else self.entities.names[entity],
            match_confidence=round(float(confidence), _DIGITS),
            match_status=status,
            match_evidence="; ".join(filter(None, notes)),
            match_ranking=ranking,
            match_release=self._release,
        )
