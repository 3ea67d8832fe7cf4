"""The Reconciliation Service API 0.2, which OpenRefine speaks."""

import asyncio
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlencode

import jinja2
from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import BaseModel, Field, TypeAdapter
from starlette.concurrency import run_in_threadpool
from starlette.responses import HTMLResponse, JSONResponse, Response

from kblink import results
from kblink.engine.answerer import DEFAULT_TOP, MAX_TOP
from kblink.errors import KblinkError
from kblink.kb.attributes import attribute_named
from kblink.kb.entities import Entities, reachable
from kblink.serving.live import OpenRelease
from kblink.serving.lookup import MAX_RESULTS
from kblink.tables.sssom import OWN_NAMESPACE
from kblink.tables.texts import given_values, too_long
from kblink.text.normal_forms import same_text
from kblink.web.extension import CONTEXT, ID, extended, properties_of
from kblink.web.limits import MAX_QUERIES
from kblink.web.schemas import Body
from kblink.web.service import Live, Service, Shared

router = APIRouter(prefix="/reconcile/{name}", include_in_schema=False)

_ANY_TYPE = "kblink:entity"
_SUGGESTED, _MOST_TYPES, _FILTERED_DEPTH = 20, 10, 100
_BATCH_SIZE = 100
"""What the manifest advises. OpenRefine shows progress after each batch."""
_PREVIEW = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
).get_template("preview.html")

Cursor = Annotated[int, Query(ge=0)]


class Named(BaseModel):
    id: str
    name: str | None = None


class Property(BaseModel):
    pid: str
    v: str | bool | int | float | Named | list[str | bool | int | float | Named]

    @property
    def text(self) -> str:
        values = self.v if isinstance(self.v, list) else [self.v]
        return "|".join((v.name or v.id) if isinstance(v, Named) else str(v) for v in values)


class Question(Body):
    query: str | int | float | None = None
    type: str | Annotated[list[str], Field(max_length=_MOST_TYPES)] | None = None
    type_strict: Literal["any", "should", "all"] | None = None
    limit: int = Field(DEFAULT_TOP, ge=1)
    properties: list[Property] = Field(default_factory=list)


class Extension(BaseModel):
    ids: list[str] = Field(max_length=MAX_QUERIES)
    properties: list[Named] = Field(max_length=100)


_QUESTIONS = TypeAdapter(dict[str, Question])


@router.api_route("", methods=["GET", "POST"])
@router.api_route("/", methods=["GET", "POST"])
async def endpoint(live: Live, service: Shared, request: Request) -> Response:
    """The manifest, or the answers to `queries` or to `extend`."""
    body = (await request.body()).decode(errors="replace")
    fields = dict(request.query_params) | dict(parse_qsl(body))
    if "queries" in fields:
        questions = _QUESTIONS.validate_json(fields["queries"])
        if len(questions) > MAX_QUERIES:
            raise HTTPException(413, f"A batch is limited to {MAX_QUERIES:,} queries. Split it.")
        return JSONResponse(await _reconciled(live, questions))
    if "extend" in fields:
        asked = Extension.model_validate_json(fields["extend"])
        wanted = [each.id for each in asked.properties]
        return JSONResponse(
            await run_in_threadpool(extended, live.lookup.details, asked.ids, wanted)
        )
    if request.method == "POST":
        raise KblinkError("Send a form with the field `queries` or `extend`.")
    return JSONResponse(_manifest(live, service, request))


@router.get("/suggest/entity")
def suggest_entity(live: Live, prefix: str = "", cursor: Cursor = 0) -> dict[str, Any]:
    found = live.lookup.search(prefix, min(cursor + _SUGGESTED, MAX_RESULTS))[cursor:]
    return {
        "result": [
            _named(each)
            | {"description": each["definition"], "notable": [*map(_named, each["parents"])]}
            for each in found
        ]
    }


@router.get("/suggest/type")
def suggest_type(live: Live, prefix: str = "", cursor: Cursor = 0) -> dict[str, Any]:
    """A type is an entity that has children, or one of the KB's own types."""
    entities, typed = live.answerer.entities, same_text(prefix)
    plain = [_any_type(live), *({"id": kind, "name": kind} for kind in live.lookup.details.types)]
    found = [each for each in plain if typed in same_text(each["name"]) or prefix == each["id"]]
    for each in live.lookup.search(prefix, MAX_RESULTS):
        if entities.children[entities.number[each["id"]]]:
            found.append(_named(each) | {"description": each["definition"]})
    return {"result": found[cursor:][:_SUGGESTED]}


@router.get("/suggest/property")
def suggest_property(live: Live, prefix: str = "", cursor: Cursor = 0) -> dict[str, Any]:
    known = {CONTEXT: "Context: the text around it"} | properties_of(live.lookup.details)
    found = [
        {"id": key, "name": name}
        for key, name in known.items()
        if same_text(prefix) in same_text(f"{key} {name}")
    ]
    return {"result": found[cursor:][:_SUGGESTED]}


@router.get("/properties")
def propose_properties(
    live: Live, type: str = _ANY_TYPE, limit: Annotated[int | None, Query(ge=0)] = None
) -> dict[str, Any]:
    known = [{"id": key, "name": name} for key, name in properties_of(live.lookup.details).items()]
    return {"type": type, "properties": known[:limit]} | ({"limit": limit} if limit else {})


@router.get("/preview")
def preview(live: Live, id: str) -> Response:
    return HTMLResponse(_PREVIEW.render(live.lookup.details.entity(id)))


