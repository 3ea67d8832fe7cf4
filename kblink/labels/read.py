"""Read labels from a table or a corpus, detecting the file's format."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.entities import Entities
from kblink.kb.wikitext import Split, is_dump
from kblink.labels.check import check_labels
from kblink.labels.complete import as_complete
from kblink.labels.corpora import CORPORA
from kblink.labels.corpora.annotation import Annotation
from kblink.labels.hyperlinks import read_hyperlinks
from kblink.labels.mention_types import keep_types
from kblink.labels.model import Labels
from kblink.system.compression import plain_suffix
from kblink.tables.lines import open_lines
from kblink.tables.own_output import as_labels
from kblink.tables.read import TYPED, read_table
from kblink.tables.texts import TEXTS_COLUMNS


def read_labels(
    path: Path,
    entities: Entities,
    *,
    encoding: str = "utf-8",
    sheet: str | None = None,
    types: Sequence[str] = (),
    complete: bool = False,
    split: Split = "labels",
) -> Labels:
    """`split` is what the file is given as. Only a MediaWiki dump has a part for each."""
    head = _head(path, encoding)
    if is_dump("".join(head[:2])):
        annotations: Any = read_hyperlinks(path, entities, split)
    else:
        corpus = next((c for c in CORPORA if head and c.recognises(path, head)), None)
        annotations = corpus and corpus.read(path, encoding, entities)
    if annotations is None:
        expect = (*TEXTS_COLUMNS, "entity_id")
        table = as_labels(read_table(path, expect=expect, sheet=sheet, encoding=encoding), path)
    else:
        schema = dict.fromkeys(Annotation._fields, pl.String) | {"entity_id": pl.List(pl.String)}
        table = pl.DataFrame(list(annotations), schema, orient="row")
        table = keep_types(table, types, entities, path)
    try:
        labels = check_labels(table, entities)
        return as_complete(labels, table) if complete else labels
    except KblinkError as error:  # A KB has up to three labelled files, so say which.
        raise KblinkError(f"{path}: {error}") from None


def _head(path: Path, encoding: str) -> list[str]:
    """A text file's first lines that are not blank. A pipe has none: it can be read only once."""
    if plain_suffix(path) in (*TYPED, ".xls") or not path.is_file():
        return []
    with open_lines(path, encoding) as lines:
        return list(islice(filter(str.strip, lines), 100))
