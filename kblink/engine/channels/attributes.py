"""The row's other columns, such as a brand or a price, against each entity's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from kblink.engine.channels.base import Channel, Feature, Retrieved, first_distinct, texts_of
from kblink.index.attributes import AttributeIndex, Value
from kblink.index.pairs import Pairs
from kblink.index.texts import TextIndex
from kblink.index.words import Weighted, WordIndex, word_matrix
from kblink.kb.attributes import AttributeKind, attribute_named
from kblink.kernels.products import sparse_products
from kblink.text.spans import Span
from kblink.workspace.files import read_record, write_record
from kblink.workspace.step import Step

SUPPORT, CONFLICT, EXCLUDED = "attributes_support", "attributes_conflict", "attributes_exclude"
"""Over all attributes: agreements less differences, whether a given value is plainly another, and
whether that of a required attribute is not the same."""

_SHARED = "attributes_shared"
"""The most that a phrase's candidates gain by attributes other than codes. An entity that the KB
lacks would have that city or brand too, so it says little against NIL."""
_FILE = "attributes.json"
_MOST_SEARCHED = 3000
"""A value that more entities have brings in no candidates, unless it is required."""
_COMPARISONS = ("equal", "alike", "differs", "in_text", "other_in_text")
_WEIGHTS: dict[AttributeKind, tuple[float, ...]] = {
    "code": (2.0, 1.5, -0.5, 2.0, -0.3),
    "number": (1.0, 0.7, -1.0, 2.0, -1.0),
    "text": (1.5, 1.0, -2.0, 2.0, -1.0),
}


def attribute_features(kinds: Mapping[str, AttributeKind]) -> list[str]:
    """The features of a KB's attributes, each named as its kind's is, with `:ATTRIBUTE`."""
    return [f"{kind}_{each}:{name}" for name, kind in kinds.items() for each in _COMPARISONS]


class _RowValues(NamedTuple):
    """What a phrase's row says of one attribute."""

    given: list[Value]
    in_text: list[Value]


class Prepared(NamedTuple):
    row_values: dict[str, list[_RowValues]]
    words: Weighted
    phrases: Sequence[Span]


