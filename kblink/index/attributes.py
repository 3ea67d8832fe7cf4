"""One attribute's values: which entities have each, and how alike two of them are."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from rapidfuzz.distance import Indel

from kblink.kb.attributes import AttributeKind
from kblink.text.codes import joined_runs
from kblink.text.language import ENGLISH
from kblink.text.tokens import normal_words
from kblink.text.values import numbers_in, squeezed, text_key, unit_in

_NUMBER = re.compile(r"(?<![\w.,])(\d+(?:[.,]\d+)*)(?= ?([^\W\d]{1,3})\b|)")
_MOST_WORDS, _SHORTEST_IN_TEXT = 5, 4
_UNLIKE_NUMBER = math.log(2)
"""As the logarithm of a ratio."""
_CONTAINED, _NEAR_MISS, _UNLIKE_SPELLING = 0.8, 0.45, 0.65
_LEAST_CLOSE: dict[AttributeKind, float] = {"code": 0.5, "number": 1e-9, "text": 0.5}


@dataclass(frozen=True, slots=True)
class Value:
    """A value as it is compared."""

    key: str
    """Its letters and digits, or the unit of an amount."""
    amount: float = 0.0
    number: float = field(default=0.0, compare=False)
    """The amount before its unit was converted."""
    written: str = field(default="", compare=False)


class AttributeIndex:
    def __init__(self, kind: AttributeKind, values: Iterable[tuple[int, str]]) -> None:
        """`values` are each entity's, as the KB writes them."""
        self.kind = kind
        self.of_entity: dict[int, list[Value]] = {}
        self.entities: dict[Value, list[int]] = {}
        by_cell = defaultdict(list)
        for entity, written in values:
            by_cell[written].append(entity)
        for written, entities in by_cell.items():
            for value in self.read(written)[:1]:
                self.entities.setdefault(value, []).extend(entities)
                for entity in entities:
                    self.of_entity.setdefault(entity, []).append(value)
        self._by_key = {value.key: value for value in self.entities}

    def read(self, cell: str) -> list[Value]:
        """What a cell may mean. One that should be a number and is none means nothing."""
        items = cell.split("|")
        if self.kind == "number":
            return [_amount(n, unit_in(item), item) for item in items for n in numbers_in(item)]
        keys = map(squeezed, items) if self.kind == "code" else map(_text_key, items)
        return [Value(key, written=item) for key, item in zip(keys, items, strict=True) if key]

    def found_in(self, text: str) -> list[Value]:
        """The KB's values that a text has as whole words, but not as a part of a longer one."""
        if self.kind == "number":
            found = (
                (n, unit.lower())
                for digits, unit in _NUMBER.findall(text)
                for n in numbers_in(digits)
            )
            amounts = (
                _amount(n, each, "") for n, unit in found for each in dict.fromkeys([unit, ""])
            )
            return [amount for amount in amounts if amount in self.entities]
        runs = {
            key: run
            for key, run in joined_runs(text, _MOST_WORDS).items()
            if key in self._by_key and (len(key) >= _SHORTEST_IN_TEXT or _stands_out(key, text))
        }
        return [
            self._by_key[key]
            for key, run in runs.items()
            if not any(o != run and o[0] <= run[0] and run[1] <= o[1] for o in runs.values())
        ]

    def rarity(self, value: Value) -> float:
        """From near 0 for a value that every entity has, to 1 for one that a single entity has."""
        everyone = len(self.of_entity) + 1
        return math.log(everyone / len(self.entities[value])) / math.log(everyone)

    def likeness(self, given: Value, own: Value) -> float:
        """1 for equal values, and from there down to 0 for those that are plainly different."""
        if given == own:
            return 1.0
        if self.kind == "number":
            return _closeness(given, own)
        spelt = Indel.normalized_similarity(given.key, own.key) - _UNLIKE_SPELLING
        spelt = max(0.0, spelt / (1 - _UNLIKE_SPELLING))
        shorter, longer = sorted([given.key, own.key], key=len)
        is_inside = len(shorter) > 2 and shorter in longer
        if self.kind == "code":  # One that is a keystroke away is another thing's.
            return _CONTAINED if is_inside else _NEAR_MISS * spelt
        if is_inside:
            ours, theirs = (set(normal_words(value.written)) for value in (given, own))
            spelt = _CONTAINED if ours <= theirs or theirs <= ours else min(spelt, _NEAR_MISS)
        return min(spelt, _NEAR_MISS) if given in self.entities else spelt

    def is_close(self, likeness: Any) -> Any:
        """Whether a likeness, or each of an array, is no plain difference."""
        return likeness >= _LEAST_CLOSE[self.kind]


def _amount(number: float, unit: str, written: str) -> Value:
    base, factor = ENGLISH.units.get(unit, (unit, 1))
    return Value(base, float(f"{number * factor:.14g}"), number, written)


def _closeness(given: Value, own: Value) -> float:
    """A number without a unit is taken to have the other's."""
    one, other = (given.amount, own.amount) if given.key == own.key else (given.number, own.number)
    if given.key and own.key and given.key != own.key:
        return 0.0
    if one == other:
        return 1.0
    return max(0.0, 0.99 - abs(math.log(one / other)) / _UNLIKE_NUMBER) if one * other > 0 else 0.0


def _text_key(name: str) -> str:
    rest, _, last = name.strip().rpartition(" ")
    return text_key(rest if rest and squeezed(last) in ENGLISH.any_legal_forms else name)


def _stands_out(key: str, text: str) -> bool:
    """Whether a short value is written as a name or a code: "IN" is India, and "in" is not."""
    spellings = [key.upper(), *[key.capitalize()] * (key not in ENGLISH.function_words)]
    return not key.isdecimal() and any(re.search(rf"\b{each}\b", text) for each in spellings)
