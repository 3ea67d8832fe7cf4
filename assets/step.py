"""Declaring a step of a build, and turning it into a KB's Dagster assets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dagster as dg

from kblink.assets.checks import check_spec
from kblink.assets.reporting import failing_clearly, progress_log, result
from kblink.errors import KblinkError
from kblink.resources.keys import ResourceKeys
from kblink.settings import Settings
from kblink.training.devices import claim_device, limit_torch
from kblink.workspace import warehouse
from kblink.workspace.config import Workspace
from kblink.workspace.files import Damaged, digest, file_digests
from kblink.workspace.releases import effective_release, live_in_use
from kblink.workspace.schemas import BUILT
from kblink.workspace.step import Step, Summary
from kblink.workspace.store import Output, Store

Compute = Callable[[Step], Summary]


@dataclass(frozen=True)
class StepSpec:
    """A step, for any KB. Its output is reused until something declared here changes."""

    name: str
    """Stored in workspaces, as the folder of its outputs and its asset's key. Never change it."""
    compute: Compute
    needs: tuple[str, ...] = ()
    """The assets that it reads. Those that a KB does not build are left out."""
    settings: tuple[str, ...] = ()
    """The settings that it reads: dotted keys, or whole sections."""
    files: Callable[[Workspace, str], Sequence[Path]] = lambda workspace, kb: ()
    """The user's files that it reads."""
    file_settings: tuple[str, ...] = ()
    """The settings that name those files, besides the source. Each is drawn as an asset."""
    version: int = 1
    """Raise it when the same inputs should give another output."""
    makes: Mapping[str, str] = field(default_factory=dict)
    """If it makes several assets, the description of each. Each is a Parquet file of its name."""
    checks: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    """Its icons in the UI."""
    uses_torch: bool = False
    """Whether torch must be limited to the step's share of threads."""
    trains: bool = False
    """Whether it runs in the `gpu` pool, on a device of its own."""
    warm_starts: bool = False
    """Whether it can start from its output in the live release."""
    when: Callable[[Settings], bool] = lambda settings: True

    @property
    def assets(self) -> tuple[str, ...]:
        return tuple(self.makes) or (self.name,)

    def code_version(self, settings: Settings) -> str:
        return f"{self.version}-{digest(settings.pick(self.settings))[:8]}"

    def recipe(
        self, settings: Settings, inputs: Mapping[str, Output], files: Sequence[dict[str, str]]
    ) -> str:
        """A hash of the code and settings behind it. A warm-starting step's files count as code."""
        recipes = {name: output.recipe for name, output in inputs.items()}
        return digest([self.code_version(settings), recipes, files if self.warm_starts else []])

    def fingerprint(
        self, settings: Settings, inputs: Mapping[str, Output], files: Sequence[dict[str, str]]
    ) -> str:
        versions = {name: output.version for name, output in inputs.items()}
        return digest([self.version, settings.pick(self.settings), versions, files])


def step(name: str, **declaration: Any) -> Callable[[Compute], StepSpec]:
    """Declare a step, with the fields of `StepSpec`. The function's docstring describes it."""
    return lambda compute: StepSpec(name, compute, **declaration)


def step_assets(
    kb: str, spec: StepSpec, settings: Settings, parents: Sequence[str], keys: ResourceKeys
) -> dg.AssetsDefinition:
    """The step's assets for one KB. `parents` are the arrows that the asset graph draws."""
    check_key = dg.AssetKey([kb, spec.assets[0]])

    @dg.multi_asset(
        name=f"{kb}__{spec.name}",
        specs=[
            dg.AssetSpec(
                [kb, name],
                deps=[dg.AssetKey([kb, parent]) for parent in parents],
                description=spec.makes.get(name, spec.compute.__doc__),
                group_name=kb,
                code_version=spec.code_version(settings),
                kinds=set(spec.kinds),
                skippable=True,
            )
            for name in spec.assets
        ],
        check_specs=[check_spec(name, check_key) for name in spec.checks],
        can_subset=True,
        required_resource_keys={keys.workspace, keys.compute},
        pool=keys.pool if spec.trains else None,
        op_tags={"dagster-celery/queue": "gpu" if spec.trains else "cpu"},
    )
    def materialise(
        context: dg.AssetExecutionContext,
    ) -> Iterator[dg.MaterializeResult | dg.AssetCheckResult]:
        progress = progress_log(context, f"{kb}/{spec.name}")
        with failing_clearly(progress):
            workspace, threads = keys.open(context), keys.threads(context)
            output, reused = _run(kb, spec, workspace, threads, context.run.run_id, progress)
        kept = ", keeping the trained model" if output.summary.trained_in else ""
        progress("reused" if reused else f"done in {output.seconds:.1f} s{kept}", final=True)
        if output.summary.notice and not reused:
            progress(output.summary.notice, final=True)
        for key in sorted(context.selected_asset_keys):
            yield result(key, output, reused, is_further=key != check_key)
        for check in context.selected_asset_check_keys:
            finding = output.summary.checks[check.name]
            if not finding.measured:
                context.log.info(f"The check {check.name} is not run. {finding.description}")
                continue
            if not finding.passed:
                progress(f"warning: {finding.description}", final=True)
            yield dg.AssetCheckResult(
                asset_key=check_key,
                check_name=check.name,
                passed=finding.passed,
                description=finding.description,
                severity=dg.AssetCheckSeverity.WARN,
            )

    return materialise


def _run(
    kb: str,
    spec: StepSpec,
    workspace: Workspace,
    threads: int,
    build_id: str,
    progress: Callable[[str], None],
) -> tuple[Output, bool]:
    settings, store = workspace.settings(kb), workspace.store(kb)
    inputs = store.inputs(spec.needs, build_id)
    paths = spec.files(workspace, kb)
    files = [file_digests(path) for path in paths]
    recipe = spec.recipe(settings, inputs, files)

    def compute(output: Path, scratch: Path) -> Summary:
        folders = {name: upstream.folder for name, upstream in inputs.items()}
        claim = claim_device(settings.device, workspace.lock) if spec.trains else nullcontext("cpu")
        if spec.uses_torch:
            limit_torch(threads)
        with claim as device, _previous(spec, store, recipe) as previous:
            given = settings, folders, output, scratch, progress, device, threads
            summary = spec.compute(Step(*given, kb, paths, previous))
        for path, before in zip(paths, files, strict=True):
            # Else the output would be found again under the hash of a content that it never saw.
            if file_digests(path) != before:
                raise KblinkError(f"{path} changed while it was read. Build again.")
        return summary

    output, reused = store.produce(
        spec.name,
        spec.fingerprint(settings, inputs, files),
        compute,
        assets=spec.assets,
        inputs=inputs,
        read=[digest(each) for each in files],
        build_id=build_id,
        recipe=recipe,
    )
    if spec.assets[0] in BUILT and not effective_release(store):
        warehouse.refresh(workspace)
    return output, reused


@contextmanager
def _previous(spec: StepSpec, store: Store, recipe: str) -> Iterator[dict[str, Path]]:
    """Yield the live release's folders if the step can warm-start from them, else none."""
    with ExitStack() as stack:
        found = {}
        with suppress(Damaged):
            live = stack.enter_context(live_in_use(store)) if spec.warm_starts else None
            if live and spec.name in (folders := live.folders(store)):
                is_alike = Output.load(folders[spec.name]).recipe == recipe
                if is_alike and not live.damaged(store, [spec.name, *spec.needs]):
                    found = folders
        yield found
