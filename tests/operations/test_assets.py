"""What the assets show in the UI, and how they behave inside a team's own project."""

import dagster as dg
import polars as pl
import pytest

from benchmarks.catalogue import catalogue, write_catalogue
from kblink.pipelines import build_definitions
from kblink.pipelines.definitions import workspace_definitions
from kblink.pipelines.recovery import clear_killed_runs
from kblink.workspace.config import Workspace


def run(place, job, **config):
    ops = {"shop__mappings": {"config": config}} if config else {}
    definitions = workspace_definitions(Workspace.find(place.root))
    return definitions.resolve_job_def(job).execute_in_process({"ops": ops}, raise_on_error=False)


def metadata(result):
    made = (event.materialization for event in result.get_asset_materialization_events())
    return {m.asset_key.path[-1]: {key: v.value for key, v in m.metadata.items()} for m in made}


def failure(result):
    (event,) = result.get_step_failure_events()
    return event.step_failure_data.user_failure_data.description


def test_materialize_all_reads_the_source_and_answers_no_file(shop):
    result = run(shop, "__ASSET_JOB")
    shown = metadata(result)
    assert result.success and {"source", "release"} <= set(shown) and "mappings" not in shown
    columns = {name: set(shown[name]["preview"].records[0].data) for name in ("entities", "names")}
    assert "kind" in columns["names"] - columns["entities"]
    checked = {each.asset_key.path[-1] for each in result.get_asset_check_evaluations()}
    assert "entities" in checked and "dev_labels" not in checked


def test_label_files_are_in_the_lineage_and_each_asset_describes_itself(shop):
    shop.run("add", "shop", "--labels", shop.write("labels.csv", "text,entity_id\nseat,G:000\n"))
    repository = workspace_definitions(Workspace.find(shop.root)).get_repository_def()
    nodes = {node.key.path[-1]: node for node in repository.asset_graph.asset_nodes}
    assert {key.path[-1] for key in nodes["labels"].parent_keys} == {
        "entities",
        "labels_file",
        "decisions",
    }
    assert len({node.description for node in nodes.values()} - {None}) == len(nodes)
    assert not repository.schedule_defs


def test_a_run_says_where_its_answers_are_and_a_retry_stores_nothing_twice(shop):
    (shop.root / "a.csv").write_bytes("text\noak chair\ncafé\n".encode("cp1252"))
    shop.write("b.csv", "x,y\n1,2\n")
    config = {"files": ["a.csv", "b.csv"], "encoding": "cp1252"}
    assert "b.csv was not answered: There is no column 'text'" in failure(
        run(shop, "map_shop", **config)
    )
    shop.write("b.csv", "text\noak table\n")
    shown = metadata(run(shop, "map_shop", **config))["mappings"]
    assert (
        len(shop.sql(shown["query"])) == len(shop.sql("FROM shop.mappings")) == shown["rows"] == 3
    )
    previewed = [(row.data["input"], row.data["text"]) for row in shown["preview"].records]
    assert previewed == [("a.csv", "oak chair"), ("a.csv", "café"), ("b.csv", "oak table")]
    assert shown["accept"] == 2 and shown["review app"].endswith("/#/shop/")
    max(shop.root.glob("kbs/shop/mappings/*.parquet")).write_bytes(b"damaged")
    assert metadata(run(shop, "map_shop", **config))["mappings"]["rows"] == 3


def test_an_inbox_file_is_answered_into_the_outbox(shop):
    (shop.root / "inbox/shop").mkdir(parents=True, exist_ok=True)
    shop.write("inbox/shop/may.csv", "n,item\n1,oak chair\n")
    assert "Open launchpad" in failure(run(shop, "map_shop"))
    assert "the launchpad's `column`" in failure(
        run(shop, "map_shop", files=["inbox/shop/may.csv"])
    )
    assert "no column 'text'" in (shop.root / "outbox/shop/may.csv.error.txt").read_text()
    shop.write("inbox/shop/may.csv", "n,text\n1,oak chair\n")
    shown = metadata(run(shop, "map_shop", files=["inbox/shop/may.csv"]))["mappings"]
    assert shown["review app"].endswith(f"/#/shop/batch/{shown['batch']}")
    (answers,) = (shop.root / "outbox/shop").iterdir()
    assert pl.read_csv(answers.read_bytes())["n", "match_id"].rows() == [(1, "G:000")]


def test_a_refusal_says_why_what_answers_and_what_to_do(shop):
    write_catalogue(shop.root / "shop.csv", catalogue()[:100])
    said = failure(run(shop, "build_shop"))
    assert all(part in said for part in ("lost 100 of its 200", "r1 stays live", "kblink/force"))


@pytest.mark.parametrize("as_list", [True, False])
def test_a_kb_hangs_below_a_teams_own_asset(shop, as_list):
    @dg.asset(required_resource_keys={"workspace", "compute"})
    def stock(context):
        write_catalogue(shop.root / "shop.csv", catalogue()[context.resources.compute :])

    resources = {"workspace": "theirs", "compute": 1}
    theirs = dg.Definitions([stock], resources=resources, executor=dg.in_process_executor)
    own = build_definitions(shop.root, "shop", deps=[stock] if as_list else "stock")
    merged = dg.Definitions.merge(theirs, own)
    dg.Definitions.validate_loadable(merged)
    assert own.executor is None and all(key.startswith("kblink_") for key in own.resources)
    assert merged.resolve_implicit_global_asset_job_def().execute_in_process().success
    assert shop.sql("SELECT count(*) FROM shop.entities") == [(199,)]


def test_the_slots_of_other_runs_are_left_alone(shop):
    with dg.DagsterInstance.from_config(str(shop.root)) as instance:
        theirs = instance.add_run(dg.DagsterRun("theirs", status=dg.DagsterRunStatus.STARTED))
        slots = instance.event_log_storage
        slots.set_concurrency_slots("gpu", 1)
        slots.claim_concurrency_slot("gpu", theirs.run_id, "step")
        clear_killed_runs(Workspace.find(shop.root), instance)
        assert slots.get_concurrency_run_ids() == {theirs.run_id}
