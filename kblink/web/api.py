"""The JSON API."""

from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from starlette.concurrency import run_in_threadpool
from starlette.responses import JSONResponse, Response

from kblink.operations.decisions import DecisionRequest
from kblink.review.items import decision_view
from kblink.serving.arguments import row_queries
from kblink.serving.live import OpenRelease
from kblink.serving.lookup import MAX_RESULTS
from kblink.settings.resolve import Task
from kblink.text.normal_forms import same_text
from kblink.web import schemas
from kblink.web.service import Live, Shared, release_of
from kblink.workspace.decisions import Decision

router = APIRouter(prefix="/api/{name}", responses={"4XX": {"model": schemas.Problem}})

_FEW_TEXTS = 32
"""Up to so many strings are read and written on the event loop, which costs less than a thread."""


@router.post("/map", response_model=schemas.MapReply, operation_id="map")
async def map_(name: str, body: schemas.MapRequest, request: Request) -> Response:
    """Which entity does each whole phrase mean? There is one result for each text, in order."""
    options = {"top": body.top, "under": body.under, "model": body.model}
    return await _answer(request, name, "map", body.texts, options)


@router.post("/link", response_model=schemas.LinkReply, operation_id="link")
async def link(name: str, body: schemas.LinkRequest, request: Request) -> Response:
    """Which entity does each mention refer to? There is one result for each mention."""
    options = {"top": body.top, "under": body.under, "nested": body.nested}
    return await _answer(request, name, "link", body.texts, options)


@router.get("/search", response_model=schemas.SearchReply, operation_id="search")
def search(
    live: Live,
    q: str,
    limit: Annotated[int, Query(ge=1, le=MAX_RESULTS)] = 20,
    under: str | None = None,
) -> Response:
    """Entities by their id, or by the beginnings of the words of any of their names."""
    return reply(live, results=live.lookup.search(q, limit, under))


@router.get("/entities/{id:path}", response_model=schemas.EntityReply, operation_id="entity")
def entity(live: Live, id: str) -> Response:
    """An entity's names, definition, parents and children. A retired id gives its replacement."""
    return reply(live, **live.lookup.details.entity(id))


@router.get("/decisions", response_model=schemas.DecisionsReply, operation_id="decisions")
def list_decisions(
    live: Live,
    q: Annotated[str, Query(description="In the text, an id, a name, the comment or author.")] = "",
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Response:
    """The latest record on each text or mention, the newest first, with those before it."""
    entities, typed = live.answerer.entities, same_text(q)

    def has_typed(decision: Decision) -> bool:
        view = decision_view(decision, entities)
        said = decision.text[decision.start : decision.end], decision.author, decision.comment
        return typed in same_text(
            " ".join([*said, *decision.entity_ids, *filter(None, view["names"])])
        )

    histories = list(live.answerer.decisions().histories.values())
    found = [each for each in reversed(histories) if not typed or has_typed(each[-1])]
    found.sort(key=lambda history: history[-1].decided_at, reverse=True)
    pages = ([decision_view(d, entities) for d in reversed(h)] for h in found[offset:][:limit])
    results = [latest | {"history": earlier} for latest, *earlier in pages]
    return reply(live, total=len(found), results=results)


@router.post(
    "/decisions",
    response_model=schemas.Recorded,
    operation_id="decide",
    responses={409: {"description": "Another decision is in force. `conflicts` has the records."}},
)
def decide(live: Live, service: Shared, body: schemas.DecisionsRequest) -> Response:
    """Record all of the decisions, or none. They are on disk when the reply comes."""
    entities = live.answerer.entities
    asked = [
        DecisionRequest(each.query(entities), each.entity_ids, each.comment, each.replaces)
        for each in body.decisions
    ]
    recorded = service.record(live, asked, body.author, "kblink serve")
    return reply(live, results=[decision_view(each, entities) for each in recorded])


def reply(live: OpenRelease, **content: Any) -> Response:
    return JSONResponse({"release": live.answerer.release, **content})


async def _answer(
    request: Request, name: str, task: Task, texts: Sequence[Any], options: dict[str, Any]
) -> Response:
    live = await release_of(request, name)
    attributes = live.answerer.entities.attribute_columns() if task == "map" else {}
    is_small = len(texts) <= _FEW_TEXTS and all(isinstance(text, str) for text in texts)
    asked = texts, task == "link", attributes
    rows = row_queries(*asked) if is_small else await run_in_threadpool(row_queries, *asked)
    answers = await live.coalescer.answer(task, rows, options)

    def written() -> Response:
        if task == "map":
            return reply(live, results=list(map(vars, answers)))
        results = [{"row": n, **vars(k)} for n, links in enumerate(answers, 1) for k in links]
        for result in results:
            del result["match_parts"]
        return reply(live, results=results)

    return written() if is_small else await run_in_threadpool(written)
