"""A KB's assets, and the jobs that build it and answer files."""

from collections.abc import Iterable
from typing import Any

import dagster as dg

from kblink.assets.batches import batch_asset
from kblink.assets.graph import parents_of, steps_of
from kblink.assets.release import GATE, gate_check, release_asset
from kblink.assets.sources import file_assets, source_asset
from kblink.assets.step import step_assets
from kblink.errors import KblinkError
from kblink.pipelines.executors import executor
from kblink.resources.keys import ResourceKeys
from kblink.system.escaping import escape_logs
from kblink.system.memory import collect_rarely
from kblink.workspace.batches import KINDS
from kblink.workspace.config import Workspace

_PLAIN_KEYS = ResourceKeys()


def kb_definitions(
    workspace: Workspace,
    kb: str,
    until: str = "release",
    keys: ResourceKeys = _PLAIN_KEYS,
    deps: Iterable[Any] = (),
) -> dg.Definitions:
    settings = workspace.settings(kb)
    steps, tasks = steps_of(settings), dict.fromkeys(settings.tasks)
    parents = parents_of(steps)
    built = [asset for spec in steps for asset in spec.assets]
    if until not in ("source", *built, "release"):
        raise KblinkError(
            f"{kb} builds no asset {until!r}. It builds: {', '.join(built)}, release."
        )
    assets: list[dg.AssetsDefinition | dg.AssetSpec] = [source_asset(kb, keys, deps)]
    needed = {"source": {"source"}, "release": {"source", *built, "release"}}
    for spec in steps:
        files = file_assets(kb, spec, settings)
        above = [*parents[spec.name], *(file.key.path[-1] for file in files)]
        assets += [*files, step_assets(kb, spec, settings, above, keys)]
        upstream = (needed[parent] for parent in parents[spec.name])
        needed |= dict.fromkeys(spec.assets, set(spec.assets).union(*upstream))
    assets += [release_asset(kb, built, keys), *(batch_asset(kb, task, keys) for task in tasks)]
    # Not `upstream()`, which would take in the assets of a team's own that lie above the source.
    selection: dg.AssetSelection = dg.AssetSelection.assets(
        *([kb, n] for n in sorted(needed[until]))
    )
    if until != "release":
        selection -= dg.AssetSelection.checks(dg.AssetCheckKey(dg.AssetKey([kb, "report"]), GATE))
    building = f"Build {kb} from its source. Unchanged steps are reused."
    jobs = [dg.define_asset_job(job_name(kb), selection, description=building)]
    jobs += [
        dg.define_asset_job(
            f"{task}_{kb}",
            [dg.AssetKey([kb, KINDS[task]])],
            description=f"Answer files of texts into {kb}.{KINDS[task]}.",
        )
        for task in tasks
    ]
    return dg.Definitions(assets=assets, asset_checks=[gate_check(kb, built, keys)], jobs=jobs)


def with_resources(
    workspace: Workspace, executor_name: str, *definitions: dg.Definitions
) -> dg.Definitions:
    resources = _PLAIN_KEYS.resources(workspace)
    shared = dg.Definitions(resources=resources, executor=executor(workspace, executor_name))
    return dg.Definitions.merge(shared, *definitions) if definitions else shared


def build_job(root: str, kb: str, until: str, executor_name: str) -> dg.JobDefinition:
    """The job that builds a KB, from plain values, so that each step's process can remake it."""
    collect_rarely()
    escape_logs()
    workspace = Workspace.find(root)
    definitions = with_resources(workspace, executor_name, kb_definitions(workspace, kb, until))
    return definitions.resolve_job_def(job_name(kb))


def job_name(kb: str) -> str:
    return f"build_{kb}"
