"""Exports the live release with its decisions, as one file that has only what answers."""

from collections.abc import Callable
from pathlib import Path

from kblink.engine.answerer import Answerer
from kblink.errors import KblinkError
from kblink.models.encoder.stored import INT8, TORCH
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
    encoders = {a: outputs[a] for a in ("encoder", "mention_encodings") if a in outputs}
    with_torch: list[str] = [
        asset for asset, folder in encoders.items() if not (folder / INT8).exists()
    ]
    if (folder := encoders.get("encoder")) and "encoder" not in with_torch:
        files[folder] = [p for p in files[folder] if not p.is_relative_to(folder / TORCH)]
    reviews = review_files(answerer.workspace.decisions(store.kb))
    with output_file(path) as file, writing(path):
        write_export(file, store.kb, release, outputs, files, reviews, progress)
    return with_torch


def _files(folder: Path) -> list[Path]:
    """An output's files to export.

    Without the manifest, whose previews and facts are for whoever built it.
    """
    return sorted(
        path for path in folder.rglob("*") if path.is_file() and path != folder / MANIFEST
    )
