"""What the user brings: the KB's source, and labelled texts."""

import warnings

import dagster as dg

from kblink.assets.reporting import failing_clearly
from kblink.assets.step import step
from kblink.resources.workspace import WorkspaceResource
from kblink.workspace.files import digest, file_digests
from kblink.workspace.step import Step, Summary


def source_asset(kb: str) -> dg.SourceAsset:
    warnings.filterwarnings("ignore", ".*observable_source_asset", dg.BetaWarning)

    @dg.observable_source_asset(key=[kb, "source"], group_name=kb)
    def source(workspace: WorkspaceResource) -> dg.ObserveResult:
        """The KB's files, versioned by their content."""
        with failing_clearly():
            opened = workspace.open()
            sources = opened.settings(kb).sources
            version = digest([file_digests(opened.path(written)) for written in sources])
        return dg.ObserveResult(data_version=dg.DataVersion(version), metadata={"files": sources})

    return source


@step(
    makes=("entities", "names", "descriptions", "edges"),
    settings=("format", "roots", "languages", "reading"),
    files=lambda settings: settings.sources,
    checks=("read_cleanly",),
    kinds=("parquet",),
)
def tables(step: Step) -> Summary:
    """The KB as tables, the same for every source format."""
    from kblink.kb.build import build_tables

    return build_tables(step)


def _labelled(step: Step) -> Summary:
    from kblink.labels.build import build_labels

    return build_labels(step, step.files[0] if step.files else None)


_LABELLED = {
    "needs": ("entities",),
    "settings": ("reading.encoding", "labels_sheet"),
    "checks": ("usable",),
    "kinds": ("parquet",),
}


@step(files=lambda settings: [settings.labels], **_LABELLED)
def labels(step: Step) -> Summary:
    """The labelled texts to train on, with their ids brought up to date."""
    return _labelled(step)


@step(files=lambda settings: [settings.dev], **_LABELLED)
def dev_labels(step: Step) -> Summary:
    """The labelled texts to calibrate on."""
    return _labelled(step)


@step(files=lambda settings: [settings.test], when=lambda s: bool(s.test), **_LABELLED)
def test_labels(step: Step) -> Summary:
    """The labelled texts that only the report sees."""
    return _labelled(step)


SOURCES = [tables, labels, dev_labels, test_labels]
