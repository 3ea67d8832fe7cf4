"""The routes by which the review app uploads, answers, downloads and builds. No public API."""

import re
import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path, PurePath
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import FileResponse, JSONResponse, Response

from kblink.errors import KblinkError
from kblink.review.batch import all_batches, overview
from kblink.review.download import suggestions_of
from kblink.settings.resolve import Task
from kblink.system.atomic import sync, writing
from kblink.tables.source import Source
from kblink.web import subprocesses, work
from kblink.web.guard import session_cookie
from kblink.web.jobs import Job
from kblink.web.limits import MAX_UPLOAD
from kblink.web.schemas import Body, Short
from kblink.web.service import Live, Service, Shared
from kblink.workspace.releases import effective_release
from kblink.workspace.uploads import find_upload, new_upload

router = APIRouter(prefix="/app", include_in_schema=False)

_BATCHES_LISTED = 30
_SESSION_SECONDS = 30 * 24 * 3600


class FileOptions(Body):
    sheet: Short | None = None
    encoding: Short = "utf-8"
    column: Short | None = None


class Answering(FileOptions):
    task: Task
    context: Short | None = None
    attributes: dict[Short, Short] = Field(default_factory=dict)


class Download(Body):
    format: Literal["xlsx", "csv", "tsv", "parquet", "jsonl", "sssom.tsv"]


@router.post("/session")
def session(service: Shared, request: Request) -> Response:
    """Gives a browser that has shown the token a cookie in its place."""
    response = JSONResponse({})
    if service.token:
        secure = request.url.scheme == "https"
        cookie = session_cookie(service.token)
        response.set_cookie(
            *cookie, _SESSION_SECONDS, secure=secure, httponly=True, samesite="strict"
        )
    return response


@router.get("/kbs")
def kbs(service: Shared) -> dict[str, Any]:
    workspace = service.workspace
    built = [kb for kb in workspace.kbs if effective_release(workspace.store(kb))]
    return {"kbs": built, "writable": workspace.is_writable, "max_upload": MAX_UPLOAD}


@router.get("/jobs/{job_id}")
def job(service: Shared, job_id: str) -> dict[str, Any]:
    return _job(service, job_id).view()


@router.get("/jobs/{job_id}/file")
def job_file(service: Shared, job_id: str) -> Response:
    found = _job(service, job_id)
    if found.state != "done" or not found.file:
        raise HTTPException(404, "That job has made no file.")
    return FileResponse(
        found.file[0], media_type="application/octet-stream", filename=found.file[1]
    )


@router.get("/{name}/batches")
def batches(live: Live, service: Shared, offset: Annotated[int, Query(ge=0)] = 0) -> dict[str, Any]:
    answerer = live.answerer
    found, build = all_batches(answerer.store), service.jobs.latest(f"build {answerer.store.kb}")
    return {
        "release": answerer.release,
        "entities": len(answerer.entities),
        "tasks": answerer.engine.tasks,
        "attributes": list(answerer.entities.attribute_kinds),
        "total": len(found),
        "batches": [overview(b.store, b.task, b.id) for b in found[offset:][:_BATCHES_LISTED]],
        "build": build and build.view(),
    }


@router.put("/{name}/uploads")
async def upload(live: Live, service: Shared, request: Request, file: str) -> dict[str, str]:
    """The body is the file, and `file` what it is called."""
    path = await run_in_threadpool(new_upload, service.workspace.require_writable(), file)
    try:
        with writing(path), path.open("xb") as stream:
            async for chunk in request.stream():
                await run_in_threadpool(stream.write, chunk)
        await run_in_threadpool(sync, path)
    except BaseException:
        shutil.rmtree(path.parent, ignore_errors=True)
        raise
    return {"id": path.parent.name}


@router.post("/{name}/uploads/{upload_id}/preview")
def preview(live: Live, service: Shared, upload_id: str, body: FileOptions) -> dict[str, Any]:
    path, called = find_upload(service.workspace, upload_id)
    notes: list[str] = []
    root, source = service.workspace.root, Source(path, body.column, body.sheet, body.encoding)
    found = subprocesses.call(work.preview, root, source.record(root), on_line=notes.append)
    reword = _for_the_app(path, called)
    return found | {"problem": reword(found["problem"]), "notes": list(map(reword, notes))}


@router.post("/{name}/uploads/{upload_id}/batches")
def answer(live: Live, service: Shared, upload_id: str, body: Answering) -> dict[str, Any]:
    path, called = find_upload(service.workspace, upload_id)
    reading = body.column, body.sheet, body.encoding, body.attributes, body.context
    return _answer(service, live.answerer.store.kb, body.task, Source(path, *reading, called), {})


@router.post("/{name}/batches/{batch_id}/again")
def answer_again(live: Live, service: Shared, batch_id: str) -> dict[str, Any]:
    """Answers a batch's file with the live release, as a new batch."""
    with service.queues.open(live, batch_id) as queue:
        batch, original = queue.batch, queue.original
    if original is None:
        raise KblinkError("This batch's file has moved or changed. Upload it again.")
    return _answer(service, batch.store.kb, batch.task, original.source, batch.options)


@router.post("/{name}/batches/{batch_id}/downloads")
def download(live: Live, service: Shared, batch_id: str, body: Download) -> dict[str, Any]:
    with service.queues.open(live, batch_id) as queue:
        batch, suggestions = queue.batch, suggestions_of(queue)
    stem = PurePath(overview(batch.store, batch.task, batch_id)["name"]).stem
    path, called = service.jobs.new_file(f".{body.format}"), f"{stem}-reviewed.{body.format}"
    root, release = service.workspace.root, asdict(live.answerer.record)
    arguments = root, batch.store.kb, release, batch_id, [*suggestions.items()], path
    own = {"file": (path, called), "reword": _for_the_app(path, called)}
    return service.jobs.start("download", work.download, *arguments, **own).view()


@router.post("/{name}/build")
def build(live: Live, service: Shared) -> dict[str, Any]:
    kb = live.answerer.store.kb
    running = service.jobs.latest(lane := f"build {kb}")
    if running and not running.ended:
        return running.view()
    root = service.workspace.require_writable().root
    return service.jobs.start(lane, work.build, root, kb).view()


def _answer(
    service: Service, kb: str, task: Task, source: Source, options: dict[str, Any]
) -> dict[str, Any]:
    root = service.workspace.require_writable().root
    arguments = root, kb, task, source.record(root), options
    reword = _for_the_app(source.path, source.name or source.path.name)
    return service.jobs.start("answer", work.answer, *arguments, reword=reword).view()


def _job(service: Service, job_id: str) -> Job:
    if found := service.jobs.get(job_id):
        return found
    raise HTTPException(404, "The server no longer knows that work. It may have been restarted.")


def _for_the_app(path: Path, called: str) -> Callable[[str], str]:
    """Rewords a reader's message with the file's own name, and the app's choices for flags."""

    def reword(message: str) -> str:
        plain = re.sub(r"(?<= )--(encoding|sheet|column)\b", r"the \1 menu", message)
        return plain.replace(str(path), called)

    return reword
