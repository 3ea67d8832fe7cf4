"""Starts the server."""

import re
import socket
from collections.abc import Callable, Sequence

import uvicorn

from kblink.errors import KblinkError
from kblink.web.app import create_app
from kblink.web.guard import OPENREFINE, is_loopback
from kblink.workspace.config import Workspace

_SHORTEST_TOKEN = 8
_ORIGIN = re.compile(r"https?://(\[[0-9a-f:]+\]|[a-z0-9.-]+)(:\d{1,5})?")


def run(
    workspace: Workspace,
    host: str,
    port: int,
    token: str | None,
    origins: Sequence[str],
    say: Callable[[str], None],
) -> None:
    """Serve until interrupted."""
    if not token and not is_loopback(host):
        raise KblinkError(
            f"Others could reach {host!r}, so it needs a token. Set KBLINK_TOKEN to a long secret, "
            "such as one from `openssl rand -hex 16`."
        )
    if token and not re.fullmatch(rf"[!-~]{{{_SHORTEST_TOKEN},}}", token):
        raise KblinkError(f"A token is {_SHORTEST_TOKEN} or more ASCII characters, with no space.")
    origins = [origin.lower().rstrip("/") for origin in origins]
    if wrong := [origin for origin in origins if not _ORIGIN.fullmatch(origin)]:
        raise KblinkError(f"{wrong[0]!r} is no origin. Give one as http://localhost:3333.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise KblinkError(
            f"Port {port} of {host} cannot be used: {error.strerror}. Try another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Its connections inherit this.
    app = create_app(workspace, token or None, [*OPENREFINE, *origins])
    # No access log: an address may hold a user's text, or the token.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=5
    )
    shown = f"[{host}]" if family == socket.AF_INET6 else host
    say(f"The review app is at http://{shown}:{port}. Ctrl-C stops it.")
    uvicorn.Server(config).run([listener])
