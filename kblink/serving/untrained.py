"""`match`: a reference indexed in a temporary folder, and ranked by the weights that ship."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from kblink.engine.answerer import Answerer
from kblink.engine.indexing import write_index
from kblink.engine.ranking.open_ranker import store_open_mapper
from kblink.errors import KblinkError
from kblink.kb.entities import Entities
from kblink.kb.model import KnowledgeBase
from kblink.kb.texts import TRAIN, inherited_names, own_texts
from kblink.operations.ingest import build_tables
from kblink.serving.api import KB, in_temporary_folder
from kblink.serving.references import as_source
from kblink.settings import resolve
from kblink.tables.texts import require_attribute_names
from kblink.workspace.config import CONFIG, Workspace
from kblink.workspace.releases import Release
from kblink.workspace.step import Step

_KB, _RELEASE = "reference", "untrained"


def untrained_kb(
    reference: Any, id_column: str | None, name_column: str | None, attributes: Sequence[str]
) -> KB:
    if isinstance(attributes, Mapping) or not isinstance(attributes, Iterable):
        raise KblinkError("attributes must be a list of the columns that both tables have.")
    names = [attributes] if isinstance(attributes, str) else list(attributes)
    reading = {"id_column": id_column, "name_column": name_column, "attributes": names}
    return KB(untrained_answerer(reference, reading))


def untrained_answerer(
    reference: Any, reading: Mapping[str, Any], progress: Callable[[str], None] = lambda news: None
) -> Answerer:
    """`reading` has settings of the section of that name. Those that are None are left out."""
    return in_temporary_folder(partial(_indexed, reference, reading, progress))


def _indexed(
    reference: Any, reading: Mapping[str, Any], progress: Callable[[str], None], folder: Path
) -> Answerer:
    require_attribute_names(reading.get("attributes") or [])
    source, reading = as_source(reference, {k: v for k, v in reading.items() if v}, folder)
    settings = resolve({"sources": [os.fspath(source)], "reading": reading})
    (folder / CONFIG).write_text(f"[kbs.{_KB}]\n")
    workspace = Workspace(folder)
    store = workspace.store(_KB)
    outputs = {name: store.folder / name for name in ("entities", "texts", "index", "mapper")}
    for output in outputs.values():
        output.mkdir(parents=True)
    build_tables(Step(settings, {}, outputs["entities"], folder, progress, files=[source]))
    kb = KnowledgeBase.load(outputs["entities"])
    entities = Entities(kb.entities, kb.edges)
    texts = pl.concat([own_texts(kb, entities), inherited_names(kb, entities)])
    texts.with_columns(split=pl.lit(TRAIN)).write_parquet(outputs["texts"] / "texts.parquet")
    progress(f"indexing {len(texts):,} names and descriptions")
    index = write_index(outputs, outputs["index"], for_link=False)
    store_open_mapper(Step(settings, outputs, outputs["mapper"], folder), index)
    return Answerer(workspace, _KB, Release(_RELEASE, "", "", {name: name for name in outputs}))
