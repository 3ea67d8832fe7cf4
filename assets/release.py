"""The release that answers queries, and the gate before it."""

import time
from collections.abc import Iterator, Sequence

import dagster as dg

from kblink.assets.checks import check_spec
from kblink.assets.reporting import Context, failing_clearly, progress_log
from kblink.assets.tags import FORCED, UNATTENDED
from kblink.operations.promotion import Build, check_gate, promote
from kblink.resources.keys import ResourceKeys
from kblink.system.escaping import escaped
from kblink.workspace import warehouse
from kblink.workspace.config import Workspace
from kblink.workspace.releases import REPORT_PAGE, effective_pointer
from kblink.workspace.retention import prune

GATE = "fit_to_release"


def gate_check(kb: str, built: Sequence[str], keys: ResourceKeys) -> dg.AssetChecksDefinition:
    promise = "The build is not worse than the live release, and has not lost too many entities."
    spec = dg.AssetCheckSpec(GATE, asset=[kb, "report"], blocking=True, description=promise)

    @dg.multi_asset_check(
        name=f"{kb}__report_{GATE}", specs=[spec], required_resource_keys={keys.workspace}
    )
    def gate(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        with failing_clearly():
            opened = keys.open(context)
            verdict = check_gate(
                _build(context, opened, kb, built), progress_log(context, f"{kb}/gate")
            )
            if is_refused := verdict.outcome == "refused":
                prune(opened, kb)
                warehouse.refresh(opened)
        yield dg.AssetCheckResult(passed=not is_refused, description=verdict.reason)
        if is_refused:  # Else the run's error would be Dagster's own, which gives no reason.
            how = f"In this UI, launch build_{kb} with the tag {FORCED} set to true."
            context.log.error(said := f"The build was refused. {escaped(verdict.reason)} {how}")
            raise dg.Failure(said, allow_retries=False)

    return gate


def release_asset(kb: str, built: Sequence[str], keys: ResourceKeys) -> dg.AssetsDefinition:
    key = dg.AssetKey([kb, "release"])

    @dg.asset(
        key=key,
        deps=[dg.AssetKey([kb, "report"])],
        group_name=kb,
        kinds={"duckdb"},
        check_specs=[check_spec("in_warehouse", key)],
        required_resource_keys={keys.workspace},
    )
    def release(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """The set of models that answers queries, and its tables in the warehouse."""
        with failing_clearly():
            opened = keys.open(context)
            store, progress = opened.store(kb), progress_log(context, f"{kb}/release")
            live, verdict = promote(_build(context, opened, kb, built), progress)
            prune(opened, kb)
            warehouse.refresh(opened)
            with warehouse.connect(opened) as connection:
                shown = connection.sql(
                    f'SELECT release_id FROM "{kb}".releases WHERE live'
                ).fetchall()
            is_shown = shown == [(effective_pointer(store).release_id,)]
        return dg.MaterializeResult(
            data_version=dg.DataVersion(live.release_id),
            metadata={
                "release": live.release_id,
                "build": live.build_id,
                "verdict": verdict.reason,
                "report": dg.MetadataValue.path(store.folder / REPORT_PAGE),
            },
            check_results=[dg.AssetCheckResult(passed=is_shown)],
        )

    return release


def _build(context: Context, workspace: Workspace, kb: str, built: Sequence[str]) -> Build:
    run = context.run
    record = context.instance.get_run_record_by_id(run.run_id)
    return Build(
        workspace,
        kb,
        run.run_id,
        workspace.store(kb).inputs(built, run.run_id),
        started=(record and record.start_time) or time.time(),
        unattended=UNATTENDED in run.tags,
        forced=run.tags.get(FORCED) == "true",
    )
