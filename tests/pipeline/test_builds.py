import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import dagster as dg
import duckdb
import pytest
import torch

from kblink import KblinkError
from kblink.pipelines.definitions import workspace_definitions
from kblink.workspace import files
from kblink.workspace.config import Workspace

REPOSITORY = Path(__file__).parents[2]


def computed(place, *arguments):
    """The steps that a build did not reuse."""
    lines = place.run("build", *arguments).stderr.splitlines()
    return {line.split(":")[0].split("/")[1] for line in lines if ": done in" in line}


def test_an_unchanged_build_reuses_everything_even_after_a_move(copied):
    assert computed(copied) == set()
    assert copied.sql("SELECT release_id, live FROM ail.releases") == [("r1", True)]


def test_an_unchanged_build_writes_the_warehouse_only_if_it_is_stale(copied):
    link = copied.root / "warehouse.duckdb"
    copied.run("build")
    first = link.resolve()
    copied.run("build")
    assert link.resolve() == first
    with duckdb.connect(link) as connection:
        connection.execute("DELETE FROM ail.entities")
    copied.run("map", "ail", "--input", copied.write("texts.txt", "fever"))  # It copies the rest.
    copied.run("build")
    assert copied.sql("SELECT count(*) FROM ail.entities") == [(20,)]


