"""The routes by which the review app works through a batch. They are no public API."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import Field
from starlette.responses import Response

from kblink.errors import KblinkError
from kblink.operations.decisions import DecisionRequest
from kblink.results import Query
from kblink.review.batch import overview
from kblink.review.items import (
    decision_view,
    entry_view,
    item_view,
    progress_view,
    query_view,
)
from kblink.review.queue import Filter, Queue, State
from kblink.review.reasons import REASONS
from kblink.review.spot_check import spot_check
from kblink.web.api import reply
from kblink.web.limits import MAX_TEXTS
from kblink.web.schemas import Author, Body, Choice, Short, Subject, with_span
from kblink.web.service import Live, Shared

router = APIRouter(prefix="/app/{name}", include_in_schema=False)

_ROOTS = 200


class ItemSpan(Body):
    """An item or, with a span, another mention of its text."""

    item: int = Field(ge=0)
    start: int | None = None
    end: int | None = None

    def query(self, queue: Queue) -> Query:
        if self.item >= len(queue):
            raise KblinkError(f"The queue has no item {self.item}. Load the page again.")
        query = queue.queries[self.item]
        if queue.batch.task == "map" or self.start is None:
            return query
        return with_span(query, self.start, self.end)


class QueueRequest(Body):
    """What a reviewer wants to see."""

    author: Short = ""
    mode: Literal["queue", "spot check"] = "queue"
    state: State = "waiting"
    reason: Short = ""
    least: float = 0
    most: float = 1
    entity: Short = ""
    text: Short = ""
    skipped: list[int] = Field(default_factory=list)
    count: int = Field(50, ge=1, le=1000)
    show: ItemSpan | None = None
    """By default, the first item that no other reviewer is looking at."""


class ItemChoice(ItemSpan, Choice):
    pass


class Choices(Body):
    author: Author
    decisions: Annotated[list[ItemChoice], Field(max_length=MAX_TEXTS)]


class Undo(Body):
    author: Author
    decided_at: Short


@router.post("/batches/{batch_id}/screen")
def screen(live: Live, service: Shared, batch_id: str, body: QueueRequest) -> Response:
    if body.reason and body.reason not in REASONS:
        raise KblinkError(f"There is no reason {body.reason!r}.")
    with service.queues.open(live, batch_id) as queue:
        held = service.queues.held_by_others(queue, body.author)
        content: dict[str, Any] = {"progress": progress_view(queue), "current": None}
        if body.mode == "spot check":
            check = spot_check(queue)
            items, content["check"] = (
                [check.next] if check.next is not None else [],
                check._asdict(),
            )
        else:
            wanted = Filter(**body.model_dump(include=set(Filter.__annotations__)))
            matching = queue.matching(wanted)
            items, content["total"] = queue.first(matching, body.count, body.skipped), len(matching)
        free = [ItemSpan(item=item) for item in sorted(items, key=held.__contains__)[:1]]
        if shown := body.show or next(iter(free), None):
            start, end = shown.query(queue)[2:4]
            span = None if start is None or end is None else (start, end)
            content["current"] = item_view(queue, shown.item, live, span)
            service.queues.hold(queue, body.author, content["current"]["item"])
        entries = [entry_view(queue, item) | {"held_by": held.get(item)} for item in items]
        batch = overview(queue.batch.store, queue.batch.task, batch_id)
        under = None if queue.branch is None else queue.batch.options["under"]
        batch = batch | {"has_file": bool(queue.original), "under": under}
        return reply(live, items=entries, batch=batch, **content)


@router.post("/batches/{batch_id}/decisions")
def decide(live: Live, service: Shared, batch_id: str, body: Choices) -> Response:
    """Replies with the first record only, as all have its time."""
    with service.queues.open(live, batch_id) as queue:
        asked = [
            DecisionRequest(each.query(queue), each.entity_ids, each.comment, each.replaces)
            for each in body.decisions
        ]
    for proposal in asked:
        _require_applicable(proposal, queue)
    recorded = service.record(live, asked, body.author, f"batch {batch_id}")
    return reply(
        live, results=[decision_view(each, live.answerer.entities) for each in recorded[:1]]
    )


@router.post("/undo")
def undo(live: Live, service: Shared, body: Undo) -> Response:
    service.undo(live, body.decided_at, body.author)
    return reply(live)


@router.post("/item")
def item(live: Live, body: Subject) -> Response:
    """A text that was decided, to be decided again."""
    return reply(live, current=query_view(body.query(live.answerer.entities), live))


@router.get("/roots")
def roots(live: Live) -> Response:
    """The top of the hierarchy. The app asks first for this, so the search is made ready too."""
    live.lookup.prefixes.find("a", 1)
    details, entities = live.lookup.details, live.answerer.entities
    roots = details.roots or details.relatives(range(min(len(entities), _ROOTS)))
    return reply(live, roots=roots[:_ROOTS], is_flat=not details.roots)


def _require_applicable(proposal: DecisionRequest, queue: Queue) -> None:
    """Refuse a decision that would be stored, and yet leave its item waiting."""
    if queue.batch.task == "link" and proposal.query.start is None:
        raise KblinkError("This text has no mention yet. Select its words first.")
    entities = queue.answerer.entities
    is_allowed = queue.answerer.allowed(proposal.query, queue.branch)
    for entity_id in (i for each in proposal.entity_ids or () for i in entities.meant_by(each)):
        if not is_allowed(entity_id):
            limit = "this row's candidates" if proposal.query.candidates else "the batch's branch"
            name = entities.names[entities.number[entity_id]]
            raise KblinkError(f"{name} is outside {limit}, so nothing was saved. Choose another.")
