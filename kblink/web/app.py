"""The application: its routes, its guard, and how errors become replies."""

import threading
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from kblink.errors import KblinkError
from kblink.kb.details import UnknownEntity
from kblink.operations.decisions import Conflict
from kblink.review.batch import UnknownBatch
from kblink.review.items import decision_view
from kblink.serving.live import Unavailable
from kblink.web import api, file_routes, reconciliation, review_routes
from kblink.web.guard import Guard
from kblink.web.service import Service, release_of
from kblink.workspace.config import Workspace
from kblink.workspace.files import Damaged
from kblink.workspace.releases import effective_pointer

_STATIC = Path(__file__).with_name("static")
_STATUSES: dict[Any, int] = {
    Unavailable | UnknownEntity | UnknownBatch: 404,
    Damaged | OSError: 500,
}


def create_app(workspace: Workspace, token: str | None, origins: Collection[str]) -> ASGIApp:
    service = Service(workspace, token)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        threading.Thread(target=_load_releases, args=(service,), daemon=True).start()
        yield
        service.close()

    # FastAPI's own pages for OpenAPI load their scripts from the network.
    app = FastAPI(
        title="kblink", version=version("kblink"), docs_url=None, redoc_url=None, lifespan=lifespan
    )
    app.state.service = service
    for module in (api, reconciliation, file_routes, review_routes):
        app.include_router(module.router)
    app.get("/health", operation_id="health")(_health)
    app.get("/", include_in_schema=False)(lambda: FileResponse(_STATIC / "index.html"))
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.exception_handler(KblinkError)(_refused)
    app.exception_handler(Conflict)(_conflict)
    app.exception_handler(RequestValidationError)(_invalid)
    app.exception_handler(ValidationError)(_invalid)
    app.exception_handler(ClientDisconnect)(lambda request, error: Response(status_code=400))
    return Guard(app, token, origins)


def _health(request: Request) -> dict[str, Any]:
    """Whether the server is up, and each KB's live release. Without the token, only the first."""
    if not request.state.is_authorised:
        return {"status": "ok"}
    workspace = request.app.state.service.workspace
    live = {kb: effective_pointer(workspace.store(kb)).release_id or None for kb in workspace.kbs}
    return {"status": "ok", "releases": live}


def _load_releases(service: Service) -> None:
    for kb in service.workspace.kbs:
        with suppress(KblinkError):  # A request for that KB says why.
            service.releases[kb]


async def _refused(request: Request, error: KblinkError) -> Response:
    status = next((code for kinds, code in _STATUSES.items() if isinstance(error, kinds)), 400)
    return _problem(status, str(error))


async def _conflict(request: Request, error: Conflict) -> Response:
    entities = (await release_of(request, request.path_params["name"])).answerer.entities
    records = [{"index": at} | decision_view(each, entities) for at, each in error.unseen.items()]
    return _problem(409, str(error), conflicts=records)


async def _invalid(request: Request, error: RequestValidationError | ValidationError) -> Response:
    """The first fault, in words. FastAPI's own reply would repeat the whole input."""
    first = error.errors()[0]
    where = ".".join(str(part)[:60] for part in first["loc"] if part != "body") or "The body"
    if isinstance(first.get("input"), bytes):
        return _problem(415, "Send JSON, with the header `Content-Type: application/json`.")
    if first["type"] == "json_invalid":
        return _problem(400, f"That is not valid JSON: {first['ctx']['error']}.")
    return _problem(413 if first["type"] == "too_long" else 422, f"{where}: {first['msg']}.")


def _problem(status: int, detail: str, **more: Any) -> Response:
    return JSONResponse({"detail": detail.encode(errors="replace").decode(), **more}, status)
