"""A build on two Celery workers, with a real Redis and a real PostgreSQL on loopback."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import dagster as dg
import pytest

from benchmarks.processes import free_port, started, wait_for
from kblink import KblinkError

KBLINK = [sys.executable, "-m", "kblink"]


@pytest.fixture
def on_celery(place):
    pytest.importorskip("dagster_celery", reason="the extra `celery` is not installed")
    config = place.root / "kblink.toml"
    config.write_text(config.read_text().replace("in-process", "celery"))
    place.run("add", "ail", place.root / "ailments.obo", "--profile", "fast", "--task", "map")
    return place


@pytest.fixture
def servers(tmp_path, monkeypatch):
    initdb = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
    )
    if not initdb or not shutil.which("redis-server"):
        pytest.skip("Redis or PostgreSQL is missing: apt-get install redis-server postgresql")
    programs, log = Path(initdb).resolve().parent, tmp_path / "servers.log"
    with ExitStack() as stack:
        data = stack.enter_context(tempfile.TemporaryDirectory())
        owner = {"cwd": data}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(data, "postgres")
            owner["user"] = "postgres"
        subprocess.run([initdb, "--no-sync", "-A", "trust", "-U", "kb", data], check=True, **owner)
        port = free_port()
        postgres = [
            programs / "postgres",
            "-D",
            data,
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "-k",
            "",
            "-F",
        ]
        stack.enter_context(started(postgres, log, **owner))
        wait_for(lambda: "ready to accept connections" in log.read_text(), "PostgreSQL", 120)
        monkeypatch.setenv("KBLINK_POSTGRES_URL", f"postgresql://kb@127.0.0.1:{port}/postgres")
        port = free_port()
        redis = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
        stack.enter_context(started(redis, log, cwd=tmp_path))
        wait_for(lambda: "Ready to accept connections" in log.read_text(), "Redis", 120)
        monkeypatch.setenv("KBLINK_REDIS_URL", f"redis://127.0.0.1:{port}/0")
        yield


def test_training_runs_on_the_gpu_worker_and_the_rest_on_the_other(on_celery, servers, tmp_path):
    root, log = on_celery.root, tmp_path / "workers.log"
    with ExitStack() as stack:
        for queue in ("cpu", "gpu"):
            stack.enter_context(started([*KBLINK, "worker", queue], log, cwd=root))
        build = stack.enter_context(started([*KBLINK, "build"], log, cwd=root))
        assert build.wait(900) == 0, log.read_text()
    assert on_celery.open().map("pyrexia").match_id == "AIL:40"
    assert not (root / "history").exists()

    url = os.environ["KBLINK_POSTGRES_URL"].replace("postgresql:", "postgresql+psycopg2:")
    storage = {"storage": {"postgres": {"postgres_url": url}}}
    with dg.DagsterInstance.local_temp(str(tmp_path), overrides=storage) as instance:
        (run,) = instance.get_runs()
        entries = instance.all_logs(run.run_id, dg.DagsterEventType.ENGINE_EVENT)
    workers = {
        entry.step_key: worker.value.partition("-")[0]
        for entry in entries
        if (worker := entry.dagster_event.engine_event_data.metadata.get("Celery worker"))
    }
    elsewhere = {step: queue for step, queue in workers.items() if queue != "cpu"}
    assert elsewhere == {"ail__walks": "gpu", "ail__entity_vectors": "gpu"}
    assert {"ail__source", "ail__tables", "ail__mapper", "ail__release"} < workers.keys()


def test_a_missing_address_is_named(on_celery, monkeypatch):
    monkeypatch.delenv("KBLINK_REDIS_URL", raising=False)
    with pytest.raises(KblinkError, match="needs the variable KBLINK_REDIS_URL"):
        on_celery.run("build")
