"""Which decision settles a phrase or a mention, and with which entities."""

from collections.abc import Sequence
from typing import NamedTuple

from kblink.engine.answerer import Answerer
from kblink.engine.decide import unanswered
from kblink.operations.decisions import latest_record
from kblink.results import Query
from kblink.workspace.decisions import Decision


class ReviewState(NamedTuple):
    version: str | None = None
    """The time of the latest record on it, which a new decision says that it replaces."""
    decision: Decision | None = None
    """None if it is undecided, or if the KB has changed so that it must be decided again."""
    ids: Sequence[str] = ()
    """The active entities that the decision gives it."""


def review_states(
    answerer: Answerer, queries: Sequence[Query], under: str | None
) -> list[ReviewState]:
    # Versions are read first: a decision that arrives meanwhile then counts as unseen.
    decisions, states = answerer.decisions(), []
    latest = [latest_record(answerer, query, decisions) for query in queries]
    ruled = answerer.decided(queries, [unanswered("", "")] * len(queries), under, stored=True)
    for query, record, match in zip(queries, latest, ruled, strict=True):
        state = ReviewState(record.decided_at if record else None)
        if match.match_status in ("accept", "none"):
            ids = [part["id"] for part in match.match_parts] or [*filter(None, [match.match_id])]
            state = state._replace(decision=answerer.decision_on(query, decisions), ids=ids)
        states.append(state)
    return states
