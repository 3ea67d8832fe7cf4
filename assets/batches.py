"""Batch runs: files of texts, answered into the warehouse."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import dagster as dg
import polars as pl
from pydantic import Field

from kblink.assets.checks import check_spec
from kblink.assets.reporting import failing_clearly, progress_log, table
from kblink.errors import KblinkError
from kblink.resources.keys import ResourceKeys
from kblink.settings.resolve import Task
from kblink.workspace import warehouse
from kblink.workspace.batches import KINDS

if TYPE_CHECKING:
    from kblink.review.runs import AnsweredFile

_REVIEW_APP, _USUAL_ADDRESS = "KBLINK_SERVE_URL", "http://127.0.0.1:8000"
_ROWS_SHOWN = 10


class Batch(dg.Config):
    files: list[str] = Field([], description="Tables of texts, relative to the workspace.")
    column: str | None = Field("", description="The column that holds the text, if not `text`.")
    sheet: str | None = Field(
        "", description="The sheet of an XLSX file, or the table or query of a DuckDB file."
    )
    encoding: str = Field("utf-8", description="The encoding of a text file, such as cp1252.")
    attributes: dict[str, str] = Field(
        {}, description="For `map`, the column of each attribute whose name is not the KB's."
    )


def batch_asset(kb: str, task: Task, keys: ResourceKeys) -> dg.AssetsDefinition:
    key = dg.AssetKey([kb, KINDS[task]])
    spec = dg.AssetSpec(
        key,
        deps=[dg.AssetKey([kb, "release"])],
        description=f"The answers of `{task}`. Name files in the launchpad, or use the inbox.",
        group_name=kb,
        kinds={"duckdb"},
        skippable=True,
    )

    @dg.multi_asset(
        name=key.to_python_identifier(),
        specs=[spec],
        check_specs=[check_spec(name, key) for name in ("no_row_refused", "candidates_current")],
        can_subset=True,
        required_resource_keys={keys.workspace},
    )
    def batch(
        context: dg.AssetExecutionContext, config: Batch
    ) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        if not config.files or key not in context.selected_asset_keys:
            how = "Choose Open launchpad, beside Materialize, and name some under `files`."
            if not config.files and context.job_name == f"{task}_{kb}":
                raise dg.Failure(f"No file was named. {how}", allow_retries=False)
            context.log.warning(f"No file is answered, as none was named. {how}")
            return
        from kblink.engine.answerer import Answerer
        from kblink.review.runs import answer_once
        from kblink.tables.source import Source

        answered, failures = [], []
        progress = progress_log(context, key.to_user_string())
        with failing_clearly():
            opened = keys.open(context)
            live = Answerer(opened, kb)
            reading = config.column or None, config.sheet or None, config.encoding
            for file in config.files:
                try:
                    source = Source(opened.path(file), *reading, config.attributes)
                    answered.append(answer_once(live, task, source, progress))
                except KblinkError as error:
                    failures.append(f"{file} was not answered: {_for_the_launchpad(str(error))}")
            warehouse.refresh(opened)
        if answered:
            yield dg.MaterializeResult(asset_key=key, metadata=_metadata(answered, live.release))
            wanted = {check.name for check in context.selected_asset_check_keys}
            yield from (check for check in _checks(answered) if check.check_name in wanted)
        if failures:
            others = "The other files are stored, and a retry does not store them again."
            with failing_clearly():
                raise KblinkError("\n".join(failures + [others] * bool(answered)))

    return batch


def _for_the_launchpad(message: str) -> str:
    named = message.replace("--table", "--sheet")
    return re.sub(r"(?<= )--(column|sheet|encoding)\b", r"the launchpad's `\1`", named)


def _metadata(answered: Sequence["AnsweredFile"], release: str) -> dict[str, Any]:
    """What was stored, and the ways to it. For several files, the link is to the list of all."""
    statuses, last = sum((each.statuses for each in answered), Counter[str]()), answered[-1].batch
    kb, address = last.store.kb, os.environ.get(_REVIEW_APP, _USUAL_ADDRESS).rstrip("/")
    page = f"{address}/#/{kb}/" + f"batch/{last.id}" * (len(answered) == 1)
    times = ", ".join(f"'{each.batch.created_at}'" for each in answered)
    query = f'SELECT * FROM "{kb}".{KINDS[last.task]} WHERE created_at IN ({times})'
    shown = "text" if last.task == "map" else "mention", "^match_(id|name|confidence|status)$"
    rows = (pl.scan_parquet(each.batch.path, glob=False) for each in answered[:_ROWS_SHOWN])
    name, share = pl.col("input").str.extract("([^/]*)$"), max(1, _ROWS_SHOWN // len(answered))
    first = pl.concat(each.head(share).select(name, *shown).collect() for each in rows)
    metadata = {
        "batch": ", ".join(each.batch.id for each in answered),
        "release": release,
        "rows": statuses.total(),
        **statuses,
        "review app": dg.MetadataValue.url(page),
        "query": query,
    }
    if outbox := answered[-1].outbox:
        metadata["outbox"] = dg.MetadataValue.path(outbox)
    return metadata | ({"preview": table(first.to_dicts())} if len(first) else {})


def _checks(answered: Sequence["AnsweredFile"]) -> Iterator[dg.AssetCheckResult]:
    refused, warn = sum(each.statuses["error"] for each in answered), dg.AssetCheckSeverity.WARN
    said = f"{refused:,} rows were refused; `match_evidence` says why." if refused else "None was."
    yield dg.AssetCheckResult(
        check_name="no_row_refused", passed=not refused, description=said, severity=warn
    )
    if stale := [each.stale for each in answered if each.stale is not None]:
        yield dg.AssetCheckResult(
            check_name="candidates_current",
            passed=not any(stale),
            description=" ".join(stale).strip() or "No row gave a retired or unknown candidate.",
            severity=warn,
        )
