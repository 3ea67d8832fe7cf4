"""Reasons to leave an answer to a person, however confident the ranker is."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from kblink.engine.candidates.batch import CandidateBatch
from kblink.engine.channels.attributes import CONFLICT, SUPPORT
from kblink.engine.channels.codes import IDENTIFYING, SAME_CODE
from kblink.kb.entities import Entities

SIGN_DIFFERS, ATTRIBUTE_DIFFERS = "the sign differs", "an attribute differs"
NUMBERS_DIFFER = "the numbers or letters differ"
OTHER_CODES, NO_WORD = "it has another entity's code too", "no word of its name matches"
WAIVABLE = ATTRIBUTE_DIFFERS, NUMBERS_DIFFER, OTHER_CODES, NO_WORD
"""Some data has these in right answers as often as in wrong ones, as labels may show."""
_LIKENESSES = "characters_any", "encoder_any", "same_initials"
_WHOLE = 0.999
_LIKELY, _NEAR_CERTAIN = 0.5, 0.85
_CLOSE_TO_A_LABEL = 0.8
SETTLING = 0.3
"""The lead in attributes' support that settles which of two namesakes is meant."""


def tied(batch: CandidateBatch, best: np.ndarray) -> np.ndarray:
    """The rows that match their phrase as exactly as its `best` row does, and that row."""
    found, undecided = np.zeros(len(batch.phrase), dtype=bool), np.ones(len(best), dtype=bool)
    for feature in ("label_share", "same_text", "same_words", "same_bag", "same_content"):
        values = batch.feature(feature)
        deciding = undecided & (values[best] > 0)
        found |= values >= batch.spread(np.where(deciding, values[best], np.inf))
        undecided &= ~deciding
    support = batch.feature(SUPPORT)
    found &= support > batch.spread(support[best]) - SETTLING
    found[best] = True
    return found


def review_reasons(
    texts: Sequence[str],
    batch: CandidateBatch,
    order: np.ndarray,
    entities: Entities,
    waived: Collection[str] = (),
) -> list[list[str]]:
    """The reasons of each phrase. `order` holds the rows of each in turn, best first."""
    best = order[batch.starts]
    found: list[list[str]] = [[] for _ in texts]
    rivals: dict[int, list[int]] = {}
    for row in order[tied(batch, best)[order] & (order != batch.spread(best))].tolist():
        rivals.setdefault(batch.phrase[row], []).append(batch.entity[row])
    for at, others in rivals.items():
        more = f" and {len(others) - 1} more" if len(others) > 1 else ""
        found[at].append(f"a tie with {named(others[0], entities)}{more}")
    for reason, holds in mismatches(texts, batch, best).items():
        for at in np.flatnonzero(holds).tolist() if reason not in waived else ():
            found[at].append(reason)
    return found


def mismatches(
    texts: Sequence[str], batch: CandidateBatch, best: np.ndarray
) -> dict[str, np.ndarray]:
    """Whether each reason holds. Fewer count where a label or a name is close to the phrase."""

    def has(feature: str) -> np.ndarray:
        return batch.feature(feature)[best] > 0

    unlabelled = ~has("label_share")
    unnamed = unlabelled & ~has("same_text") & ~has("same_words")
    unnamed &= batch.feature(SAME_CODE)[best] < IDENTIFYING
    unnamed &= ~has("inner_name_is_an_item") & ~has("same_content")
    reworded = unnamed & ~has("label_share_bag")
    unlike_labels = reworded & (batch.feature("characters_labels")[best] < _CLOSE_TO_A_LABEL)
    in_name, in_phrase = (batch.features[f] > _WHOLE for f in ("phrase_in_name", "name_in_phrase"))
    within = in_name & ~in_phrase
    general = within[best] & ((batch.total(within)[best] > 1) | (batch.words[best] == 1))
    likeness = np.max([batch.feature(name)[best] for name in _LIKENESSES], axis=0)
    is_only_a_code = batch.feature("phrase_in_record")[best] > _NEAR_CERTAIN
    is_unlike = (likeness < _LIKELY) & ~has("words_names") & ~is_only_a_code
    letterless = np.array([not any(map(str.isalpha, text)) for text in texts])
    return {
        "the text has no letters": unlabelled & letterless & ~has(SAME_CODE),
        ATTRIBUTE_DIFFERS: has(CONFLICT),
        OTHER_CODES: unlabelled & (batch.total(batch.feature(SAME_CODE) >= IDENTIFYING)[best] > 1),
        NO_WORD: unlabelled & (has(SUPPORT) | has(SAME_CODE)) & is_unlike,
        "the legal form differs": unlabelled & has("legal_form_differs"),
        "only its initials match": unnamed & has("same_initials") & (batch.words[best] == 1),
        "the sides or numbers are in another order": unnamed & has("order_differs"),
        "it says the opposite": reworded & (has("opposite") | has("prefix_differs")),
        SIGN_DIFFERS: reworded & has("sign_differs") & ~has("opposite"),
        NUMBERS_DIFFER: reworded & has("number_differs"),
        "one of them is negated": unlike_labels
        & has("negation_differs")
        & (in_name | in_phrase)[best],
        "the text is more general than this entity": unlike_labels & general & ~has("same_bag"),
    }


def likely_parent(scores: Mapping[int, float], entities: Entities) -> str:
    """The parent to offer when, if any entity is meant, it is nearly sure to be its child."""
    (best, share), total = next(iter(scores.items())), sum(scores.values())
    if share >= _NEAR_CERTAIN * total or total < _LIKELY:
        return ""
    parents = entities.parents
    mass = {
        parent: sum(p for e, p in scores.items() if e == parent or parent in parents[e])
        for parent in parents[best]
    }
    parent = max(mass, key=mass.__getitem__, default=None)
    if parent is None or mass[parent] < max(_LIKELY, _NEAR_CERTAIN * total):
        return ""
    return f"its siblings are close, but their parent {named(parent, entities)} covers them"


def named(entity: int, entities: Entities) -> str:
    return f'"{entities.names[entity]}" ({entities.ids[entity]})'
