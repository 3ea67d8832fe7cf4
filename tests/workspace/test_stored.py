"""What workspaces already hold: names that must not change, and older formats."""

import json

import duckdb
import polars as pl
import pyarrow.parquet as pq
import pytest

from kblink import KblinkError
from kblink.assets.graph import steps_of
from kblink.pipelines.definitions import workspace_definitions
from kblink.workspace.batches import stored_batches
from kblink.workspace.config import Workspace
from kblink.workspace.freshness import is_current
from kblink.workspace.store import Output

STEPS = {
    "tables": ["read_cleanly"],
    "labels": ["usable"],
    "dev_labels": ["usable"],
    "test_labels": ["usable"],
    "cues": [],
    "texts": ["has_held_out_texts"],
    "text_features": ["covers_entities"],
    "walks": ["entities_connected"],
    "entity_vectors": ["loss_fell"],
    "index": [],
    "ms_lstm": ["learnt"],
    "encoder": ["loss_fell"],
    "reranker": [],
    "mapper": ["meets_precision"],
    "baselines": [],
    "sense_study": [],
    "lambda_study": [],
    "mentions": ["candidate_recall"],
    "concepts": ["beats_most_frequent"],
    "entity_context_vectors": ["described"],
    "mention_encodings": [],
    "k_ned": ["beats_prior"],
    "detector": ["uses_labels"],
    "report": ["keeps_up_with_baseline"],
}
"""Each step, with its checks."""
EVERYTHING = """
[kbs.kb]
sources = ["ailments.obo"]
test = "test.csv"
cues = "cues.csv"
linking.pretrained = true
schedule.cron = "0 3 1 * *"
reranker.enabled = true
studies = {baselines = true, senses = true, lambdas = [0.5]}
"""


def test_the_names_that_dagster_stores(place):
    place.write("kblink.toml", EVERYTHING)
    workspace = Workspace.find(place.root)
    assert {spec.name for spec in steps_of(workspace.settings("kb"))} == set(STEPS)
    assets = STEPS | {
        **dict.fromkeys(["source", "decisions", "test_file", "cues_file"], ()),
        "entities": STEPS["tables"],
        **dict.fromkeys(["names", "descriptions", "edges"], ()),
        "report": [*STEPS["report"], "fit_to_release"],
        "release": ["in_warehouse"],
        **dict.fromkeys(["mappings", "links"], ("no_row_refused", "candidates_current")),
    }
    del assets["tables"]
    repository = workspace_definitions(workspace).get_repository_def()
    graph = repository.asset_graph
    assert {key.to_user_string() for key in graph.get_all_asset_keys()} == {
        f"kb/{asset}" for asset in assets
    }
    assert {key.to_user_string() for key in graph.asset_check_keys} == {
        f"kb/{asset}:{check}" for asset, checks in assets.items() for check in checks
    }
    assert {node.name for node in repository.get_job("build_kb").nodes} == {
        "kb__report_fit_to_release",
        *(f"kb__{name}" for name in [*STEPS, "source", "release"]),
    }
    assert set(repository.job_names) - {"__ASSET_JOB"} == {"build_kb", "map_kb", "link_kb"}
    assert [schedule.name for schedule in repository.schedule_defs] == ["kb_schedule"]
    assert {sensor.name for sensor in repository.sensor_defs} == {"kb_sources", "kb_inbox"}


def test_outputs_lie_in_folders_named_for_their_steps(built):
    unbuilt = {"test_labels", "cues", "encoder", "reranker", "mention_encodings"}
    unbuilt |= {"baselines", "sense_study", "lambda_study"}
    assert {path.name for path in built.root.glob("kbs/ail/outputs/*")} == set(STEPS) - unbuilt


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({"pairs": 3}, (None, 0)),
        ({"trained as the output": "0a1b", "changed since training": 0.02}, ("0a1b", 0.02)),
    ],
)
def test_a_manifest_of_format_1_is_upgraded_as_it_is_read(tmp_path, facts, expected):
    summary = {"facts": facts, "preview": [], "curves": {}, "checks": {}}
    record = {"build_id": "b", "inputs": {}, "files": {}, "seconds": 1, "summary": summary}
    (tmp_path / "manifest.json").write_text(json.dumps(record | {"format": 1}))
    read = Output.load(tmp_path).summary
    assert (read.trained_in, read.drift, read.facts) == (*expected, facts)
    (tmp_path / "manifest.json").write_text(json.dumps(record | {"format": 2}))
    assert Output.load(tmp_path).summary.trained_in is None  # Facts are only shown.
    (tmp_path / "manifest.json").write_text(json.dumps(record | {"format": 5}))
    with pytest.raises(KblinkError, match="Upgrade kblink"):
        Output.load(tmp_path)


def first_batch(place):
    place.run("map", "ail", "--input", place.write("old.txt", "fever"))
    (path,) = place.root.glob("kbs/ail/mappings/*")
    return path, pq.ParquetFile(path).read()


def test_a_column_that_an_old_batch_lacks_reads_as_null(copied):
    path, table = first_batch(copied)
    pq.write_table(table.drop_columns(["model", "match_ranking"]), path)
    with duckdb.connect(copied.root / "warehouse.duckdb") as connection:
        connection.execute("ALTER TABLE ail.mappings DROP model")
    copied.run("map", "ail", "--input", copied.write("new.txt", "headache"))
    query = "SELECT text, model, match_ranking IS NULL FROM ail.mappings ORDER BY created_at"
    assert copied.sql(query) == [("fever", None, True), ("headache", "hybrid", False)]
    store = Workspace.find(copied.root).store("ail")
    only_new = stored_batches(store, "mappings", columns=["model"]).read_all()
    assert pl.DataFrame(only_new).rows() == [(None,), ("hybrid",)]


def test_a_batch_from_a_later_kblink_is_refused(copied):
    path, table = first_batch(copied)
    pq.write_table(table.replace_schema_metadata({"kblink_format": "2"}), path)
    (copied.root / "warehouse.duckdb").unlink()
    with pytest.raises(KblinkError, match=f"{path.name} has format 2.*Upgrade kblink"):
        copied.run("sql", "FROM ail.mappings")


def test_a_cache_in_a_release_is_no_source_of_the_warehouse(copied):
    copied.run("rollback", "ail", "r1")
    index = copied.root / "kbs/ail/releases/r1/index-v9"
    index.mkdir(parents=True)
    (index / "texts.parquet").touch()
    assert is_current(Workspace.find(copied.root))


def test_a_damaged_batch_does_not_make_each_command_write_the_warehouse(copied):
    copied.run("map", "ail", "--input", copied.write("texts.txt", "fever"))
    (batch,) = copied.root.glob("kbs/ail/mappings/*.parquet")
    (copy := batch.with_name("20200101T000000000000-00000000.parquet")).write_bytes(b"cut short")
    before = (copied.root / "warehouse.duckdb").resolve()
    copied.run("sql", "FROM ail.mappings")
    assert (copied.root / "warehouse.duckdb").resolve() == before
    copy.write_bytes(batch.read_bytes())
    copied.run("releases", "ail")
    assert copied.sql("SELECT count(*) FROM ail.mappings") == [(2,)]
