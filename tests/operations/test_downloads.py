import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kblink import KblinkError
from kblink.workspace.downloads import fetch


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body, fault = self.server.body, self.server.fault
        tag = f'"{len(body)}"'
        status = 404 if fault == "missing" else 304 if self.headers["If-None-Match"] == tag else 200
        self.server.statuses.append(status)
        self.send_response(status)
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(body) * (status == 200)))
        self.end_headers()
        if status == 200 and fault == "slow":
            with suppress(OSError):
                for byte in body:
                    self.wfile.write(bytes([byte]))
                    time.sleep(0.05)
        elif status == 200:
            self.wfile.write(body[:5] if fault == "cut" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.fault, server.statuses = b"first", None, []
        server.url = f"http://127.0.0.1:{server.server_port}/ailments.obo?token=secret"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_url_is_downloaded_again_only_when_it_has_changed(place, server):
    server.body = (place.root / "ailments.obo").read_bytes()
    place.run("add", "ail", server.url, "--profile", "fast")
    place.run("build", "--until", "entities")
    assert server.statuses == [200, 304]
    server.body += b"\n[Term]\nid: AIL:70\nname: Hiccups\n"
    place.run("build", "--until", "entities")
    assert place.sql("SELECT name FROM ail.entities WHERE entity_id = 'AIL:70'") == [("Hiccups",)]


@pytest.mark.parametrize(
    ("fault", "cause"), [("missing", "404"), ("cut", "connection failed"), ("slow", "over 1 s")]
)
def test_a_failed_download_leaves_the_last_copy(tmp_path, server, fault, cause):
    path = tmp_path / "kb" / "ailments.obo"
    fetch(server.url, path, 30, print)
    server.body, server.fault = b"second" * 100, fault
    with pytest.raises(KblinkError, match=cause) as caught:
        fetch(server.url, path, 1 if fault == "slow" else 30, print)
    assert "secret" not in str(caught.value)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"first"]


def test_a_damaged_copy_is_downloaded_again(tmp_path, server):
    path = tmp_path / "kb" / "ailments.obo"
    fetch(server.url, path, 30, print)
    path.write_bytes(b"fir")
    fetch(server.url, path, 30, print)
    assert path.read_bytes() == b"first"
