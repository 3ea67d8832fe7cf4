"""The steps that read the user's files: the KB's source, labelled texts and cues."""

import warnings
from pathlib import Path

import dagster as dg

from kblink.assets.reporting import failing_clearly, progress_log
from kblink.assets.step import step
from kblink.assets.tags import UNATTENDED
from kblink.resources.workspace import WorkspaceResource
from kblink.workspace.config import Workspace
from kblink.workspace.decisions import review_files
from kblink.workspace.downloads import fetch, is_url, shown
from kblink.workspace.files import digest, file_digests
from kblink.workspace.step import Step, Summary
from kblink.workspace.watched import (
    cue_files,
    label_files,
    synonym_files,
    wait_until_quiet,
    watched_files,
)


def source_asset(kb: str) -> dg.SourceAsset:
    warnings.filterwarnings("ignore", ".*observable_source_asset", dg.BetaWarning)

    @dg.observable_source_asset(key=[kb, "source"], group_name=kb)
    def source(context: dg.OpExecutionContext, workspace: WorkspaceResource) -> dg.ObserveResult:
        """The KB's files, fetched if they are URLs, and versioned by their content."""
        progress = progress_log(context, f"{kb}/source")
        with failing_clearly():
            opened = workspace.open()
            settings = opened.settings(kb)
            for url in filter(is_url, settings.sources):
                fetch(url, opened.path(url), settings.download_seconds, progress)
            if UNATTENDED in context.run.tags:
                wait_until_quiet(watched_files(opened, kb), settings.watch.settle_seconds, progress)
            version = digest([file_digests(path) for path in _source_files(opened, kb)])
        return dg.ObserveResult(
            data_version=dg.DataVersion(version),
            metadata={"files": [shown(source) for source in settings.sources]},
        )

    return source


def encoder_folder(workspace: Workspace, kb: str) -> list[Path]:
    """The setting `encoder`, when it names a folder rather than a model on the hub."""
    folder = workspace.path(workspace.settings(kb).encoder)
    return [folder] if folder.is_dir() else []


def reranker_folder(workspace: Workspace, kb: str) -> list[Path]:
    folder = workspace.path(workspace.settings(kb).reranker.model)
    return [folder] if folder.is_dir() else []


def _source_files(workspace: Workspace, kb: str) -> list[Path]:
    return [workspace.path(source) for source in workspace.settings(kb).sources]


@step(
    "tables",
    makes=("entities", "names", "descriptions", "edges", "attributes"),
    settings=("format", "roots", "languages", "input_language", "reading"),
    files=lambda workspace, kb: _source_files(workspace, kb) + synonym_files(workspace, kb),
    version=3,
    checks=("read_cleanly",),
    kinds=("parquet",),
)
def tables(step: Step) -> Summary:
    """The KB as tables, the same for every source format."""
    from kblink.operations.ingest import build_tables

    return build_tables(step)


def _labelled(step: Step) -> Summary:
    from kblink.operations.labels import build_labels

    return build_labels(step)


def _training_files(workspace: Workspace, kb: str) -> list[Path]:
    labelled = label_files(workspace, workspace.settings(kb).labels)
    return labelled + review_files(workspace.decisions(kb))


_LABELLED = {
    "needs": ("entities",),
    "settings": ("reading.encoding", "reading.mention_types", "labels_sheet", "complete_labels"),
    "version": 3,
    "checks": ("usable",),
    "kinds": ("parquet",),
}


@step("labels", files=_training_files, **_LABELLED)
def labels(step: Step) -> Summary:
    """The labelled texts and the decisions to train on, with their ids brought up to date."""
    return _labelled(step)


@step(
    "dev_labels",
    files=lambda workspace, kb: label_files(workspace, workspace.settings(kb).dev),
    **_LABELLED,
)
def dev_labels(step: Step) -> Summary:
    """The labelled texts to calibrate on."""
    return _labelled(step)


@step(
    "test_labels",
    files=lambda workspace, kb: label_files(workspace, workspace.settings(kb).test),
    when=lambda s: bool(s.test),
    **_LABELLED,
)
def test_labels(step: Step) -> Summary:
    """The labelled texts that only the report sees."""
    return _labelled(step)


@step(
    "cues",
    settings=("reading.encoding",),
    files=cue_files,
    when=lambda s: bool(s.cues),
    kinds=("json",),
)
def cues(step: Step) -> Summary:
    """The user's own cues of assertions."""
    from kblink.operations.cues import build_cues

    return build_cues(step)


SOURCES = [tables, labels, dev_labels, test_labels, cues]