class Attributes(Channel):
    name = "attributes"
    features: ClassVar = dict.fromkeys([SUPPORT, CONFLICT, EXCLUDED], Feature(0.0, 0.0))
    features[_SHARED] = Feature(-0.85, -0.85, needs_labels=True)
    features |= {
        f"{kind}_{comparison}:": Feature(weight, weight, needs_labels=True)
        for kind, weights in _WEIGHTS.items()
        for comparison, weight in zip(_COMPARISONS, weights, strict=True)
    }

    @classmethod
    def runs_on(cls, index: TextIndex) -> bool:
        return bool(index.entities.attribute_kinds)

    @classmethod
    def store(cls, step: Step, index: TextIndex) -> None:
        declared = step.settings.reading.attributes
        required = [attribute_named(name, declared) for name in step.settings.required_attributes]
        write_record(step.output / _FILE, {"required": required})

    def __init__(self, index: TextIndex) -> None:
        super().__init__(index)
        self._required = read_record(index.outputs["mapper"] / _FILE)["required"]
        table = index.entities.numbered(index.entities.attributes)
        if index.branch is not None:
            table = table.filter(index.branch[table["entity"].to_numpy()])
        self._attributes = {
            name: AttributeIndex(kind, table.filter(attribute=name)["entity", "value"].iter_rows())
            for name, kind in index.entities.attribute_kinds.items()
        }

    def prepare(self, phrases: Sequence[Span]) -> Prepared:
        rows = [(dict(phrase.attributes), phrase.expanded) for phrase in phrases]
        row_values = {
            name: [
                _RowValues(each.read(row.get(name, "")), each.found_in(text)) for row, text in rows
            ]
            for name, each in self._attributes.items()
        }
        return Prepared(row_values, self.index.shared(WordIndex).read(texts_of(phrases)), phrases)

    def retrieve(self, prepared: Prepared, k: int) -> Iterator[Retrieved]:
        """Of the entities that have a row's value, those that share most words with its text."""
        documents = word_matrix(self.index, "entity_tfidf")
        for name, attribute in self._attributes.items():
            for at, (given, in_text) in enumerate(prepared.row_values[name]):
                most = np.inf if given and name in self._required else _MOST_SEARCHED
                values = given or [value for value in in_text if value.key]
                groups = [attribute.entities.get(value, []) for value in values]
                entity = np.array([e for group in groups if len(group) <= most for e in group], int)
                phrase = np.full(len(entity), at)
                if len(entity) > k // 2:
                    cosines = sparse_products(prepared.words.vectors, phrase, documents, entity)
                    entity = entity[np.argsort(-cosines, kind="stable")[:k]]
                if len(entity):
                    yield first_distinct(phrase[: len(entity)], entity, k // 2)

    def featurize(self, prepared: Prepared, pairs: Pairs) -> dict[str, np.ndarray]:
        both = list(zip(pairs.phrase.tolist(), pairs.entity.tolist(), strict=True))
        features = {name: np.zeros(len(pairs)) for name in (SUPPORT, CONFLICT, EXCLUDED, _SHARED)}
        for name, attribute in self._attributes.items():
            rows = [
                _compared(attribute, prepared.row_values[name][at], entity) for at, entity in both
            ]
            table = np.array(rows, dtype=float).reshape(-1, len(_COMPARISONS))
            features |= dict(zip(attribute_features({name: attribute.kind}), table.T, strict=True))
            equal, alike, differs, in_text, other_in_text = table.T
            is_given, is_equal = alike + differs > 0, equal > 0
            is_found = (in_text > 0) & ~is_given
            features[SUPPORT] += is_equal + alike - differs + is_found - other_in_text
            features[CONFLICT] += is_given & ~attribute.is_close(alike)
            features[EXCLUDED] += is_given & ~is_equal & (name in self._required)
            features[_SHARED] += (attribute.kind != "code") * table @ _WEIGHTS[attribute.kind]
        most = np.zeros(len(prepared.phrases))
        np.maximum.at(most, pairs.phrase, features[_SHARED])
        return features | {_SHARED: most[pairs.phrase]}

    def differs(self, attributes: Iterable[tuple[str, str]], entity: int, rivals: set[int]) -> bool:
        """Whether an entity's value is plainly not a row's.

        It must be equal, not only close, where it is required or one of the rivals has the row's.
        """
        for name, value in attributes:
            if each := self._attributes.get(name):
                given = each.read(value)
                equal, alike, differs, *_ = _compared(each, _RowValues(given, []), entity)
                is_taken = any(not rivals.isdisjoint(each.entities.get(v, ())) for v in given)
                agrees = equal if is_taken or name in self._required else each.is_close(alike)
                if alike + differs and not agrees:
                    return True
        return False

    def requirements(self, phrase: Span) -> list[str]:
        """What a row's required attributes rule out, in words."""
        said = []
        for name, value in phrase.attributes:
            if name in self._required and (each := self._attributes.get(name)):
                is_known = any(given in each.entities for given in each.read(value))
                said.append(f'{name} must be "{value}"' + ", which no entity has" * (not is_known))
        return said

    def remark(self, prepared: Prepared, pairs: Pairs) -> Iterator[tuple[int, str]]:
        for at, (phrase, entity) in enumerate(zip(pairs.phrase, pairs.entity, strict=True)):
            row = dict(prepared.phrases[phrase].attributes)
            for name, attribute in self._attributes.items():
                row_values = prepared.row_values[name][phrase]
                equal, alike, differs, in_text, _ = _compared(attribute, row_values, entity)
                own = "|".join(value.written for value in attribute.of_entity.get(entity, ()))
                if equal:
                    yield at, f'{name} agrees ("{own}")'
                elif alike or differs:
                    how = "is close" if attribute.is_close(alike) else "differs"
                    yield at, f'{name} {how} ("{row[name]}" against "{own}")'
                elif in_text:
                    yield at, f'its {name} "{own}" is in the text'


def _compared(attribute: AttributeIndex, row_values: _RowValues, entity: int) -> tuple[float, ...]:
    """The `_COMPARISONS` of a row with an entity. A value that either lacks is no evidence."""
    if not (own := attribute.of_entity.get(entity)) or not any(row_values):
        return 0.0, 0.0, 0.0, 0.0, 0.0
    # A bare number in a text is seldom this attribute's.
    found = [value for value in own if value in row_values.in_text]
    in_text = max([(1 + attribute.rarity(v)) / (2 if v.key else 8) for v in found], default=0.0)
    if not row_values.given:
        return (
            0.0,
            0.0,
            0.0,
            in_text,
            not in_text and any(value.key for value in row_values.in_text),
        )
    alike, at = max(
        (attribute.likeness(v, own[at]), at) for v in row_values.given for at in range(len(own))
    )
    equal = (1 + attribute.rarity(own[at])) / 2 if alike == 1 else 0.0
    return equal, alike, 1 - alike, in_text * (not equal), 0.0
