import signal
import sys
from contextlib import suppress

import requests

from benchmarks.processes import free_port, started, wait_for


def test_the_ui_serves_the_assets_and_stops_as_a_background_job(place, tmp_path):
    place.run("add", "ail", place.root / "ailments.obo", "--profile", "fast")
    port = free_port()

    def lists_the_mapper():
        query = {"query": "{ assetNodes { assetKey { path } } }"}
        with suppress(requests.ConnectionError):
            answer = requests.post(f"http://127.0.0.1:{port}/graphql", json=query, timeout=60)
            return {"assetKey": {"path": ["ail", "mapper"]}} in answer.json()["data"]["assetNodes"]

    def as_a_shell_does():
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    command = [sys.executable, "-m", "kblink", "ui", "--port", port]
    with started(command, tmp_path / "ui.log", cwd=place.root, preexec_fn=as_a_shell_does) as ui:
        wait_for(lists_the_mapper, "the UI", 180)
        ui.terminate()
        assert ui.wait(90) == 0