def _manifest(live: OpenRelease, service: Service, request: Request) -> dict[str, Any]:
    kb, answerer = live.answerer.store.kb, live.answerer
    url = f"{request.url.scheme}://{request.headers['host']}/reconcile/{kb}"
    # A client that gave the token in the address can give it in no other way.
    token = urlencode({k: v for k, v in request.query_params.items() if k == "token"})
    page = f"{url}/preview?{token}{'&' * bool(token)}id={{{{id}}}}"

    def at(path: str) -> dict[str, str]:
        return {"service_url": url, "service_path": f"{path}{'?' * bool(token)}{token}"}

    return {
        "versions": ["0.2"],
        "name": f"{kb} (kblink)",
        "identifierSpace": f"{OWN_NAMESPACE}{kb}:",
        "schemaSpace": "http://www.w3.org/2004/02/skos/core#Concept",
        "serviceVersion": f"kblink {version('kblink')}, release {answerer.release}",
        "defaultTypes": [_any_type(live)],
        "batchSize": _BATCH_SIZE,
        "view": {"url": page},
        "preview": {"url": page, "width": 430, "height": 200},
        "suggest": {kind: at(f"/suggest/{kind}") for kind in ("entity", "type", "property")},
        "extend": {"propose_properties": at("/properties"), "property_settings": []},
    } | (
        {"authentication": {"type": "apiKey", "in": "query", "name": "token"}}
        if service.token
        else {}
    )


async def _reconciled(live: OpenRelease, questions: dict[str, Question]) -> dict[str, Any]:
    plans = await run_in_threadpool(lambda: [_plan(each, live) for each in questions.values()])
    asked = [
        live.coalescer.answer("map", [query], {"top": top, "under": under})
        for query, top, under, _ in plans
    ]
    answers = await asyncio.gather(*asked)

    def replies() -> dict[str, Any]:
        return {
            key: {"release": live.answerer.release, "result": _candidates(each, match, types, live)}
            for (key, each), (match,), (*_, types) in zip(
                questions.items(), answers, plans, strict=True
            )
        }

    return await run_in_threadpool(replies)


def _plan(
    question: Question, live: OpenRelease
) -> tuple[results.Query | str, int, str | None, list[str]]:
    """The row to map, how deep and in which branch, and the types to keep of its ranking."""
    entities = live.answerer.entities
    if question.query is None and not question.properties:
        raise KblinkError("Each query needs `query` or `properties`.")
    types = [question.type] if isinstance(question.type, str) else question.type or []
    types = [kind for kind in types if kind and kind != _ANY_TYPE]
    for kind in types:
        if kind not in live.lookup.details.types and not entities.meant_by(kind):
            raise KblinkError(
                f"The type {kind[:200]!r} is neither an entity nor a type of this KB."
            )
    names = [*entities.attribute_kinds, CONTEXT]
    unused = properties_of(live.lookup.details).keys() - names  # They can only be added as columns.
    compared = [each for each in question.properties if each.pid not in unused]
    values = {attribute_named(each.pid, names): each.text for each in compared}
    text, context = "" if question.query is None else str(question.query), values.pop(CONTEXT, "")
    row: results.Query | str = results.Query(
        text, context or None, attributes=given_values(values.items())
    )
    if max(len(text), len(context)) > results.MAX_TEXT:
        row = too_long("text")
    top = min(question.limit, MAX_TOP)
    if len(types) == 1 and entities.meant_by(types[0]):
        return row, top, types[0], types
    return row, max(top, _FILTERED_DEPTH) if types else top, None, types


def _candidates(
    question: Question, match: results.Match, types: Sequence[str], live: OpenRelease
) -> list[dict[str, Any]]:
    """Scores run to 100. Only an answer that kblink accepts is a `match`, or an id."""
    entities, details = live.answerer.entities, live.lookup.details
    ceiling = 1.0 if match.match_id is None else match.match_confidence
    scores = {entry["id"]: min(entry["score"], ceiling) for entry in match.match_ranking}
    is_plain = len(match.match_parts) < 2 and match.match_assertion in ("affirmed", "historical")
    sure = match.match_id if match.match_status == "accept" and is_plain else None
    if match.match_id:
        scores[match.match_id] = match.match_confidence
    given = [each.text for each in question.properties if each.pid == ID]
    # A bare number or word may be both a name and the end of an id.
    typed = given or [str(question.query or "")] * (not sure)
    if len(meant := [i for each in typed for i in entities.current(each.strip())]) == 1:
        sure, scores = meant[0], {meant[0]: 1.0} | scores | {meant[0]: 1.0}
    has_types = all if question.type_strict == "all" else any
    kept = [i for i in scores if not types or has_types(_is_a(i, t, entities) for t in types)]
    summaries = map(details.summary, kept[: question.limit])
    return [
        _named(each)
        | {
            "description": each["definition"],
            # OpenRefine proposes the first type, and a parent would rule out most of the KB.
            "type": [_any_type(live), *map(_named, each["parents"])],
            "score": round(100 * scores[each["id"]], 2),
            "features": [{"id": "probability", "value": scores[each["id"]]}],
            "match": each["id"] == sure,
        }
        for each in summaries
    ]


def _is_a(entity_id: str, kind: str, entities: Entities) -> bool:
    number = entities.number[entity_id]
    above = {entities.ids[n] for n in reachable([number], entities.parents)}
    return kind in entities.table["types"][number] or not above.isdisjoint(entities.meant_by(kind))


def _any_type(live: OpenRelease) -> dict[str, str]:
    return {"id": _ANY_TYPE, "name": f"Any entity of {live.answerer.store.kb}"}


def _named(entity: Any) -> dict[str, Any]:
    return {"id": entity["id"], "name": entity["name"]}
