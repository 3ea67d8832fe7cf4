"""Answering rows from a KB's live release."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from numbers import Integral

import numpy as np

from kblink.engine.decide import unanswered
from kblink.engine.decisions import DecisionReader, Decisions
from kblink.engine.engine import load_engine
from kblink.engine.overrule import (
    overrule,
    overrule_phrase,
    reopen_nil,
    with_decided_spans,
    with_parts,
)
from kblink.engine.spans import allowed_entities
from kblink.errors import KblinkError
from kblink.results import Assertion, Link, Match, Query
from kblink.workspace.config import Workspace
from kblink.workspace.decisions import Decision
from kblink.workspace.releases import Release, live_in_use

DEFAULT_TOP, MAX_TOP = 5, 1000


class Answerer:
    """A release's engine with the reviewers' decisions. A row is a query, or why it is refused."""

    def __init__(self, workspace: Workspace, kb: str, release: Release | None = None) -> None:
        """By default it answers from the live release, which is kept for as long as it exists."""
        self.workspace, self.store = workspace, workspace.store(kb)
        if release is None:
            use = ExitStack()
            weakref.finalize(self, use.close)
            release = use.enter_context(live_in_use(self.store))
        if release is None:
            raise KblinkError(f"{kb} has no release yet. Build one with `kblink build {kb}`.")
        self.record, self.release = release, release.release_id
        self.engine = load_engine(release.folders(self.store), kb, release.own_folder(self.store))
        self.entities = self.engine.entities
        self._reader = DecisionReader(workspace.decisions(kb))

    def decisions(self) -> Decisions:
        """The decisions as they are now."""
        return self._reader.current()

    def decision_on(self, query: Query, decisions: Decisions) -> Decision | None:
        """The decision that holds for a phrase or a span."""
        return decisions.on(query, self.engine.named) or self._wider(query, decisions)

    def map(
        self,
        rows: Sequence[Query | str],
        *,
        top: int = DEFAULT_TOP,
        under: str | None = None,
        model: str = "hybrid",
    ) -> list[Match]:
        queries = _usable(rows, top)
        matches = self.engine.map(queries, top=top, under=under, model=model)
        found = iter(self.decided((q._replace(start=None) for q in queries), matches, under, top))
        return [unanswered(r, self.release) if isinstance(r, str) else next(found) for r in rows]

    def link(
        self,
        rows: Sequence[Query | str],
        *,
        top: int = DEFAULT_TOP,
        under: str | None = None,
        nested: bool = False,
    ) -> list[list[Link]]:
        queries, decisions = _usable(rows, top), self.decisions()
        if not isinstance(nested, bool | np.bool_):
            raise KblinkError(f"nested is {nested!r:.60}, but must be True or False.")
        links = self.engine.link(queries, top=top, under=under, nested=nested)
        linked = zip(queries, links, strict=True)
        found = (self.decided_links(*both, decisions, under, top) for both in linked)
        return [
            [Link(**vars(unanswered(row, self.release)), start=None, end=None, mention=None)]
            if isinstance(row, str)
            else next(found)
            for row in rows
        ]

    def decided(
        self,
        queries: Iterable[Query],
        answers: Sequence[Match],
        under: str | None,
        top: int = 1,
        *,
        stored: bool = False,
    ) -> list[Match]:
        """The answers for phrases or for spans, with the reviewers' decisions applied.

        `stored` answers may name retired entities, and get no parts.
        """
        decisions, overruled = self.decisions(), list(answers)
        if not decisions.in_force:
            return overruled
        branch = self.branch(under)
        for at, query in enumerate(queries):
            if not (decision := self.decision_on(query, decisions)):
                continue
            answer, allowed = answers[at], self.allowed(query, branch)
            locate = _nowhere if stored else partial(self.engine.locate, query.text)
            if query.start is not None:
                overruled[at] = overrule(answer, decision, self.entities, allowed, top)
            elif reopened := reopen_nil(
                answer, decision, filter(allowed, self.namesakes(decision))
            ):
                overruled[at] = with_parts(reopened, locate)
            else:
                overruled[at] = overrule_phrase(
                    answer, decision, self.entities, allowed, top, locate
                )
        return overruled

    def namesakes(self, decision: Decision) -> list[str]:
        """For a phrase that is decided as NIL, the active entities that have it as a name."""
        is_nil_phrase = not decision.entity_ids and decision.start is None
        return sorted(self.engine.named(decision.text)) if is_nil_phrase else []

    def _wider(self, query: Query, decisions: Decisions) -> Decision | None:
        """A decision that was made with fewer attributes, unless the others speak against it."""
        found = query.attributes and decisions.on_fewer_attributes(query, self.engine.named)
        if not found:
            return None
        others = tuple(pair for pair in query.attributes if pair[0] not in dict(found.attributes))
        meant = [now for entity_id in found.entity_ids for now in self.entities.current(entity_id)]
        is_opposed = any(self.engine.differs(query.text, others, each) for each in meant)
        return found if meant and not is_opposed else None

    def decided_links(
        self, query: Query, found: list[Link], decisions: Decisions, under: str | None, top: int
    ) -> list[Link]:
        """The mentions that were found in a text, with the reviewers' decisions applied."""
        if not (on_mentions := decisions.on_mentions(query)):
            return found
        allowed = self.allowed(query, self.branch(under))
        by_span, decided, ruled_out = {(link.start, link.end): link for link in found}, [], set()
        for decision in on_mentions:
            span = query._replace(start=decision.start, end=decision.end)
            link = by_span.get(span[2:4]) or self.engine.link([span], top=top, under=under)[0][0]
            ruled = overrule(link, decision, self.entities, allowed, top)
            if ruled is link and query.start is None:  # It means an entity that is not asked for.
                ruled_out.add(span[2:4])
            else:
                decided.append(ruled)
        spans = [(link.start or 0, link.end or 0) for link in decided]
        said = self.engine.asserted(query, spans, [link.match_id for link in decided])
        both = zip(decided, said, strict=True)
        decided = [replace(link, match_assertion=each.assertion) for link, each in both]
        return with_decided_spans([k for k in found if (k.start, k.end) not in ruled_out], decided)

    def branch(self, under: str | None) -> np.ndarray | None:
        """The entities below an id, or None for no limit."""
        return self.entities.branch(root) if (root := self.still_under(under)) else None

    def still_under(self, under: str | None) -> str | None:
        """A stored batch's `under`, or None if that id has left the KB."""
        return under if under and self.entities.meant_by(under) else None

    def allowed(self, query: Query, branch: np.ndarray | None) -> Callable[[str], bool]:
        """Whether an active id is among a row's candidates, if it has any, and in the branch."""
        is_allowed = allowed_entities(query, branch, self.entities)
        return lambda entity_id: is_allowed(self.entities.number[entity_id])


def _nowhere(entity_id: str) -> tuple[int, int, Assertion]:
    return 0, 0, "affirmed"


def _usable(rows: Sequence[Query | str], top: int) -> list[Query]:
    if not isinstance(top, Integral) or not 1 <= top <= MAX_TOP:
        raise KblinkError(f"top is {top!r}, but must be a whole number from 1 to {MAX_TOP:,}.")
    return [row for row in rows if isinstance(row, Query)]
