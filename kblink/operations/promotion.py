"""Deciding whether a finished build goes live, and making it so."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Literal

from kblink.errors import KblinkError
from kblink.workspace.config import Workspace
from kblink.workspace.files import Damaged, digest, load_record, write_record
from kblink.workspace.releases import (
    Pointer,
    Release,
    all_releases,
    effective_pointer,
    effective_release,
    make_live,
    next_release,
    pointer_is_damaged,
    write_release,
)
from kblink.workspace.step import Progress
from kblink.workspace.store import Output, Store


@dataclass(frozen=True)
class Build:
    """A finished build, and how it was started."""

    workspace: Workspace
    kb: str
    build_id: str
    outputs: Mapping[str, Output]
    started: float
    unattended: bool
    forced: bool

    @property
    def store(self) -> Store:
        return self.workspace.store(self.kb)

    @property
    def folders(self) -> dict[str, str]:
        store = self.store
        return {asset: store.relative(output.folder) for asset, output in self.outputs.items()}


@dataclass(frozen=True)
class GateResult:
    outcome: Literal["release", "unchanged", "held", "refused"]
    """`held` is a sound build that must not undo a rollback or a later release."""
    reason: str


def check_gate(build: Build, progress: Progress) -> GateResult:
    with build.store.lock("release"):
        return _decide(build, progress)


def promote(build: Build, progress: Progress) -> tuple[Release, GateResult]:
    """Make a build live if the gate allows, and return the live release. A refusal is an error.

    The `release` lock keeps other builds and pruning out. A rollback must not wait for all this,
    so it needs only the `pointer` lock, which is taken for the last moment.
    """
    store = build.store
    with store.lock("release"):
        # Checked again, as another release may have gone live, or the gate not have been run.
        pointer, verdict = effective_pointer(store), _decide(build, progress)
        if verdict.outcome == "refused":
            raise KblinkError(verdict.reason)
        release = (
            _prepare_release(build, verdict, progress) if verdict.outcome == "release" else None
        )
        with store.lock("pointer"):
            live = effective_release(store)
            if live and effective_pointer(store) != pointer:
                return live, _superseded(live)
            if release:
                write_release(store, release)
                make_live(store, release, Pointer(release.release_id, build.started))
                return release, verdict
            assert live is not None
            if verdict.outcome == "unchanged":
                held = pointer.rolled_back and (build.unattended or build.started < pointer.as_of)
                as_of = max(pointer.as_of, build.started)
                make_live(store, live, Pointer(live.release_id, as_of, held))
            return live, verdict


def _prepare_release(build: Build, verdict: GateResult, progress: Progress) -> Release:
    store, live = build.store, effective_release(build.store)
    release = next_release(store, build.outputs["report"].build_id, build.folders, live)
    shutil.rmtree(release.own_folder(store), ignore_errors=True)  # Left by a killed attempt.
    from kblink.operations.notes import write_notes

    write_notes(build.workspace, build.kb, live, release, verdict.reason, progress)
    return release


def _superseded(live: Release) -> GateResult:
    cause = "A later build or a rollback overtook this build"
    return GateResult("held", f"{cause}, so {live.release_id} stays live.")


def _decide(build: Build, progress: Progress) -> GateResult:
    store, kb = build.store, build.kb
    live, pointer = effective_release(store), effective_pointer(store)
    if live is None:
        return GateResult("release", "There is no live release to compare with.")
    if build.unattended and pointer_is_damaged(store):
        remedy = f"Run `kblink rollback {kb} RELEASE` or `kblink build {kb}`."
        return GateResult("refused", f"The record of the live release is damaged. {remedy}")
    stays = f"{live.release_id} stays live"
    if live.outputs == build.folders:
        return GateResult("unchanged", f"Nothing has changed, so {stays}.")
    if build.started < pointer.as_of:
        return _superseded(live)
    if build.forced:
        return GateResult("release", "Released by --force, without a comparison.")
    if pointer.rolled_back:
        is_rejected = any(release.outputs == build.folders for release in all_releases(store))
        if build.unattended or (is_rejected and not live.damaged(store)):
            undo = f"`kblink build {kb} --force` makes this build live."
            return GateResult("held", f"{kb} was rolled back, so {stays}. {undo}")
    verdict = _compare(build, live, progress)
    if verdict.outcome != "refused":
        return verdict
    remedy = (
        "Check the source and the labels, and build again. "
        f"If the change is intended, run `kblink build {kb} --force`."
    )
    return GateResult("refused", f"{verdict.reason} So {stays}, and goes on answering. {remedy}")


def _compare(build: Build, live: Release, progress: Progress) -> GateResult:
    """Compare a build with the live release. That is slow, so the run stores the result."""
    store, settings = build.store, build.workspace.settings(build.kb).gate
    subject = digest([live.outputs, build.folders, settings.model_dump()])
    path = store.folder / "builds" / build.build_id / f"{subject}.verdict"
    with suppress(Damaged):
        return load_record(GateResult, path)
    from kblink.operations.gate import ComparedBuild, compare, kept_entities

    old = ComparedBuild(live.folders(store), build.kb, live.own_folder(store))
    new = ComparedBuild({asset: output.folder for asset, output in build.outputs.items()}, build.kb)
    if not (damaged := live.damaged(store)):
        checks, note = compare(old, new, settings, progress), []
    else:
        note = [f"Accuracy was not compared: the live release's {damaged} is damaged."]
        can_count = not live.damaged(store, ["entities"])
        checks = [kept_entities(old.entities, new.entities, settings.max_loss)] if can_count else []
    if failed := [check.description for check in checks if not check.passed]:
        verdict = GateResult("refused", " ".join(failed))
    else:
        verdict = GateResult("release", " ".join([check.description for check in checks] + note))
    write_record(path, asdict(verdict))
    return verdict
