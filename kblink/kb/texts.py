"""The `texts` table: every text that leads to an entity, with its kind and its split."""

from pathlib import Path

import polars as pl

from kblink.kb.entities import Entities
from kblink.kb.model import KnowledgeBase

SYNONYMS = ("exact", "narrow", "broad", "related")
NAMES = ("preferred", "own", *SYNONYMS, "retired")
"""`retired` is a name of a retired entity, which leads to its replacement."""
DESCRIPTIONS = ("definition", "comment", "example")
LABEL = "label"

TRAIN, GRAPH_SEEN, TUNE, REPORT = "train", "graph-seen", "tune", "report"
HELD_OUT, SEEN = "held-out", "seen"
"""With `graph-seen`, the protocols."""
IN_GRAPH = pl.col("split").is_in([TRAIN, GRAPH_SEEN])

_COLUMNS = ["entity_id", "text", "kind"]


def load_texts(folder: Path) -> pl.DataFrame:
    """Columns: `entity` (its number), `entity_id`, `text`, `kind` and `split`."""
    return pl.read_parquet(folder / "texts.parquet", glob=False)


def own_texts(kb: KnowledgeBase, entities: Entities) -> pl.DataFrame:
    """The distinct names and descriptions of the active entities."""
    own = pl.concat([kb.names.select(_COLUMNS), kb.descriptions.select(_COLUMNS)])
    return entities.numbered(own.unique(maintain_order=True))


def retired_names(kb: KnowledgeBase) -> pl.DataFrame:
    """The names of retired entities, less the "obsolete" that ontologies put before them."""
    retired = kb.entities.filter(~pl.col("active")).select("entity_id", "consider")
    names = kb.names.filter(pl.col("kind").is_in(["preferred", "exact"]))
    text = pl.col("text").str.replace(r"(?i)^obsolete[\s_:]+", "")
    return names.join(retired, on="entity_id", maintain_order="left").with_columns(text)


def inherited_names(kb: KnowledgeBase, entities: Entities) -> pl.DataFrame:
    """The names of retired entities, each under its replacements."""
    rows = [
        (replacement, text, "retired")
        for entity_id, text in retired_names(kb).select("entity_id", "text").iter_rows()
        for replacement in entities.current(entity_id)
    ]
    schema = dict.fromkeys(_COLUMNS, pl.String)
    return entities.numbered(pl.DataFrame(rows, schema, orient="row").unique(maintain_order=True))
