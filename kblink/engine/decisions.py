"""Reviewers' decisions that are in force, looked up by what they are about."""

import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import polars as pl

from kblink.results import Attributes, Query
from kblink.tables.columns import column_key
from kblink.text.folding import accented_letters, plain_punctuation
from kblink.text.normal_forms import same_text
from kblink.text.values import numbers_in, text_key
from kblink.workspace.decisions import Decision, read_decisions, review_names
from kblink.workspace.files import change_stamp

Subject = tuple[str, str, int | None, int | None, Attributes]


def subject_of(row: Decision | Query) -> Subject:
    """What a decision is about. A later one on the same subject replaces it."""
    context = " ".join(plain_punctuation(row.context or "").split())
    if row.start is not None:
        return row.text, context, row.start, row.end, ()
    attributes = tuple((column_key(name), _plain(value)) for name, value in row.attributes)
    return " ".join(row.text.split()), context, None, None, tuple(sorted(attributes))


def _plain(value: str) -> str:
    """A value as it stays when a spreadsheet saves it: "12.50" is 12.5."""
    numbers = numbers_in(value) if not any(map(str.isalpha, value)) else ()
    is_amount = numbers and abs(numbers[0]) < 1e15
    return f"{numbers[0]:.15g}" if is_amount else text_key(value)


def subject_key(subject: Subject) -> Subject:
    """A key that a subject shares with its other spellings, which its decision may cover."""
    text, context, start, end, attributes = subject
    spelling = same_text(text) if start is None else plain_punctuation(text)
    return spelling, context, start, end, attributes


def distinct_answers(queries: Sequence[Query], answers: pl.DataFrame) -> list[int]:
    """For each row, the first one that has the same answer and that one decision covers too."""
    first: dict[object, int] = {}
    rows = zip(queries, answers["match_id"], answers["match_status"], strict=True)
    return [
        first.setdefault((subject_key(subject_of(q)), _accents(q.text), q.candidates, *answer), at)
        for at, (q, *answer) in enumerate(rows)
    ]


def _accents(text: str) -> str:
    return "" if text.isascii() else accented_letters(text)


class Decisions:
    """Every decision that was made, and those in force. Other threads may read while it grows."""

    def __init__(self, history: Iterable[Decision]) -> None:
        self.log: list[Decision] = []
        self.in_force: dict[Subject, Decision] = {}
        self.made: set[tuple[Subject, tuple[str, ...]]] = set()
        """Every answer that a subject has had, be it in force or replaced."""
        self.histories: dict[Subject, list[Decision]] = {}
        """The records of all spellings of a subject, oldest first, by `subject_key`."""
        self._spellings: dict[Subject, dict[Subject, Decision]] = {}
        self._spans: dict[str, dict[Subject, Decision]] = {}
        self._attribute_sets: frozenset[tuple[str, ...]] = frozenset()
        self.extend(history)

    def extend(self, history: Iterable[Decision]) -> None:
        for decision in history:
            subject = subject_of(decision)
            key = subject_key(subject)
            self.histories.setdefault(key, []).append(decision)
            if decision.withdrawn:
                self.in_force.pop(subject, None)
            else:
                self.in_force[subject] = decision
                self.made.add((subject, tuple(decision.entity_ids)))
            self._spellings[key] = _updated(self._spellings.get(key, {}), subject, decision)
            if decision.start is None:
                self._attribute_sets |= {tuple(name for name, _ in subject[4])}
            else:
                self._spans[key[0]] = _updated(self._spans.get(key[0], {}), subject, decision)
            self.log.append(decision)

    def history(self, row: Decision | Query) -> list[Decision]:
        """The records on a subject in any spelling, oldest first."""
        return self.histories.get(subject_key(subject_of(row)), [])

    def spellings(self, row: Decision | Query) -> list[Decision]:
        """The decisions in force on a subject in any spelling, oldest first."""
        return list(self._spellings.get(subject_key(subject_of(row)), {}).values())

    def on(self, query: Query, named: Callable[[str], set[str]]) -> Decision | None:
        """The decision on a span, or on a phrase with these very attributes.

        One in its context comes first, then its spelling's. `named` gives a name's entities: a
        decision on "säl" is none on another entity's "sal".
        """
        if query.start is not None:
            return next(iter(self.on_mentions(query)), None)
        text, context, _, _, attributes = subject_of(query)
        for scope in dict.fromkeys([context, ""]):
            subject = text, scope, None, None, attributes
            if alike := self._spellings.get(subject_key(subject)):
                found = alike.get(subject) or next(reversed(alike.values()))
                has_its_accents = accented_letters(found.text) == accented_letters(text)
                if has_its_accents or named(found.text) in (set(), named(text)):
                    return found
        return None

    def on_fewer_attributes(
        self, query: Query, named: Callable[[str], set[str]]
    ) -> Decision | None:
        """The decision on a phrase with only some of its attributes: as many as possible."""
        for names in sorted(self._attribute_sets, key=lambda names: (-len(names), names)):
            some = tuple(pair for pair in query.attributes if column_key(pair[0]) in names)
            is_fewer = len(some) == len(names) < len(query.attributes)
            if is_fewer and (found := self.on(query._replace(attributes=some), named)):
                return found
        return None

    def on_mentions(self, query: Query) -> list[Decision]:
        """The decisions on the query's span or, without one, on any span of its text."""
        decided = self._spans.get(plain_punctuation(query.text), {})
        by_span = {
            (start, end): decision
            for scope in ("", subject_of(query)[1])  # One made in this context wins.
            for (_, context, start, end, _), decision in decided.items()
            if context == scope
            and (query.start is None or (start, end) == (query.start, query.end))
        }
        return list(by_span.values())


def _updated(
    decided: dict[Subject, Decision], subject: Subject, decision: Decision
) -> dict[Subject, Decision]:
    """A copy with the decision last or, if it is a withdrawal, without its subject."""
    others = {other: each for other, each in decided.items() if other != subject}
    return others if decision.withdrawn else others | {subject: decision}


class DecisionReader:
    """Follows a KB's folder of reviews, and reads only the files that are new."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._stamp: object = object()
        self._names: list[str] = []
        self._decisions = Decisions([])

    def current(self) -> Decisions:
        with self._lock:
            if (stamp := change_stamp(self._folder)) != self._stamp:
                names, known = review_names(self._folder), len(self._names)
                has_grown = names[:known] == self._names
                new = read_decisions([self._folder / n for n in names[known * has_grown :]])
                self._decisions = self._decisions if has_grown else Decisions([])
                self._decisions.extend(new)
                self._stamp, self._names = stamp, names
            return self._decisions
