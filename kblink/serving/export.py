"""Exports the live release with its decisions, as one file that has only what answers."""

from collections.abc import Callable
from pathlib import Path

from kblink.engine.answerer import Answerer
from kblink.errors import KblinkError
from kblink.models.encoder import numpy_bert
from kblink.system.atomic import writing
from kblink.tables.destination import output_file
from kblink.workspace.decisions import review_files
from kblink.workspace.exports import write_export
from kblink.workspace.store import MANIFEST

_ONLY_FOR_BUILDS = {
    *("dev_labels", "test_labels", "text_features", "walks", "report"),
    *("baselines", "sense_study", "lambda_study"),
}


def export(answerer: Answerer, path: Path, progress: Callable[[str], None]) -> list[str]:
    """Write the file, and return the assets whose encoder cannot do without torch."""
    store, release = answerer.store, answerer.record
    if damaged := release.damaged(store):
        raise KblinkError(f"The stored {damaged} is damaged. Run `kblink build {store.kb}` first.")
    answerer.decisions()  # It refuses a damaged one.
    outputs = {a: f for a, f in answerer.engine.index.outputs.items() if a not in _ONLY_FOR_BUILDS}
    files = {folder: _files(folder) for folder in outputs.values()}
    if folder := outputs.get("mentions"):  # The labelled texts word for word, dev's among them.
        files[folder].remove(folder / "spans.parquet")
    with_torch = []
    if folder := outputs.get("encoder"):
        if (folder / "int8").exists():
            files[folder] = [p for p in files[folder] if not p.is_relative_to(folder / "model")]
        else:
            with_torch.append("encoder")
    if folder := outputs.get("mention_encodings"):
        if numpy_bert.is_plain_bert(saved := folder / "encoder"):
            files[folder] = [p for p in files[folder] if not p.is_relative_to(saved)]
            files[folder] += [saved / name for name in numpy_bert.FILES]
        else:
            with_torch.append("mention_encodings")
    reviews = review_files(answerer.workspace.decisions(store.kb))
    with output_file(path) as file, writing(path):
        write_export(file, store.kb, release, outputs, files, reviews, progress)
    return with_torch


def _files(folder: Path) -> list[Path]:
    """Without the manifest, whose previews and facts are for whoever built it."""
    return sorted(
        path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST
    )
