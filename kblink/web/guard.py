"""Who may ask: checks each request's host, origin, token and size before any route sees it."""

import base64
import hashlib
import ipaddress
import re
import secrets
from collections.abc import Collection
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kblink.web.limits import MAX_BODY, MAX_UPLOAD

OPENREFINE = ("http://127.0.0.1:3333", "http://localhost:3333")

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII | re.IGNORECASE)
_UPLOAD = re.compile(r"/app/\w+/uploads")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors "
)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host.lower() == "localhost"


def session_cookie(token: str) -> tuple[str, str]:
    """The name and value by which a browser shows that it was given the token."""
    digest = hashlib.sha256(f"kblink session {token}".encode()).hexdigest()
    return f"kblink_{digest[:8]}", digest[8:]


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, origins: Collection[str]) -> None:
        """`origins` are the other sites that may use the reconciliation service, and only that."""
        self._app, self._token, self._origins = app, token, origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, path = HTTPConnection(scope), scope["path"]
        origin, shares = request.headers.get("origin"), path.startswith("/reconcile/")
        added = {
            "content-security-policy": _POLICY + (" ".join(self._origins) if shares else "'none'"),
            "x-content-type-options": "nosniff",
            "referrer-policy": "same-origin",
            "cache-control": "no-cache" if path.startswith("/static/") else "no-store",
        }
        if is_shared := shares and origin in self._origins:
            added |= {"access-control-allow-origin": str(origin), "vary": "Origin"}

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(added)
            await send(message)

        limit = MAX_UPLOAD if _UPLOAD.fullmatch(path) else MAX_BODY
        handler = self._app
        try:
            self._check_site(request, is_shared)
            if is_shared and scope["method"] == "OPTIONS":
                allowed = {"methods": "GET, POST", "headers": "Authorization, Content-Type"}
                handler = Response(
                    None, 204, {f"access-control-allow-{k}": v for k, v in allowed.items()}
                )
            else:
                self._check_token(request)
            if int(request.headers.get("content-length", 0)) > limit:
                raise _too_large(limit)
        except HTTPException as error:
            handler = JSONResponse({"detail": error.detail}, error.status_code, error.headers)
        return await handler(scope, _limited(receive, limit), send_with_headers)

    def _check_site(self, request: HTTPConnection, is_shared: bool) -> None:
        """Refuse a request with a foreign Host or Origin.

        Another site can point a name of its own at loopback, but it cannot have the token.
        """
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        named = _HOST.fullmatch(host)
        if not named or not (self._token or is_loopback(named[1] or named[2])):
            raise HTTPException(400, "The Host is not this machine. Other names need a token.")
        if origin is not None and origin.partition("://")[2] != host and not is_shared:
            raise HTTPException(403, "Pages of another site may not use this address.")

    def _check_token(self, request: HTTPConnection) -> None:
        path = request.scope["path"]
        is_known = self._token is None or self._has_token(request, self._token)
        request.state.is_authorised = is_known
        if not is_known and path not in ("/", "/health") and not path.startswith("/static/"):
            detail = "This server needs its token, as in `Authorization: Bearer TOKEN`."
            raise HTTPException(401, detail, {"www-authenticate": "Bearer"})

    @staticmethod
    def _has_token(request: HTTPConnection, token: str) -> bool:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "basic":
            with suppress(ValueError):
                given = base64.b64decode(given).decode().partition(":")[2]
        cookie, session = session_cookie(token)
        pairs = [(given.strip(), token), (request.cookies.get(cookie, ""), session)]
        if request.scope["path"].startswith("/reconcile/"):  # OpenRefine can send no header.
            pairs.append((request.query_params.get("token", ""), token))
        return any(secrets.compare_digest(got.encode(), known.encode()) for got, known in pairs)


def _limited(receive: Receive, limit: int) -> Receive:
    """Refuses a body as soon as it passes the limit, whatever length it declared."""
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        if (received := received + len(message.get("body", b""))) > limit:
            raise _too_large(limit)
        return message

    return counting


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"That is more than the limit of {limit // 2**20} MB. Split it.")
