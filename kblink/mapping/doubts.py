"""Reasons to leave an answer to a person, however confident the ranker is."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from kblink.kb.entities import Entities
from kblink.mapping.slate import Slate

_WHOLE = 0.999
_LIKELY, _NEAR_CERTAIN = 0.5, 0.85
_CLOSE_TO_A_LABEL = 0.8


def tied(slate: Slate, rows: np.ndarray) -> np.ndarray:
    """Among a phrase's rows, best first, those with as good a claim to its words as the best."""
    features, best = slate.features, rows[0]
    if (share := features["label_share"][rows])[0] > 0:
        return rows[share >= share[0]]
    for form in ("same_text", "same_words", "same_bag"):
        if features[form][best] > 0:
            return rows[features[form][rows] >= features[form][best]]
    return rows[:1]


def doubts(text: str, slate: Slate, rows: np.ndarray, entities: Entities) -> Iterator[str]:
    """`rows` are the phrase's candidates, best first."""
    best = {name: values[rows[0]] for name, values in slate.features.items()}
    if len(rivals := slate.entity[tied(slate, rows)[1:]]):
        more = f" and {len(rivals) - 1} more" if len(rivals) > 1 else ""
        yield f"a tie with {named(rivals[0], entities)}{more}"
    if best["label_share"]:
        return
    if not any(character.isalpha() for character in text):
        yield "the text has no letters"
    if best["same_text"] or best["same_words"]:
        return
    if best["order_differs"]:
        yield "the sides or numbers are in another order"
    if best["label_share_bag"]:
        return
    if best["opposite"]:
        yield "it says the opposite"
    if best["number_differs"]:
        yield "the numbers differ"
    if best["characters_labels"] >= _CLOSE_TO_A_LABEL:
        return
    if best["negation_differs"] and max(best["name_in_phrase"], best["phrase_in_name"]) > _WHOLE:
        yield "one of them is negated"
    within = (slate.features["phrase_in_name"][rows] > _WHOLE) & (
        slate.features["name_in_phrase"][rows] < _WHOLE
    )
    if within[0] and not best["same_bag"] and (within.sum() > 1 or slate.words[rows[0]] == 1):
        yield "the text is more general than this entity"


def likely_parent(candidates: np.ndarray, probabilities: np.ndarray, entities: Entities) -> str:
    """The parent to offer when, if any entity is meant, it is nearly sure to be its child."""
    if probabilities[0] >= _NEAR_CERTAIN * probabilities.sum():
        return ""
    mass: Counter[int] = Counter()
    for entity, probability in zip(candidates, probabilities, strict=True):
        mass.update(dict.fromkeys([entity, *entities.parents[entity]], probability))
    parent = max(entities.parents[candidates[0]], key=lambda p: mass[p], default=None)
    if parent is None or mass[parent] < max(_LIKELY, _NEAR_CERTAIN * probabilities.sum()):
        return ""
    return f"its siblings are close, but their parent {named(parent, entities)} covers them"


def named(entity: int, entities: Entities) -> str:
    return f'"{entities.names[entity]}" ({entities.ids[entity]})'
