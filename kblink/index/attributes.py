"""One attribute's values: which entities have each, and how alike two of them are."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

from rapidfuzz.distance import Indel

from kblink.kb.attributes import AttributeKind
from kblink.text.codes import joined_runs
from kblink.text.language import ENGLISH
from kblink.text.values import numbers_in, squeezed

Value = str | float
"""A value as it is compared: a number, or letters and digits without punctuation."""

_NUMBER = re.compile(r"(?<![\w.,])\d+(?:[.,]\d+)*")
_MOST_WORDS, _SHORTEST_IN_TEXT = 5, 4
_SAME_NUMBER, _UNLIKE_NUMBER = 0.001, math.log(2)
"""As the logarithm of a ratio."""
_CONTAINED, _UNLIKE_SPELLING = 0.8, 0.6


class AttributeIndex:
    def __init__(self, kind: AttributeKind, values: Iterable[tuple[int, str]]) -> None:
        """`values` are each entity's, as the KB writes them."""
        self.kind = kind
        self.written: dict[int, list[str]] = defaultdict(list)
        self.of_entity: dict[int, list[Value]] = {}
        self.entities: dict[Value, list[int]] = {}
        for entity, written in values:
            for value in self.read(written)[:1]:
                self.written[entity].append(written)
                self.of_entity.setdefault(entity, []).append(value)
                self.entities.setdefault(value, []).append(entity)

    def read(self, cell: str) -> list[Value]:
        """What a cell may mean. One that should be a number and is none means nothing."""
        if self.kind == "number":
            return [number for item in cell.split("|") for number in numbers_in(item)]
        items = (
            map(_without_legal_form, cell.split("|")) if self.kind == "text" else cell.split("|")
        )
        return [value for item in items if (value := squeezed(item))]

    def found_in(self, text: str) -> list[Value]:
        """The KB's values that a text has as whole words, but not as a part of a longer one."""
        if self.kind == "number":
            numbers = (n for written in _NUMBER.findall(text) for n in numbers_in(written))
            return [number for number in numbers if number in self.entities]
        runs = {
            value: run
            for value, run in joined_runs(text, _MOST_WORDS).items()
            if value in self.entities
            and (len(value) >= _SHORTEST_IN_TEXT or _stands_out(value, text))
        }
        return [
            value
            for value, run in runs.items()
            if not any(o != run and o[0] <= run[0] and run[1] <= o[1] for o in runs.values())
        ]

    def rarity(self, value: Value) -> float:
        """From near 0 for a value that every entity has, to 1 for one that a single entity has."""
        everyone = len(self.of_entity) + 1
        return math.log(everyone / len(self.entities[value])) / math.log(everyone)


def likeness(one: Value, other: Value) -> float:
    """1 for equal values, and from there down to 0 for those that are plainly different."""
    if one == other:
        return 1.0
    if isinstance(one, str) and isinstance(other, str):
        is_contained = min(len(one), len(other)) > 2 and (one in other or other in one)
        spelt = (Indel.normalized_similarity(one, other) - _UNLIKE_SPELLING) / (
            1 - _UNLIKE_SPELLING
        )
        return max(0.0, spelt, _CONTAINED * is_contained)
    if float(one) * float(other) <= 0:
        return 0.0
    distance = abs(math.log(float(one) / float(other)))
    return 1.0 if distance < _SAME_NUMBER else max(0.0, 1 - distance / _UNLIKE_NUMBER)


def _without_legal_form(name: str) -> str:
    rest, _, last = name.strip().rpartition(" ")
    return rest if rest and squeezed(last) in ENGLISH.legal_forms else name


def _stands_out(value: str, text: str) -> bool:
    """Whether a short value is written as a name or a code: "IN" is India, and "in" is not."""
    spellings = [value.upper(), *[value.capitalize()] * (value not in ENGLISH.function_words)]
    return not value.isdecimal() and any(re.search(rf"\b{each}\b", text) for each in spellings)
