"""The rank and calibrate stages for phrases: from spans to predictions."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from kblink.engine.candidates.batch import CandidateBatch
from kblink.engine.candidates.retriever import PHRASES_TOGETHER, Retriever
from kblink.engine.channels.attributes import Attributes
from kblink.engine.channels.base import texts_of
from kblink.engine.channels.codes import SAME_CODE
from kblink.engine.channels.exact import equal_aliases
from kblink.engine.channels.ms_lstm import MsLstm
from kblink.engine.decide import Prediction
from kblink.engine.ranking.ranker import exact_matches, nil_share
from kblink.engine.ranking.reranking import Reranker
from kblink.engine.ranking.stored import MapperModel
from kblink.engine.review_reasons import likely_parent, review_reasons, tied
from kblink.errors import KblinkError
from kblink.index.aliases import NIL_LABEL, Form
from kblink.index.texts import TextIndex
from kblink.kb.entities import NIL
from kblink.kb.texts import LABEL
from kblink.results import HYBRID, MS_LSTM
from kblink.text.spans import Span
from kblink.training.calibration import logit

STABLE_DEPTH = 20
"""Longer rankings need a wider search, which only adds to these first entries."""
Disambiguate = Callable[[Span], Prediction]
"""Ranks a phrase's given candidates by its context."""

_CACHED_ENTRIES = 100_000
"""Of the rankings that were last asked for: a file repeats its phrases and their items."""
_EMPTY = Prediction({}, ["the text is empty"])


class Ranking(NamedTuple):
    """A batch of candidates as the ranker left it."""

    batch: CandidateBatch
    order: np.ndarray
    """The rows of each phrase in turn, best first."""
    probability: np.ndarray
    evidence: list[str]
    """For each phrase's best candidate."""


