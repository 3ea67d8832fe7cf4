"""The last rule of the decide stage: a reviewer's decision replaces the model's answer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from kblink.engine.decide import falling_scores, unanswered
from kblink.kb.entities import Entities
from kblink.results import DECIDED_BY, Assertion, Link, Match, Part, Ranked
from kblink.workspace.decisions import Decision

_M = TypeVar("_M", bound=Match)
Locate = Callable[[str], tuple[int, int, Assertion]]
"""Where a phrase says the entity of an id, and what it asserts of it."""


def overrule(
    answer: _M, decision: Decision, entities: Entities, allowed: Callable[[str], bool], top: int
) -> _M:
    """The answer as a reviewer decided it. An entity that is not `allowed` does not count."""
    said = f"{DECIDED_BY}{decision.author} on {decision.decided_at[:10]}"
    decided = replace(answer, match_id=None, match_name=None, match_confidence=1.0)
    if not decision.entity_ids:
        return replace(decided, match_status="none", match_evidence=f"{said}: not in the KB")
    successors = [(old, entities.current(old)) for old in decision.entity_ids]
    if not any(current for _, current in successors):
        old = decision.entity_ids[0]
        state = "retired with no replacement" if old in entities.retired else "not in this release"
        return _reopened(answer, f"{said} as {old}, which is {state}")
    usable = [(old, ids) for old, current in successors if (ids := list(filter(allowed, current)))]
    if not usable:
        return answer
    old, ids = min(usable, key=lambda successor: successor[1] != [successor[0]])
    if ids != [old]:
        said += f" as {old}, which is replaced by {' and '.join(ids)}"
    first = [Ranked(id=i, name=entities.names[entities.number[i]], score=1 / len(ids)) for i in ids]
    rest = [
        entry | {"score": min(entry["score"], 1 / len(ids))}
        for entry in answer.match_ranking
        if entry["id"] not in ids
    ]
    return replace(
        answer,
        match_id=ids[0],
        match_name=first[0]["name"],
        match_confidence=1 / len(ids),
        match_status="accept" if len(ids) == 1 else "review",
        match_evidence=said,
        match_ranking=[*first, *rest][:top],
    )


def overrule_phrase(
    answer: Match,
    decision: Decision,
    entities: Entities,
    allowed: Callable[[str], bool],
    top: int,
    locate: Locate,
) -> Match:
    """As `overrule`, with a part for each entity that the reviewer gave the phrase."""
    blank = unanswered("", answer.match_release)
    singly = [decision._replace(entity_ids=[i]) for i in decision.entity_ids if decision.all_of]
    ruled = [overrule(blank, one, entities, allowed, top) for one in singly]
    ruled = [match for match in ruled if match is not blank]
    if found := [match for match in ruled if match.match_id]:
        rankings = [entry for match in [*found, answer] for entry in match.match_ranking]
        decided = replace(
            found[0],
            match_status="accept" if all(m.match_status == "accept" for m in ruled) else "review",
            match_evidence="; ".join(dict.fromkeys(m.match_evidence.rstrip("; ") for m in ruled)),
            match_ranking=_ranked_once(rankings)[:top],
        )
    else:
        decided = overrule(answer, decision, entities, allowed, top)
        if decided is answer or not any(map(entities.current, decision.entity_ids)):
            return with_parts(decided, locate)
        found = [decided]
    parts = list({match.match_id: _decided_part(match, answer, locate) for match in found}.values())
    return replace(decided, match_assertion=parts[0]["assertion"], match_parts=parts)


def with_parts(answer: Match, locate: Locate) -> Match:
    """A phrase's answer with parts to suit, after a decision took or gave its entity."""
    if answer.match_id is None:
        return replace(answer, match_assertion=None, match_parts=[])
    parts = answer.match_parts or [_decided_part(answer, answer, locate)]
    assertion = answer.match_assertion or parts[0]["assertion"]
    return replace(answer, match_assertion=assertion, match_parts=parts)


def _decided_part(decided: Match, answer: Match, locate: Locate) -> Part:
    """A decided entity as a part: where the model found it too, or else where its words are."""
    entity, name = str(decided.match_id), str(decided.match_name)
    if same := next((part for part in answer.match_parts if part["id"] == entity), None):
        return {**same, "confidence": decided.match_confidence}
    start, end, assertion = locate(entity)
    confidence = decided.match_confidence
    return Part(
        id=entity, name=name, confidence=confidence, assertion=assertion, start=start, end=end
    )


def _ranked_once(entries: Sequence[Ranked]) -> list[Ranked]:
    """The first entry of each entity. No score is above an earlier one."""
    names = {entry["id"]: entry["name"] for entry in reversed(entries)}
    scores = falling_scores((entry["id"], entry["score"]) for entry in entries)
    return [Ranked(id=i, name=names[i], score=score) for i, score in scores.items()]


def reopen_nil(answer: _M, decision: Decision, namesakes: Iterable[str]) -> _M | None:
    """The answer for review, if the KB has gained an entity by a name that was decided as NIL."""
    new = [] if decision.entity_ids else sorted(set(namesakes) - set(decision.namesakes))
    said = f"{DECIDED_BY}{decision.author} on {decision.decided_at[:10]} as not in the KB"
    return _reopened(answer, f"{said}, which now has {new[0]} by this name") if new else None


def _reopened(answer: _M, why: str) -> _M:
    """The model's best guess, for a person to decide again."""
    if answer.match_id is None and answer.match_ranking:
        best = answer.match_ranking[0]
        answer = replace(answer, match_id=best["id"], match_name=best["name"])
    return replace(answer, match_status="review", match_evidence=f"{why}; {answer.match_evidence}")


def with_decided_spans(found: Sequence[Link], decided: Sequence[Link]) -> list[Link]:
    """A text's decided mentions, and its other found ones.

    A decision on a span that was found replaces that one. A span that the reviewer drew may
    replace several.
    """

    def span(link: Link) -> tuple[int, int]:
        return link.start or 0, link.end or 0

    spans, taken = set(map(span, found)), set(map(span, decided))
    drawn = [(span(link), link.match_id is None) for link in decided if span(link) not in spans]
    kept = [
        link
        for link in found
        if span(link) not in taken and not any(replaces(*each, span(link)) for each in drawn)
    ]
    return sorted([*decided, *kept], key=lambda link: (span(link)[0], -span(link)[1]))


def replaces(drawn: tuple[int, int], is_nil: bool, found: tuple[int, int]) -> bool:
    """Whether a drawn span overlaps a found one, and is not only ruled out as a part of it."""
    (start, end), (first, last) = drawn, found
    return start < last and first < end and not (is_nil and first <= start and end <= last)
