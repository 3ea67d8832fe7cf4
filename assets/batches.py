"""Batch runs: files of texts, answered into the warehouse."""

from collections import Counter

import dagster as dg
from pydantic import Field

from kblink.assets.reporting import failing_clearly, progress_log
from kblink.resources.workspace import WorkspaceResource
from kblink.settings.resolve import Task
from kblink.workspace import warehouse
from kblink.workspace.batches import KINDS


class Batch(dg.Config):
    files: list[str] = Field([], description="Tables of texts, relative to the workspace.")
    column: str | None = Field(None, description="The column that holds the text.")
    attributes: dict[str, str] = Field(
        {}, description="For `map`, the column of each attribute whose name is not the KB's."
    )


def batch_asset(kb: str, task: Task) -> dg.AssetsDefinition:
    key = dg.AssetKey([kb, KINDS[task]])

    @dg.asset(
        key=key,
        deps=[dg.AssetKey([kb, "release"])],
        description=f"The answers of `{task}` for files of texts. Each run adds to the table.",
        group_name=kb,
        kinds={"duckdb"},
        check_specs=[
            dg.AssetCheckSpec(name, asset=key) for name in ("no_row_refused", "candidates_current")
        ],
    )
    def batch(
        context: dg.AssetExecutionContext, config: Batch, workspace: WorkspaceResource
    ) -> dg.MaterializeResult:
        from kblink.engine.answerer import Answerer
        from kblink.serving.batch import answer_file
        from kblink.tables.source import Source

        statuses: Counter[str] = Counter()
        stale = []
        progress = progress_log(context, key.to_user_string())
        with failing_clearly():
            opened = workspace.open()
            live = Answerer(opened, kb)
            for file in config.files:
                source = Source(opened.path(file), config.column, attributes=config.attributes)
                outcome = answer_file(live, task, source, progress=progress)
                statuses += outcome.statuses
                if outcome.stale_rows:
                    stale.append(f"{file}: {outcome.stale}")
            warehouse.refresh(opened)
        refused = dg.AssetCheckResult(
            check_name="no_row_refused",
            passed=not statuses["error"],
            description=f"{statuses['error']:,} rows were refused; `match_evidence` says why.",
            severity=dg.AssetCheckSeverity.WARN,
        )
        current = dg.AssetCheckResult(
            check_name="candidates_current",
            passed=not stale,
            description=" ".join(stale) or "No row gave a retired or unknown candidate.",
            severity=dg.AssetCheckSeverity.WARN,
        )
        return dg.MaterializeResult(
            metadata={"release": live.release, "rows": statuses.total(), **statuses},
            check_results=[refused, current],
        )

    return batch
