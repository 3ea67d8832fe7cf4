"""The decide stage: every rule by which a prediction gets its status, for `map` and for `link`."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, TypeVar

from kblink.kb.entities import Entities
from kblink.results import Assertion, Match, Part, Ranked, Status

_K = TypeVar("_K")

LABELLED_NIL = "labelled as not in the KB"
_DIGITS = 4
# Below this confidence, an answer that is also less likely than NIL is not worth a person's time.
_LEAST_CONFIDENCE = 0.03
_LEAST_FOR_A_PART = 0.06
_NOT_ACCEPTED: dict[Assertion, str] = {
    "negated": "it is negated",
    "family": "it is about a relative (family)",
    "hypothetical": "it is hypothetical",
    "possible": "it is only possible",
}


class Prediction(NamedTuple):
    """A span's ranked candidates, and the facts on which its status is decided."""

    scores: Mapping[int, float]
    """By entity number, the best first."""
    evidence: Sequence[str]
    confidence: float = 0.0
    """The calibrated probability that the model's answer is right."""
    threshold: float = 1.0
    """The confidence from which such answers meet the precision target."""
    review_reasons: Sequence[str] = ()
    hint: str = ""
    """What may help a reviewer."""
    is_nil: bool = False
    """Whether the model's answer is "none of these"."""
    nil_probability: float = 0.0
    """The share that the phrase ranker gave to "none of these", which is never its answer."""
    is_named: bool = False
    """Whether the span equals a name of the best candidate."""
    is_labelled_nil: bool = False
    """Whether it is labelled as not in the KB more often than as any entity."""
    retirement: str = ""
    """Which entity it names, if that is retired with no replacement."""
    is_absent: bool = False
    """Whether NIL fits so well, against the best candidate, that the KB seldom has the entity."""
    is_one_thing: bool = False
    """Whether the span has the best candidate's code or is a variant of its name: no list."""


PLACEHOLDER = Prediction({}, ["a placeholder, which names nothing"])


class Concept(NamedTuple):
    """The words `text[start:end]` of a phrase, their prediction, and what is asserted of them."""

    prediction: Prediction
    start: int
    end: int
    assertion: Assertion = "affirmed"
    is_stated: bool = False
    """Whether a label has these very words, cues and all."""
    read_as: str = ""
    """What was looked up, if that is not the whole phrase."""


class Phrase(NamedTuple):
    """A phrase read as one concept and, if it has several, each of those."""

    whole: Concept
    parts: Sequence[Concept] = ()


def decide(
    prediction: Prediction, entities: Entities, top: int, release: str, notes: Iterable[str] = ()
) -> Match:
    """A prediction as an answer. `notes` are added to its evidence."""
    status, confidence, evidence = _status(prediction)
    ranking: list[Ranked] = [
        {"id": entities.ids[e], "name": entities.names[e], "score": round(float(score), _DIGITS)}
        for e, score in islice(prediction.scores.items(), top)
    ]
    entity, name = (None, None) if status == "none" else (ranking[0]["id"], ranking[0]["name"])
    said = "; ".join(filter(None, [*evidence, *notes]))
    return Match(entity, name, round(float(confidence), _DIGITS), status, said, ranking, release)


