"""Ticks of the schedule and the sensors, and the runs that they ask for."""

import time

import dagster as dg
import pytest
from dagster._core.events import RunFailureReason

from benchmarks.catalogue import catalogue, write_catalogue
from kblink import KblinkError
from kblink.assets.tags import UNATTENDED
from kblink.pipelines.definitions import workspace_definitions
from kblink.workspace.config import Workspace

SETTLE = 2


class Daemon:
    def __init__(self, place, instance):
        self.instance = instance
        self.definitions = workspace_definitions(Workspace.find(place.root))

    def sense(self, name):
        context = dg.build_sensor_context(
            self.instance, definitions=self.definitions, resources=self.definitions.resources
        )
        return self.definitions.resolve_sensor_def(name).evaluate_tick(context)

    def run(self, request, job="build_shop"):
        return self.definitions.resolve_job_def(request.job_name or job).execute_in_process(
            request.run_config, self.instance, tags=request.tags, raise_on_error=False
        )


@pytest.fixture
def daemon(shop):
    settings = [
        f"watch.settle_seconds={SETTLE}",
        "schedule.cron=0 4 * * 1",
        "schedule.timezone=Asia/Tokyo",
    ]
    shop.run("add", "shop", *(part for setting in settings for part in ("--set", setting)))
    with dg.DagsterInstance.from_config(str(shop.root)) as instance:
        daemon = Daemon(shop, instance)
        daemon.definitions.get_repository_def().load_all_definitions()
        yield daemon


def test_the_sensor_builds_once_for_new_content_that_has_settled(shop, daemon):
    source = shop.root / "shop.csv"
    source.touch()
    time.sleep(SETTLE)
    assert "r1 was built from" in daemon.sense("shop_sources").skip_message
    write_catalogue(source, catalogue()[:100])
    assert "being copied" in daemon.sense("shop_sources").skip_message
    time.sleep(SETTLE)
    (cut_off,) = daemon.sense("shop_sources").run_requests
    tags = {**cut_off.tags, "dagster/failure_reason": RunFailureReason.UNEXPECTED_TERMINATION.value}
    daemon.instance.add_run(
        dg.DagsterRun("build_shop", tags=tags, status=dg.DagsterRunStatus.FAILURE)
    )
    (truncated,) = daemon.sense("shop_sources").run_requests
    assert not daemon.run(truncated).success
    assert not daemon.sense("shop_sources").run_requests
    assert shop.open("shop").release == "r1"
    write_catalogue(source, catalogue())
    time.sleep(SETTLE)
    (restored,) = daemon.sense("shop_sources").run_requests
    assert daemon.run(restored).success and shop.open("shop").release == "r1"


def test_a_schedule_builds_but_does_not_undo_a_rollback(shop, daemon):
    schedule = daemon.definitions.resolve_schedule_def("shop_schedule")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("0 4 * * 1", "Asia/Tokyo")
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING

    def tick(rows):
        write_catalogue(shop.root / "shop.csv", rows)
        repository = daemon.definitions.get_repository_def()
        context = dg.build_schedule_context(
            daemon.instance, repository_def=repository, resources=daemon.definitions.resources
        )
        (request,) = schedule.evaluate_tick(context).run_requests
        assert daemon.run(request).success
        return shop.open("shop").release

    assert tick(catalogue()[1:]) == "r2"
    shop.run("rollback", "shop")
    assert tick(catalogue()[2:]) == "r1"
    (shop.root / "kbs" / "shop" / "live.json").write_text("{")
    unattended = dg.RunRequest(tags={UNATTENDED: "true"})
    assert not daemon.run(unattended).success
    shop.run("rollback", "shop", "r1")
    assert "done in" not in shop.run("build").stderr
    assert shop.open("shop").release == "r3"


def test_each_file_in_the_inbox_is_answered_once(shop, daemon):
    assert not daemon.sense("shop_inbox").run_requests
    shop.write("inbox/shop/map/may.csv", "text\noak chair\n")
    shop.write("inbox/shop/map/june.csv.part", "text\noak table\n")
    shop.write("inbox/shop/bad.csv", "a,b\n1,2\n")
    assert not daemon.sense("shop_inbox").run_requests
    time.sleep(SETTLE)
    requests = daemon.sense("shop_inbox").run_requests
    assert [daemon.run(request).success for request in requests] == [True, False]
    assert shop.sql("SELECT text, match_id FROM shop.mappings") == [("oak chair", "G:000")]
    assert not daemon.sense("shop_inbox").run_requests


def test_a_flood_of_files_starts_a_few_runs_at_a_time(shop, daemon):
    daemon.sense("shop_inbox")
    for number in range(9):
        shop.write(f"inbox/shop/{number}.txt", "oak chair")
    time.sleep(SETTLE)
    first, second = daemon.sense("shop_inbox").run_requests
    daemon.instance.add_run(
        dg.DagsterRun("map_shop", tags=first.tags, status=dg.DagsterRunStatus.STARTED)
    )
    assert [each.run_key for each in daemon.sense("shop_inbox").run_requests] == [second.run_key]


@pytest.mark.parametrize("setting", ["schedule.cron=monthly", "schedule.timezone=Mars/Olympus"])
def test_a_bad_schedule_is_refused_when_it_is_set(shop, setting):
    with pytest.raises(KblinkError, match=f"{setting.partition('=')[0]} = .* is not valid"):
        shop.run("add", "shop", "--set", setting)
