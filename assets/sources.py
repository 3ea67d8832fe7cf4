"""The steps that read the user's files: the KB's source, labelled texts and cues."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import dagster as dg

from kblink.assets.reporting import failing_clearly, progress_log
from kblink.assets.step import Compute, StepSpec, step
from kblink.assets.tags import UNATTENDED
from kblink.kb.wikitext import Split
from kblink.resources.keys import ResourceKeys
from kblink.settings import Settings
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


def source_asset(kb: str, keys: ResourceKeys, deps: Iterable[Any]) -> dg.AssetsDefinition:
    """The asset of a KB's source files.

    It is no observable source, as the UI's "Materialize all" would then leave it out.
    """

    @dg.asset(key=[kb, "source"], deps=deps, group_name=kb, required_resource_keys={keys.workspace})
    def source(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
        """The KB's files, fetched if they are URLs, and versioned by their content."""
        progress = progress_log(context, f"{kb}/source")
        with failing_clearly():
            opened = keys.open(context)
            settings = opened.settings(kb)
            for url in filter(is_url, settings.sources):
                fetch(url, opened.path(url), settings.download_seconds, progress)
            if UNATTENDED in context.run.tags:
                wait_until_quiet(watched_files(opened, kb), settings.watch.settle_seconds, progress)
            version = digest([file_digests(path) for path in _source_files(opened, kb)])
        return dg.MaterializeResult(
            data_version=dg.DataVersion(version),
            metadata={"files": [shown(source) for source in settings.sources]},
        )

    return source


def file_assets(kb: str, spec: StepSpec, settings: Settings) -> list[dg.AssetSpec]:
    """The user's files that a step reads besides the source, for the lineage."""
    found = {
        f"{setting}_file": f"Your own file, which the setting `{setting}` names."
        for setting in spec.file_settings
        if getattr(settings, setting)
    }
    if spec.name == "labels":
        found["decisions"] = "The reviewers' decisions, from the review app and `kblink review`."
    return [
        dg.AssetSpec([kb, name], description=text, group_name=kb, kinds={"file"})
        for name, text in found.items()
    ]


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
    makes={
        "entities": "The KB's entities, active and retired, with their replacements.",
        "names": "Each entity's names and synonyms, with their kinds and languages.",
        "descriptions": "Each entity's definitions, comments and examples.",
        "edges": "The hierarchy, and the KB's other relations.",
        "attributes": "The columns of the KB that the input may have too, such as a brand.",
    },
    file_settings=("synonyms",),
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


def _labelled(step: Step, split: Split) -> Summary:
    from kblink.operations.labels import build_labels

    return build_labels(step, split)


def _label_step(name: str, file: str, **declaration: Any) -> Callable[[Compute], StepSpec]:
    """Declare a step that reads the file which the setting `file` names."""
    reads = "reading.encoding", "reading.mention_types", "labels_sheet", "complete_labels"

    def files(workspace: Workspace, kb: str) -> list[Path]:
        labelled = label_files(workspace, getattr(workspace.settings(kb), file))
        return labelled + (review_files(workspace.decisions(kb)) if file == "labels" else [])

    return step(
        name,
        needs=("entities",),
        settings=(*reads, f"{file}_table"),
        files=files,
        file_settings=(file,),
        version=3,
        checks=("usable",),
        kinds=("parquet",),
        **declaration,
    )


@_label_step("labels", "labels")
def labels(step: Step) -> Summary:
    """The labelled texts and the decisions to train on, with their ids brought up to date."""
    return _labelled(step, "labels")


@_label_step("dev_labels", "dev")
def dev_labels(step: Step) -> Summary:
    """The labelled texts to calibrate on."""
    return _labelled(step, "dev")


@_label_step("test_labels", "test", when=lambda s: bool(s.test))
def test_labels(step: Step) -> Summary:
    """The labelled texts that only the report sees."""
    return _labelled(step, "test")


@step(
    "cues",
    settings=("reading.encoding",),
    files=cue_files,
    file_settings=("cues",),
    when=lambda s: bool(s.cues),
    kinds=("json",),
)
def cues(step: Step) -> Summary:
    """The user's own cues of assertions."""
    from kblink.operations.cues import build_cues

    return build_cues(step)


SOURCES = [tables, labels, dev_labels, test_labels, cues]