def test_a_file_that_keeps_its_size_and_time_is_hashed_again(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_COARSEST_TICK_SECONDS", 0)
    path = tmp_path / "kb.csv"
    path.write_text("a")
    before, state = files.file_digests(path), path.stat()
    while path.stat().st_ctime_ns == state.st_ctime_ns:
        path.write_text("b")
    os.utime(path, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert files.file_digests(path) != before


def test_a_setting_rebuilds_only_what_depends_on_it(copied):
    copied.run("add", "ail", "--set", "ms_lstm.senses=2")
    assert computed(copied) == {"ms_lstm", "mapper", "detector", "report"}
    copied.run("add", "ail", "--set", "walks.lambda=0.5")
    assert computed(copied) == {
        "walks",
        "entity_vectors",
        "ms_lstm",
        "mapper",
        "detector",
        "report",
    }
    assert copied.open().release == "r3"


def test_a_change_that_leaves_the_tables_the_same_trains_nothing(copied):
    source = copied.root / "ailments.obo"
    source.write_text(source.read_text() + "\n! only a comment\n")
    assert computed(copied) == {"tables"}


def test_test_labels_reach_only_the_report(copied):
    rows = "text,entity_id\npyrexia,AIL:40\n<script>fever</script>,AIL:11\nxqzzv,NIL\nsore,AIL:77\n"
    copied.run("add", "ail", "--test", copied.write("test.csv", rows))
    assert computed(copied) == {"test_labels", "report"}
    assert copied.sql(
        "SELECT value, n FROM ail.metrics JOIN ail.releases USING (build_id) "
        "WHERE live AND protocol = 'test' AND model = 'hybrid' AND metric = 'top-1'"
    ) == [(0.5, 4)]
    page = (copied.root / "kbs/ail/report.html").read_text()
    assert "&lt;script&gt;fever" in page
    assert "<script>" not in page


def test_until_puts_the_tables_so_far_in_the_warehouse(place):
    place.run("add", "ail", place.root / "ailments.obo", "--profile", "fast")
    assert computed(place, "--until", "edges") == {"tables"}
    assert place.sql("SELECT count(*), count(*) FILTER (active) FROM ail.entities") == [(20, 18)]
    with pytest.raises(KblinkError, match="no release yet"):
        place.run("map", "ail", "fever")
    with pytest.raises(KblinkError, match="builds no asset 'ms_lstm'"):
        place.run("build", "--until", "ms_lstm")


def test_a_second_kb_with_three_bare_names_builds_beside_the_first(copied):
    source = copied.write("tiny.csv", "id,name\n007,Tin\nNA,Sodium\n3,Lead\n")
    copied.run("add", "tiny", source, "--profile", "paper")
    copied.run("build", "tiny")
    tiny = copied.open("tiny")
    assert [answer.match_id for answer in tiny.map(["tin", "sodium"])] == ["007", "NA"]
    assert tiny.map("lead", model="ms-lstm").match_id == "3"
    assert "default weights" in (copied.root / "kbs/tiny/report.html").read_text()
    assert copied.open().map("fever").match_id == "AIL:40"
    counts = "SELECT (SELECT count(*) FROM ail.entity_vectors), count(*) FROM tiny.entity_vectors"
    assert copied.sql(counts) == [(18, 3)]


def test_a_failed_build_leaves_the_last_release_answering(copied):
    copied.write("ailments.obo", "")
    with pytest.raises(KblinkError, match="empty"):
        copied.run("build")
    assert copied.open().map("fever").match_release == "r1"
    assert copied.sql("SELECT count(*) FROM ail.entities") == [(20,)]


def test_a_failed_step_says_so_before_the_other_steps_end(place):
    options = "--task", "map", "--profile", "fast", "--labels", place.write("bad.csv", "a,b\n1,2")
    place.run("add", "ail", place.root / "ailments.obo", *options)
    command = [sys.executable, "-m", "kblink", "--workspace", place.root, "build"]
    *progress, _ = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    assert any(line.startswith("ail/labels: failed: ") for line in progress)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_asking_for_a_missing_gpu_names_the_remedy(place):
    place.run("add", "ail", place.root / "ailments.obo", "--set", "device=cuda")
    with pytest.raises(KblinkError, match="device=auto"):
        place.run("build", "--until", "entity_vectors")


def test_a_build_shows_in_dagster_with_its_metadata(built):
    with dg.DagsterInstance.from_config(str(built.root)) as instance:
        assert not instance.telemetry_enabled
        assert [run.status for run in instance.get_runs()] == [dg.DagsterRunStatus.SUCCESS]
        event = instance.get_latest_materialization_event(dg.AssetKey(["ail", "ms_lstm"]))
    assert {"pairs", "seconds", "preview", "loss curve"} <= set(
        event.asset_materialization.metadata
    )


def test_the_asset_graph(built):
    definitions = workspace_definitions(Workspace.find(built.root))
    dg.Definitions.validate_loadable(definitions)
    graph = definitions.resolve_asset_graph()

    def upstream(name):
        selection = dg.AssetSelection.assets(dg.AssetKey(["ail", name])).upstream()
        return {key.path[1] for key in selection.resolve(graph)}

    assert upstream("mapper") >= {"names", "edges", "labels", "text_features", "walks", "ms_lstm"}
    assert "k_ned" not in upstream("mapper")
    assert upstream("mappings") >= {"mapper", "k_ned", "report", "release"}
    assert graph.get(dg.AssetKey(["ail", "ms_lstm"])).pools == {"gpu"}


def test_steps_run_in_processes_of_their_own_by_default(tmp_path):
    def kblink(*arguments):
        command = [sys.executable, "-m", "kblink", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)

    kblink("init")
    kblink(
        "add",
        "ail",
        REPOSITORY / "tests/fixtures/ailments.obo",
        "--profile",
        "fast",
        "--task",
        "map",
    )
    noise = [line for line in kblink("build").stderr.splitlines() if not line.startswith("ail/")]
    assert noise == [
        "There is no live release to compare with.",
        "`map` is calibrated on nothing: the default weights give the confidence. "
        "Labelled rows, added with --dev, do it best.",
    ]
    assert "AIL:40" in kblink("map", "ail", "pyrexia").stdout


def test_the_repository_is_a_workspace_with_the_demo_kb():
    for name in ("dagster.yaml", "workspace.yaml"):
        assert (REPOSITORY / name).read_text() == (
            REPOSITORY / "kblink/workspace" / name
        ).read_text()
    workspace = Workspace.find(REPOSITORY)
    dg.Definitions.validate_loadable(workspace_definitions(workspace))
    assert workspace.path(workspace.settings("hpo").sources[0]).is_file()


def test_every_package_is_in_the_wheel():
    listed = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = [
        ("" if top == "kblink" else "kblink.") + ".".join(path.parent.relative_to(REPOSITORY).parts)
        for top in ("kblink", "assets", "resources", "pipelines")
        for path in (REPOSITORY / top).rglob("__init__.py")
    ]
    data_folders = ["kblink.text.languages", "kblink.web.static"]
    assert sorted(listed["packages"]) == sorted(found + data_folders)


def test_a_record_from_a_later_kblink_is_refused(copied):
    pointer = copied.root / "kbs/ail/live.json"
    pointer.write_text(json.dumps(json.loads(pointer.read_text()) | {"format": 99}))
    with pytest.raises(KblinkError, match="Upgrade kblink"):
        copied.open()
