"""The row's other columns, such as a brand or a price, against each entity's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from kblink.engine.channels.base import Channel, Feature, Retrieved, first_distinct, texts_of
from kblink.index.attributes import AttributeIndex, Value, likeness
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
"""The mean support of a phrase's candidates. What they all have says nothing against NIL."""
_FILE = "attributes.json"
_MOST_SEARCHED = 3000
"""A value that more entities have brings in no candidates, unless it is required."""
_EQUAL, _UNLIKE = 0.999, 0.5
_COMPARISONS = ("equal", "alike", "differs", "in_text", "other_in_text")
_WEIGHTS: dict[AttributeKind, tuple[float, ...]] = {
    "code": (2.0, 1.5, -0.5, 2.0, -0.3),
    "number": (1.0, 0.7, -1.0, 0.5, 0.0),
    "text": (1.5, 1.0, -2.0, 2.0, -1.0),
}


def attribute_features(kinds: Mapping[str, AttributeKind]) -> list[str]:
    """The features of a KB's attributes, each named as its kind's is, with `:ATTRIBUTE`."""
    return [f"{kind}_{each}:{name}" for name, kind in kinds.items() for each in _COMPARISONS]


class _Said(NamedTuple):
    """What a phrase's row says of one attribute."""

    given: list[Value]
    in_text: list[Value]


class Prepared(NamedTuple):
    said: dict[str, list[_Said]]
    words: Weighted
    phrases: Sequence[Span]


class Attributes(Channel):
    name = "attributes"
    features: ClassVar = dict.fromkeys([SUPPORT, CONFLICT, EXCLUDED], Feature(0.0, 0.0))
    features[_SHARED] = Feature(-2.0, -2.0, needs_labels=True)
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
        said = {
            name: [_Said(each.read(row.get(name, "")), each.found_in(text)) for row, text in rows]
            for name, each in self._attributes.items()
        }
        return Prepared(said, self.index.shared(WordIndex).read(texts_of(phrases)), phrases)

    def retrieve(self, prepared: Prepared, k: int) -> Iterator[Retrieved]:
        """Of the entities that have a row's value, those that share most words with its text."""
        documents = word_matrix(self.index, "entity_tfidf")
        for name, attribute in self._attributes.items():
            for at, (given, in_text) in enumerate(prepared.said[name]):
                most = np.inf if given and name in self._required else _MOST_SEARCHED
                values = given or (in_text if attribute.kind != "number" else [])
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
        features = {name: np.zeros(len(pairs)) for name in (SUPPORT, CONFLICT, EXCLUDED)}
        for name, attribute in self._attributes.items():
            rows = [_compared(attribute, prepared.said[name][at], entity) for at, entity in both]
            columns = np.array(rows, dtype=float).reshape(-1, len(_COMPARISONS)).T
            features |= dict(zip(attribute_features({name: attribute.kind}), columns, strict=True))
            equal, alike, differs, in_text, other_in_text = columns
            is_given, is_equal = alike + differs > 0, equal > 0
            is_found = (in_text > 0) & ~is_given
            features[SUPPORT] += is_equal + alike - differs + is_found - other_in_text
            features[CONFLICT] += differs > (_EQUAL if attribute.kind == "number" else _UNLIKE)
            features[EXCLUDED] += is_given & ~is_equal & (name in self._required)
        shared = np.bincount(pairs.phrase, np.maximum(features[SUPPORT], 0))
        return features | {_SHARED: shared[pairs.phrase] / np.bincount(pairs.phrase)[pairs.phrase]}

    def differs(self, attributes: Iterable[tuple[str, str]], entity: int) -> bool:
        """Whether an entity has another value than any that a row gives."""
        for name, value in attributes:
            if each := self._attributes.get(name):
                equal, alike, differs, *_ = _compared(each, _Said(each.read(value), []), entity)
                if alike + differs and not equal:
                    return True
        return False

    def remark(self, prepared: Prepared, pairs: Pairs) -> Iterator[tuple[int, str]]:
        for at, (phrase, entity) in enumerate(zip(pairs.phrase, pairs.entity, strict=True)):
            row = dict(prepared.phrases[phrase].attributes)
            for name, attribute in self._attributes.items():
                equal, alike, differs, in_text, _ = _compared(
                    attribute, prepared.said[name][phrase], entity
                )
                own = "|".join(attribute.written.get(entity, ()))
                if equal:
                    yield at, f'{name} agrees ("{own}")'
                elif alike or differs:
                    how = "is close" if differs <= _UNLIKE else "differs"
                    yield at, f'{name} {how} ("{row[name]}" against "{own}")'
                elif in_text:
                    yield at, f'its {name} "{own}" is in the text'


def _compared(attribute: AttributeIndex, said: _Said, entity: int) -> tuple[float, ...]:
    """The `_COMPARISONS` of a row with an entity. A value that either lacks is no evidence."""
    if not (own := attribute.of_entity.get(entity)) or not any(said):
        return 0.0, 0.0, 0.0, 0.0, 0.0
    in_text = max([0.5 + attribute.rarity(v) / 2 for v in own if v in said.in_text], default=0.0)
    if not said.given:
        return 0.0, 0.0, 0.0, in_text, not in_text and attribute.kind != "number"
    alike, at = max((likeness(v, theirs), at) for v in said.given for at, theirs in enumerate(own))
    equal = 0.5 + attribute.rarity(own[at]) / 2 if alike > _EQUAL else 0.0
    return equal, alike, 1 - alike, in_text * (not equal), 0.0
