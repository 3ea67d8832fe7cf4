import time
from contextlib import contextmanager

import pytest
import requests

from benchmarks.serve import serving


class Client(requests.Session):
    """Talks to one `kblink serve`, whose workspace is `place`."""

    def __init__(self, address, process, place):
        super().__init__()
        self.address, self.process, self.place = address, process, place

    def request(self, method, path, **options):
        return super().request(method, self.address + path, timeout=120, **options)

    def ok(self, path, body=None, **params):
        reply = self.request("GET" if body is None else "POST", path, json=body, params=params)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def ended(self, job):
        while job["state"] in ("waiting", "running"):
            time.sleep(0.1)
            job = self.ok(f"/app/jobs/{job['id']}")
        return job


@pytest.fixture(scope="session")
def serve():
    @contextmanager
    def serve(place, *options):
        with serving(place.root, *options) as running, Client(*running, place) as client:
            yield client
        assert "Traceback" not in (place.root / "serve.log").read_text()

    return serve


@pytest.fixture(scope="module")
def server(built, serve, tmp_path_factory):
    """A server that the tests of one file share, so each decides texts of its own."""
    with serve(built.copy(tmp_path_factory.mktemp("served") / "copy [1]")) as client:
        yield client
