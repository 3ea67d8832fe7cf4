"""The columns of the warehouse's tables, which it has even while they are empty."""

import polars as pl

from kblink.kb.attributes import ATTRIBUTES
from kblink.kb.model import EDGES, ENTITIES, TEXTS
from kblink.tables.texts import ROW_ATTRIBUTES


def _strings(*names: str) -> dict[str, pl.DataType]:
    return dict.fromkeys(names, pl.String())


BUILT = {
    "entities": ENTITIES,
    "names": TEXTS,
    "descriptions": TEXTS,
    "edges": EDGES,
    "attributes": ATTRIBUTES,
    "text_features": pl.Schema(_strings("entity_id", "feature") | {"tfidf": pl.Float64()}),
    "entity_vectors": pl.Schema(_strings("entity_id") | {"vector": pl.List(pl.Float32)}),
}
"""The assets whose output holds a Parquet file of their name."""

_SPAN = {"start": pl.Int64(), "end": pl.Int64()}
RELEASES = pl.Schema(_strings("release_id", "build_id", "created_at") | {"live": pl.Boolean()})
DECISIONS = pl.Schema(
    _strings("text", "context")
    | _SPAN
    | _strings("entity_id", "author", "decided_at")
    | {"all_of": pl.Boolean(), "attributes": ROW_ATTRIBUTES, "comment": pl.String()}
)
ENTITY_CHANGES = pl.Schema(
    _strings("entity_id", "change", "old_name", "new_name") | {"replaced_by": pl.List(pl.String)}
)
IMPACT = pl.Schema(
    _strings("text", "old_id", "new_id", "reason", "old_name", "new_name", "task", "context")
    | _SPAN
    | {"attributes": ROW_ATTRIBUTES}
)
RELEASE_TABLES = {"entity_changes": ENTITY_CHANGES, "impact": IMPACT}
"""The Parquet files in a release's own folder."""
