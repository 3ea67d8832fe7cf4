"""The release that answers queries."""

from collections.abc import Sequence

import dagster as dg

from kblink.assets.reporting import failing_clearly
from kblink.resources.workspace import WorkspaceResource
from kblink.workspace import warehouse
from kblink.workspace.releases import REPORT_PAGE, publish


def release_asset(kb: str, built: Sequence[str]) -> dg.AssetsDefinition:
    key = dg.AssetKey([kb, "release"])

    @dg.asset(
        key=key,
        deps=[dg.AssetKey([kb, "report"])],
        group_name=kb,
        kinds={"duckdb"},
        check_specs=[dg.AssetCheckSpec("in_warehouse", asset=key)],
    )
    def release(
        context: dg.AssetExecutionContext, workspace: WorkspaceResource
    ) -> dg.MaterializeResult:
        """The set of models that answers queries, and its tables in the warehouse."""
        with failing_clearly():
            opened = workspace.open()
            store = opened.store(kb)
            live = publish(store, store.inputs(built, context.run.run_id))
            warehouse.refresh(opened)
            shown = warehouse.live_release_id(opened, kb)
        return dg.MaterializeResult(
            data_version=dg.DataVersion(live.release_id),
            metadata={
                "release": live.release_id,
                "build": live.build_id,
                "report": dg.MetadataValue.path(store.folder / REPORT_PAGE),
            },
            check_results=[dg.AssetCheckResult(passed=shown == live.release_id)],
        )

    return release