class PhrasePredictor:
    """Ranks the channels' candidates, and lets the context choose among those that tie."""

    def __init__(self, index: TextIndex, disambiguate: Disambiguate | None) -> None:
        self._index, self._disambiguate = index, disambiguate
        self.model = MapperModel.load(index.outputs["mapper"])
        self._retriever: Callable[[str | None], Retriever] = lru_cache(maxsize=4)(
            lambda under: Retriever(self._index_under(under), self.model.channels)
        )
        self._opened = lru_cache(maxsize=4)(self._open)
        self._cache: Callable[..., OrderedDict[Span, Prediction]] = lru_cache(1)(
            lambda *options: OrderedDict()
        )

    def predict(
        self, phrases: Sequence[Span], top: int, under: str | None = None, model: str = HYBRID
    ) -> list[Prediction]:
        predict, cache = self._opened(model, under), self._cache(top, under, model)
        found = {phrase: cache[phrase] for phrase in phrases if phrase in cache}
        new = [p for p in dict.fromkeys(phrases) if p.expanded and p not in found]
        for start in range(0, len(new), PHRASES_TOGETHER):
            chunk = new[start : start + PHRASES_TOGETHER]
            found.update(zip(chunk, predict(chunk, top), strict=True))
        for phrase, prediction in found.items():
            if not phrase.context:
                cache[phrase] = prediction
                cache.move_to_end(phrase)
        while len(cache) * top > _CACHED_ENTRIES:
            cache.popitem(last=False)
        return [found.get(phrase, _EMPTY) for phrase in phrases]

    def ranked(self, phrases: Sequence[Span]) -> Ranking:
        """The hybrid's candidates for some phrases, with their features, and no calibration."""
        retriever = self._retriever(None)
        prepared = retriever.prepare(phrases)
        batch = retriever.retrieve(phrases, prepared)
        logits = self.model.ranker(batch)
        order = batch.order(logits)
        evidence = retriever.explain(prepared, batch.entity[order[batch.starts]])
        return Ranking(batch, order, batch.softmax(logits), evidence)

    def explain(self, phrase: Span, entities: Sequence[int]) -> list[str]:
        retriever = self._retriever(None)
        return retriever.explain(retriever.prepare([phrase] * len(entities)), np.array(entities))

    def requirements(self, phrase: Span) -> list[str]:
        """In words, the attributes by which entities were ruled out for a phrase."""
        is_compared = Attributes.name in self.model.channels
        return self._index.shared(Attributes).requirements(phrase) if is_compared else []

    def _index_under(self, under: str | None) -> TextIndex:
        index = self._index
        return index if under is None else replace(index, branch=index.entities.branch(under))

    def _open(self, model: str, under: str | None) -> Callable[..., Iterator[Prediction]]:
        if model == HYBRID:
            return partial(self._hybrid, self._retriever(under))
        if model != MS_LSTM:
            raise KblinkError(f"There is no model {model!r}. Choose {HYBRID} or {MS_LSTM}.")
        if model not in self.model.calibrations:
            raise KblinkError(
                "This release has no MS-LSTM. Run `kblink add NAME --set ms_lstm.enabled=true`, "
                "then build again."
            )
        return partial(self._ms_lstm_alone, MsLstm(self._index_under(under)))

    def _hybrid(
        self, retriever: Retriever, phrases: Sequence[Span], top: int
    ) -> Iterator[Prediction]:
        index, calibration = retriever.index, self.model.calibrations[HYBRID]
        prepared = retriever.prepare(phrases)
        batch = retriever.retrieve(phrases, prepared)
        logits = self._break_ties(phrases, batch, self.model.ranker(batch))
        if weight := self.model.reranker_weight:
            second = index.shared(Reranker).scores(phrases, batch, logits)
            logits = second.applied(batch, logits, weight)
        probability, order = batch.softmax(logits), batch.order(logits)
        best = order[batch.starts]
        rankings = _rankings(batch, order, probability, STABLE_DEPTH)
        tails = self._wider(retriever, phrases, prepared, top) if top > STABLE_DEPTH else []
        confidence = calibration.confidence(logit(probability[best])).tolist()
        nil = probability[batch.entity == NIL].tolist()
        is_exact = exact_matches(batch)[best].tolist()
        is_absent = (nil_share(batch, logits, best) > self.model.nil_threshold).tolist()
        is_one_thing = (batch.feature(SAME_CODE) + batch.feature("same_content") > 0)[best].tolist()
        is_named = (batch.features["same_text"][best] > 0).tolist()
        repeats = np.maximum.reduceat(batch.features["label_repeats"], batch.starts)
        labelled = np.rint(np.expm1(repeats)).tolist()
        evidence = retriever.explain(prepared, batch.entity[best])
        is_cross_lingual = index.vocabulary.languages.is_cross_lingual
        waived = self.model.waived_reasons
        reasons = review_reasons(texts_of(phrases), batch, order, index.entities, waived)
        for at, (phrase, scores) in enumerate(zip(phrases, rankings, strict=True)):
            equal = [a for a in equal_aliases(index, phrase.expanded) if a.form == Form.TEXT]
            hint = likely_parent(scores, index.entities) if scores else ""
            if tails and scores:
                floor = min(scores.values())
                scores |= {e: min(p, floor) for e, p in tails[at].items() if e not in scores}
            # A name of the KB that is also a word of another language may be a false friend.
            is_trusted = not is_cross_lingual or any(a.kind in (LABEL, "own") for a in equal)
            yield Prediction(
                dict(islice(scores.items(), top)),
                [evidence[at] if scores else "no entity resembles it"],
                confidence[at],
                # Hard dev phrases can put the threshold out of reach even of exact matches.
                min(
                    calibration.threshold,
                    self.model.precision if is_exact[at] and is_trusted else np.inf,
                ),
                reasons[at],
                hint,
                nil_probability=0 if is_exact[at] else nil[at],
                is_named=is_named[at],
                is_labelled_nil=sum([a.count for a in equal if a.kind == NIL_LABEL]) > labelled[at],
                retirement="" if is_exact[at] else max(["", *(a.note for a in equal)]),
                is_absent=is_absent[at],
                is_one_thing=is_one_thing[at],
            )

    def _wider(
        self, retriever: Retriever, phrases: Sequence[Span], prepared: dict[str, Any], top: int
    ) -> list[dict[int, float]]:
        batch = retriever.retrieve(phrases, prepared, top)
        logits = self.model.ranker(batch)
        return _rankings(batch, batch.order(logits), batch.softmax(logits), top)

    def _break_ties(
        self, phrases: Sequence[Span], batch: CandidateBatch, logits: np.ndarray
    ) -> np.ndarray:
        """Reorder entities with the same name by their context. The best keeps its logit."""
        if self._disambiguate is None or not any(phrase.context for phrase in phrases):
            return logits
        order = batch.order(logits)
        is_tied = tied(batch, order[batch.starts])
        for phrase, ranking in zip(phrases, np.split(order, batch.starts[1:]), strict=True):
            if phrase.context and len(rows := ranking[is_tied[ranking]]) > 1:
                rivals = tuple(batch.entity[rows].tolist())
                fit = self._disambiguate(phrase._replace(given=rivals)).scores
                moved = logits[rows] + np.log([fit.get(entity, 0) + 1e-3 for entity in rivals])
                logits[rows] = np.round(moved - moved.max() + logits[rows].max(), 6)
        return logits

    def _ms_lstm_alone(
        self, channel: MsLstm, phrases: Sequence[Span], top: int
    ) -> Iterator[Prediction]:
        calibration = self.model.calibrations[MS_LSTM]
        for found, cosines in channel.rankings(phrases, max(2, top)):
            if not len(found):
                yield Prediction({}, ["MS-LSTM knows none of its words"])
                continue
            yield Prediction(
                dict(zip(found, cosines, strict=True)),
                [f"the nearest entity to MS-LSTM's point (score {cosines[0]:.2f})"],
                float(calibration.confidence(np.array(channel.top_logit(cosines)))),
                calibration.threshold,
            )


def _rankings(
    batch: CandidateBatch, order: np.ndarray, probability: np.ndarray, depth: int
) -> list[dict[int, float]]:
    """Each phrase's best entities with their probabilities."""
    entities, shares = batch.entity[order].tolist(), probability[order].tolist()
    ends = batch.starts + np.minimum(batch.sizes - 1, depth)
    return [
        dict(zip(entities[start:end], shares[start:end], strict=True))
        for start, end in zip(batch.starts.tolist(), ends.tolist(), strict=True)
    ]
