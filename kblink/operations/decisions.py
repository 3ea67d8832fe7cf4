"""Records single decisions, as the review app and the JSON API send them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kblink.engine.answerer import Answerer
from kblink.engine.decisions import Decisions, subject_of
from kblink.errors import KblinkError
from kblink.kb.entities import Entities
from kblink.results import Query
from kblink.text.folding import accented_letters
from kblink.workspace.decisions import Decision, append_review, now


class DecisionRequest(NamedTuple):
    """A decision that a reviewer asks to have recorded."""

    query: Query
    entity_ids: Sequence[str] | None
    """Empty for "not in the KB". None withdraws the decision in force."""
    comment: str = ""
    replaces: str | None = None
    """The time of the latest record on the subject that the reviewer saw."""


class Conflict(KblinkError):
    """Others have decided otherwise, and the reviewer has not seen it."""

    def __init__(self, unseen: dict[int, Decision]) -> None:
        first = next(iter(unseen.values()))
        super().__init__(
            f"{first.author} has decided otherwise on {first.text[:80]!r}, so nothing was "
            "recorded. To replace that decision, give its `decided_at` as `replaces`."
        )
        self.unseen = unseen
        """The latest record, by the position of the proposal that it stands against."""


def latest_record(answerer: Answerer, query: Query, decisions: Decisions) -> Decision | None:
    """The latest record on a subject in any spelling, or a later one that covers it."""
    records = [*decisions.history(query)[-1:], answerer.decision_on(query, decisions)]
    return max(filter(None, records), key=lambda record: record.decided_at, default=None)


def record_decisions(
    answerer: Answerer, proposals: Sequence[DecisionRequest], author: str, source: str
) -> list[Decision]:
    """Record all of the proposals or none, and return their records once they are on disk."""
    workspace, store = answerer.workspace.require_writable(), answerer.store
    with store.lock("decisions"):
        decisions, time = answerer.decisions(), now()
        asked = [_decision(proposal, answerer, author, time) for proposal in proposals]
        _require_consistent(asked)
        unseen = {
            at: latest
            for at, (proposal, decision) in enumerate(zip(proposals, asked, strict=True))
            if (latest := latest_record(answerer, proposal.query, decisions))
            and latest.decided_at != proposal.replaces
            and _is_opposed(latest, decision)
        }
        if unseen:
            raise Conflict(unseen)
        records = [record for each in asked for record in _with_spellings(each, decisions)]
        if records:
            append_review(workspace.decisions(store.kb), records, source)
    return asked


def undo_decisions(answerer: Answerer, decided_at: str, author: str) -> None:
    """Record again, under its own author, what held before the records of that time.

    They must still be in force, be it because later ones were undone.
    """
    workspace, store = answerer.workspace.require_writable(), answerer.store
    with store.lock("decisions"):
        decisions, restored = answerer.decisions(), []
        time = now()
        for record in (each for each in decisions.log if each.decided_at == decided_at):
            own = [d for d in decisions.history(record) if subject_of(d) == subject_of(record)]
            if own[-1]._replace(decided_at=decided_at) != record:
                raise KblinkError(
                    f"{own[-1].author} has since decided on {record.text[:80]!r}, so nothing was "
                    "undone."
                )
            withdrawal = Decision(*record[:4], [], author, "", attributes=record.attributes)
            before = [withdrawal._replace(withdrawn=True), *own][own.index(record)]
            restored.append(before._replace(decided_at=time))
        if restored:
            append_review(workspace.decisions(store.kb), restored, f"an undo by {author}")


def _decision(proposal: DecisionRequest, answerer: Answerer, author: str, time: str) -> Decision:
    text, context, start, end, _, attributes = proposal.query
    if not text[start:end].strip():
        raise KblinkError("A decision needs a text, and this one is empty.")
    ids = list(dict.fromkeys(_active(i, answerer.entities) for i in proposal.entity_ids or ()))
    is_phrase, withdrawn = start is None, proposal.entity_ids is None
    decision = Decision(text, context, start, end, ids, author, time)._replace(
        all_of=is_phrase and len(ids) > 1,
        attributes=attributes if is_phrase else (),
        comment=proposal.comment.strip(),
        withdrawn=withdrawn,
    )
    return decision if withdrawn else decision._replace(namesakes=answerer.namesakes(decision))


def _active(written: str, entities: Entities) -> str:
    meant = entities.meant_by(written)
    if len(meant) > 1:
        raise KblinkError(f"{written} is retired. Give those that apply of {', '.join(meant)}.")
    if not meant:
        raise KblinkError(f"{written[:200]!r} is not the id of an active entity of this KB.")
    return meant[0]


def _outcome(decision: Decision) -> frozenset[str] | None:
    return None if decision.withdrawn else frozenset(decision.entity_ids)


def _is_opposed(latest: Decision, new: Decision) -> bool:
    return not latest.withdrawn and _outcome(latest) != _outcome(new)


def _require_consistent(asked: Sequence[Decision]) -> None:
    first: dict[object, Decision] = {}
    for decision in asked:
        if _outcome(first.setdefault(subject_of(decision), decision)) != _outcome(decision):
            raise KblinkError(f"{decision.text[:80]!r} is decided in two ways. Keep one.")


def _with_spellings(decision: Decision, decisions: Decisions) -> Iterator[Decision]:
    """The decision, after a copy for each other spelling that had the answer which it replaces.

    Else "Fever" would keep its own old decision when that on "fever" is changed.
    """
    subject, accents = subject_of(decision), accented_letters(decision.text)
    alike = [d for d in decisions.spellings(decision) if accented_letters(d.text) == accents]
    replaced = decisions.in_force.get(subject) or next(reversed(alike), None)
    for other in alike:
        if replaced and subject_of(other) != subject and _outcome(other) == _outcome(replaced):
            yield decision._replace(text=other.text)
    yield decision
