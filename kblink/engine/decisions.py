"""Reviewers' decisions that are in force, looked up by what they are about."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from kblink.results import Attributes, Query
from kblink.tables.columns import column_key
from kblink.text.folding import accented_letters, plain_punctuation
from kblink.text.normal_forms import same_text
from kblink.text.values import numbers_in, text_key
from kblink.workspace.decisions import Decision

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


class Decisions:
    def __init__(self, history: Iterable[Decision]) -> None:
        self.in_force: dict[Subject, Decision] = {}
        self.made: set[tuple[Subject, tuple[str, ...]]] = set()
        """Every answer that a subject has had, be it in force or replaced."""
        self._loosely: dict[tuple[str, str, Attributes], Decision] = {}
        self._spans: dict[str, dict[Subject, Decision]] = defaultdict(dict)
        self._attribute_sets: set[tuple[str, ...]] = set()
        for decision in history:
            subject = subject_of(decision)
            self.in_force[subject] = decision
            self.made.add((subject, tuple(decision.entity_ids)))
            if decision.start is None:
                self._attribute_sets.add(tuple(name for name, _ in subject[4]))
                self._loosely[same_text(subject[0]), subject[1], subject[4]] = decision
            else:
                self._spans[plain_punctuation(decision.text)][subject] = decision

    def on(self, query: Query, named: Callable[[str], set[str]]) -> Decision | None:
        """The decision on a span, or on a phrase with these very attributes.

        One in its context comes first, then its spelling's. `named` gives a name's entities: a
        decision on "säl" is none on another entity's "sal".
        """
        if query.start is not None:
            return next(iter(self.on_mentions(query)), None)
        text, context, _, _, attributes = subject_of(query)
        for scope in dict.fromkeys([context, ""]):
            if like := self._loosely.get((same_text(text), scope, attributes)):
                found = self.in_force.get((text, scope, None, None, attributes), like)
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