def decide_phrase(
    phrase: Phrase, entities: Entities, top: int, release: str, notes: Iterable[str] = ()
) -> Match:
    """A phrase's answer, with its assertion and parts. Several parts always need a person."""
    concepts = [concept for concept in phrase.parts if is_a_part(concept.prediction)]
    parts: dict[tuple[str, Assertion], Part] = {}
    for concept in concepts:
        part = _part(concept, entities)
        parts.setdefault((part["id"], part["assertion"]), part)
    main = phrase.whole
    if concepts:
        # The ranker's choice for the whole phrase leads, if it is one of the parts.
        best = next(iter(main.prediction.scores), None)
        main = next((c for c in concepts if next(iter(c.prediction.scores)) == best), concepts[0])
    prediction, reasons = main.prediction, []
    if len(parts) > 1:
        said = ", ".join(map(_said, parts.values()))
        reasons.append(f"the text has {len(parts)} concepts: {said}")
    if concepts:
        reasons += [f'nothing fits "{c.read_as}"' for c in phrase.parts if c not in concepts]
        prediction = prediction._replace(
            scores=_merged_scores(main, concepts),
            hint=phrase.whole.prediction.hint,
            is_absent=False,
        )
    if main.assertion in _NOT_ACCEPTED and not main.is_stated:
        reasons.append(_NOT_ACCEPTED[main.assertion])
    if reasons:
        prediction = prediction._replace(review_reasons=[*reasons, *prediction.review_reasons])
    if main.read_as:
        prediction = prediction._replace(
            evidence=[f'read as "{main.read_as}"', *prediction.evidence]
        )
    match = decide(prediction, entities, top, release, notes)
    if match.match_id is None:
        return match
    listed = list(parts.values()) or [_part(main, entities)]
    return replace(match, match_assertion=main.assertion, match_parts=listed)


def is_a_part(prediction: Prediction) -> bool:
    """Whether an item of a list is close enough to an entity to count as a concept."""
    status = _status(prediction._replace(is_absent=False))[0]
    return status != "none" and prediction.confidence >= _LEAST_FOR_A_PART


def _part(concept: Concept, entities: Entities) -> Part:
    entity, confidence = next(iter(concept.prediction.scores)), _status(concept.prediction)[1]
    return {
        "id": entities.ids[entity],
        "name": entities.names[entity],
        "confidence": round(float(confidence), _DIGITS),
        "assertion": concept.assertion,
        "start": concept.start,
        "end": concept.end,
    }


def _said(part: Part) -> str:
    return f'"{part["name"]}"' + (f" ({part['assertion']})" * (part["assertion"] != "affirmed"))


def _merged_scores(main: Concept, concepts: Sequence[Concept]) -> dict[int, float]:
    """A ranking with each part's entity, then the runners-up."""
    bests = [next(iter(concept.prediction.scores.items())) for concept in [main, *concepts]]
    others = [pair for concept in concepts for pair in concept.prediction.scores.items()]
    return falling_scores([*bests, *sorted(others, key=lambda pair: -pair[1])])


def falling_scores(scored: Iterable[tuple[_K, float]]) -> dict[_K, float]:
    """The first score of each entity, lowered where it is above an earlier one."""
    scores: dict[_K, float] = {}
    ceiling = math.inf
    for entity, score in scored:
        if entity not in scores:
            scores[entity] = ceiling = min(score, ceiling)
    return scores


def _status(found: Prediction) -> tuple[Status, float, Sequence[str]]:
    """The status that a prediction gets, with its confidence and the parts of its evidence."""
    if not found.scores:
        return "none", 0.0, [found.retirement] if found.retirement else found.evidence
    if found.is_nil:
        return "none", found.confidence, found.evidence
    if found.is_labelled_nil:
        if found.is_named:  # The KB may have gained this entity since the label was made.
            return (
                "review",
                found.confidence / 2,
                [*found.evidence, f"but {LABELLED_NIL}"],
            )
        return "none", 0.0, [LABELLED_NIL]
    is_hopeless = found.confidence < _LEAST_CONFIDENCE and found.nil_probability > 0.5
    if is_hopeless or found.is_absent:
        return "none", found.confidence, [found.retirement or "no entity is close enough"]
    if found.confidence >= found.threshold and not found.review_reasons and not found.retirement:
        return "accept", found.confidence, found.evidence
    reasons = [*found.review_reasons, found.retirement, found.hint]
    return "review", found.confidence, [*found.evidence, *reasons]


def unanswered(reason: str, release: str, *, is_refused: bool = True) -> Match:
    """The result for a row that was refused, or that no entity could answer."""
    return Match(None, None, 0.0, "error" if is_refused else "none", reason, [], release)
