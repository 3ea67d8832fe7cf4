"""The queue of a batch: its distinct phrases or mentions, and which of them still wait."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from kblink.engine.answerer import Answerer
from kblink.engine.decide import PLACEHOLDER
from kblink.engine.decisions import Decisions, distinct_answers, subject_key, subject_of
from kblink.engine.overrule import replaces
from kblink.kb.entities import NIL
from kblink.results import Query
from kblink.review.batch import Batch, Original
from kblink.review.feedback import ABSENT, Example, Feedback
from kblink.review.reasons import REASONS, reasons_of
from kblink.review.states import ReviewState, review_states
from kblink.tables.texts import read_texts, stored_queries
from kblink.text.normal_forms import same_text
from kblink.workspace.decisions import Decision
from kblink.workspace.releases import all_releases

State = Literal["waiting", "review", "none", "accept", "decided", "no mention", "all"]
_DEPTH = 5


@dataclass(frozen=True)
class Filter:
    state: State = "waiting"
    """`waiting` is `review` and `none` together. Only `decided` and `all` have decided items."""
    reason: str | None = None
    least: float = 0.0
    most: float = 1.0
    """With `least`, the bounds of the confidence."""
    entity: str | None = None
    text: str = ""


class Queue:
    """An item is a position in this queue's arrays. Call `follow` before reading them."""

    def __init__(self, batch: Batch, answerer: Answerer, original: Original | None) -> None:
        self.batch, self.answerer, self.original = batch, answerer, original
        self.answers = _answerable(batch, original)
        queries = stored_queries(self.answers)
        firsts = np.array(distinct_answers(queries, self.answers), dtype=np.int64)
        firsts, self.item_of, self.rows = np.unique(firsts, return_inverse=True, return_counts=True)
        self.table = self.answers[firsts].rechunk()
        """Each item's first row."""
        self.queries = [queries[at] for at in firsts.tolist()]
        self.surfaces = [query.text[query.start : query.end] for query in self.queries]
        self.status = self.table["match_status"].to_numpy().astype(str)
        self.reasons = reasons_of(self.table).to_numpy()
        self.states = [ReviewState()] * len(self)
        self.is_decided = np.zeros(len(self), dtype=bool)
        self._in_doubt = np.isin(self.status, ["review", "none"])
        self._by_spelling: dict[str, list[int]] = defaultdict(list)
        for item, query in enumerate(self.queries):
            self._by_spelling[self._spelling(query)].append(item)
        self.entity = self._numbers(self.table["match_id"], NIL)
        """The suggestion for each item: the stored answer, unless decisions have changed it."""
        self.confidence = self.table["match_confidence"].to_numpy().copy()
        self._stored = self.entity.copy(), self.confidence.copy()
        self._followed: tuple[Decisions | None, int] = None, 0
        self.feedback: Feedback | None = None

    def __len__(self) -> int:
        return len(self.queries)

    def follow(self) -> None:
        """Take in the decisions that were made since the last call, by anyone."""
        decisions, (known, seen) = self.answerer.decisions(), self._followed
        if decisions is not known:
            self.states, self.is_decided[:], seen = [ReviewState()] * len(self), False, 0
            self.feedback = self._new_feedback()
        new = decisions.log[seen:]
        self._followed = decisions, seen + len(new)
        spellings = {subject_key(subject_of(decision))[0] for decision in new}
        self._settle([at for key in spellings for at in self._by_spelling.get(key, ())], decisions)
        if self.feedback and (new or decisions is not known):
            self._learn(self.feedback, new, decisions)

    @property
    def waiting(self) -> np.ndarray:
        return self._in_doubt & ~self.is_decided

    def in_text(self, item: int) -> list[int]:
        """For `link`, the items of the same text."""
        asked = self.queries[item]
        alike = self._by_spelling[self._spelling(asked)]
        return [at for at in alike if self.queries[at][:2] == asked[:2]]

    def is_reranked(self, item: int) -> bool:
        return bool(self.entity[item] != self._stored[0][item])

    def reranked(self) -> list[int]:
        return np.flatnonzero((self.entity != self._stored[0]) & self.waiting).tolist()

    def matching(self, wanted: Filter) -> np.ndarray:
        """The items that pass a filter."""
        if wanted.state in ("waiting", "decided", "all"):
            states = {"waiting": self.waiting, "decided": self.is_decided}
            kept = states.get(wanted.state, np.ones(len(self), dtype=bool)).copy()
        else:
            kept = (self.status == wanted.state) & ~self.is_decided
        shown = self.confidence.round(2)
        kept &= (wanted.least <= shown) & (shown <= wanted.most)
        if wanted.reason:
            kept &= self.reasons[:, REASONS.index(wanted.reason)]
        if wanted.entity:
            kept &= self._having(wanted.entity)
        if typed := same_text(wanted.text):
            kept &= self._folded.str.contains(typed, literal=True).to_numpy()
        return np.flatnonzero(kept)

    def first(self, items: np.ndarray, count: int, last: Collection[int] = ()) -> list[int]:
        """The items whose decision is likely to correct the most rows, then those in `last`."""
        gain = self.rows[items] * (1 - self._probability_right(items))
        if self.batch.task == "link":  # A text's mentions are best read together.
            gain = self.rows[items] - items / len(self)
        if last:
            places = {item: place for place, item in enumerate(last, 1)}
            at = np.flatnonzero(np.isin(items, list(places)))
            gain[at] = [-places[item] for item in items[at].tolist()]
        least = np.partition(gain, -count)[-count] if len(items) > count else -np.inf
        kept = np.flatnonzero(gain >= least)
        return items[kept[np.argsort(-gain[kept], kind="stable")[:count]]].tolist()

    def suggestion(self, item: int) -> list[str]:
        """The ids that approving an item gives it."""
        entities = self.answerer.entities
        if self._has_parts[item]:
            parts = self.table["match_parts"][item].struct.field("id")
            return list(dict.fromkeys(now for part in parts for now in entities.current(part)))
        return [] if self.entity[item] == NIL else [entities.ids[self.entity[item]]]

    def precedent(self, item: int) -> str:
        """Why decisions on other texts have changed an item's suggestion, or nothing."""
        if not self.feedback or not self.is_reranked(item):
            return ""
        if text := self.feedback.precedent(item, int(self.entity[item])):
            return f'a reviewer chose this for "{text[:200]}"'
        return "reviewers chose this for other texts with these candidates"

    def candidates(self, item: int) -> list[str]:
        """An item's suggestion, and then its other candidates, the best first."""
        entities = self.answerer.entities
        learnt = self.feedback.ranking(item) if self.feedback and self._learns[item] else {}
        stored = self.table["match_ranking"][item]
        ranked = [
            now
            for entry in (() if stored is None else stored)
            for now in entities.current(entry["id"])
        ]
        likely = [entities.ids[e] for e, share in learnt.items() if e != NIL and share >= 0.02]
        return list(dict.fromkeys([*self.suggestion(item), *likely, *ranked]))

    def _spelling(self, query: Query) -> str:
        """The text as a decision on it is keyed. One with no mention is keyed as a mention's."""
        unplaced = query._replace(start=0 if self.batch.task == "link" else None)
        return subject_key(subject_of(unplaced))[0]

    def _probability_right(self, items: np.ndarray) -> np.ndarray:
        """How likely each suggestion is to be right. A placeholder rightly has no suggestion."""
        chance = self.feedback.probability[items] if self.feedback else self.confidence[items]
        return np.where(self.entity[items] == NIL, self._is_placeholder[items], chance)

    def _having(self, written: str) -> np.ndarray:
        """The items whose answer is the entity of this id, or else has this in its name."""
        entities = self.answerer.entities
        is_named = (
            entities.table["name"].str.to_lowercase().str.contains(written.lower(), literal=True)
        )
        ids = set(entities.meant_by(written) or entities.table["entity_id"].filter(is_named))
        having = np.isin(self.entity, [entities.number[i] for i in ids])
        for item in np.flatnonzero(self.is_decided).tolist():
            having[item] = not ids.isdisjoint(self.states[item].ids)
        return having

    def _settle(self, items: Sequence[int], decisions: Decisions) -> None:
        under = self.batch.options.get("under")
        states = review_states(self.answerer, [self.queries[item] for item in items], under)
        for item, state in zip(items, states, strict=True):
            if self.status[item] == "no mention" or (
                self.batch.task == "link" and not state.decision
            ):
                state = self._redrawn(item, decisions, state.version)
            self.states[item], self.is_decided[item] = state, state.decision is not None

    def _redrawn(self, item: int, decisions: Decisions, version: str | None) -> ReviewState:
        """The state of a mention, or a text with none, where a reviewer may have drawn another."""
        text, context, start, end, *_ = self.queries[item]
        found = {self.queries[at][2:4] for at in self.in_text(item)}
        own = start or 0, end or len(text)
        for drawn in decisions.on_mentions(Query(text, context)):
            span = drawn.start or 0, drawn.end or 0
            if span not in found and replaces(span, not drawn.entity_ids, own):
                ids = [
                    now for i in drawn.entity_ids[:1] for now in self.answerer.entities.current(i)
                ]
                return ReviewState(version, drawn, ids)
        return ReviewState(version)

    def _new_feedback(self) -> Feedback | None:
        if not len(self) or self.batch.options.get("model", "hybrid") != "hybrid":
            return None  # MS-LSTM's scores are no probabilities.
        ranked = [
            self.table["match_ranking"].list.get(at, null_on_oob=True) for at in range(_DEPTH)
        ]
        entity = np.stack([self._numbers(r.struct.field("id"), ABSENT) for r in ranked], axis=1)
        scores = [r.struct.field("score").fill_null(0).clip(0, 1).to_numpy() for r in ranked]
        return Feedback(self.surfaces, entity, np.stack(scores, axis=1).astype(np.float32))

    def _learn(self, feedback: Feedback, new: Sequence[Decision], decisions: Decisions) -> None:
        subjects, examples = dict.fromkeys(map(subject_of, new)), []
        for subject in subjects:
            decision = decisions.in_force.get(subject)
            if not decision or decision.all_of or decision.decided_at < self._trained_until:
                continue
            meant = decision.entity_ids and self.answerer.entities.current(decision.entity_ids[0])
            entity = self.answerer.entities.number[meant[0]] if meant else NIL
            is_same_task = (decision.start is None) == (self.batch.task == "map")
            if is_same_task and (entity == NIL or self.branch is None or self.branch[entity]):
                alike = self._by_spelling.get(subject_key(subject)[0], ())
                item = next((at for at in alike if self.states[at].decision is decision), None)
                text = decision.text[decision.start : decision.end]
                examples.append(Example(subject, text, entity, item))
        feedback.learn(examples, list(subjects))
        (stored, confidence), best = self._stored, feedback.best
        # A text that nothing fitted gets its first guess only on a precedent and good odds.
        is_revived = (stored == NIL) & (feedback.probability > 0.5) & feedback.is_informed
        moved = self._learns & (best != ABSENT) & ((best != feedback.first_guess) | is_revived)
        self.entity = np.where(moved, best, stored)
        self.confidence = np.where(moved, feedback.probability, confidence)

    @cached_property
    def _trained_until(self) -> str:
        """When the batch's release was made. It has learnt the decisions before that."""
        release = self.table["match_release"][0]
        made = [r.created_at for r in all_releases(self.answerer.store) if r.release_id == release]
        return (made[0] if made else self.batch.created_at.isoformat())[:19]

    @cached_property
    def branch(self) -> np.ndarray | None:
        """The entities that the batch was limited to, if it was."""
        return self.answerer.branch(self.batch.options.get("under"))

    @cached_property
    def _has_parts(self) -> np.ndarray:
        if "match_parts" not in self.table:
            return np.zeros(len(self), dtype=bool)
        return self.table["match_parts"].list.len().fill_null(0).to_numpy() > 1

    @cached_property
    def _is_placeholder(self) -> np.ndarray:
        evidence = self.table["match_evidence"].fill_null("")
        return evidence.str.starts_with(PLACEHOLDER.evidence[0]).to_numpy()

    @cached_property
    def _learns(self) -> np.ndarray:
        """The items that decisions on others may re-rank."""
        return self._in_doubt & ~self._has_parts & self.table["candidates"].is_null().to_numpy()

    @cached_property
    def _folded(self) -> pl.Series:
        return pl.Series(list(map(same_text, self.surfaces)), dtype=pl.String)

    def _numbers(self, ids: pl.Series, otherwise: int) -> np.ndarray:
        """The number of the entity that each id stands for now."""
        entities = self.answerer.entities
        known = {i: entities.current(i) for i in ids.drop_nulls().unique().to_list()}
        numbers = {i: entities.number[now[0]] for i, now in known.items() if now}
        found = ids.replace_strict(numbers, default=otherwise, return_dtype=pl.Int32)
        return found.fill_null(otherwise).to_numpy().copy()


def _answerable(batch: Batch, original: Original | None) -> pl.DataFrame:
    """The rows that can be decided. For `link`, a text with no mention has a row too."""
    answers = batch.answers
    if batch.task == "link" and original:
        table, source = original
        texts = read_texts(table, source.column, context=source.context).with_row_index("row", 1)
        bare = texts.filter(~pl.col("row").cast(pl.Int64).is_in(answers["row"].implode()))
        bare = bare.select(
            pl.col("row").cast(pl.Int64),
            "text",
            "context",
            match_status=pl.lit("no mention"),
            match_confidence=0.0,
            match_evidence=pl.lit("no mention was found"),
        )
        answers = pl.concat([answers, bare], how="diagonal")
    has_text = pl.col("text").str.contains(r"\S")
    return answers.filter(has_text, pl.col("match_status") != "error")
