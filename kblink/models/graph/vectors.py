"""The entity space: a vector for each entity, and one, its anchor, for each textual node."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from kblink.index.vectors import unit
from kblink.workspace.files import read_parquet


@dataclass(frozen=True)
class Space:
    entity_ids: list[str]
    entity_vectors: np.ndarray
    features: list[str]
    anchor_vectors: np.ndarray

    @classmethod
    def of(cls, nodes: pl.DataFrame, vectors: np.ndarray) -> Self:
        labels, is_entity = nodes["label"], nodes["is_entity"].to_numpy()
        ids, features = labels.filter(is_entity).to_list(), labels.filter(~is_entity).to_list()
        return cls(ids, vectors[is_entity], features, vectors[~is_entity])

    @classmethod
    def load(cls, folder: Path) -> Self:
        entities = read_parquet(folder / "entity_vectors.parquet")
        anchors = read_parquet(folder / "anchor_vectors.parquet")
        return cls(
            entities["entity_id"].to_list(),
            entities["vector"].to_numpy(),
            anchors["feature"].to_list(),
            anchors["vector"].to_numpy(),
        )

    @staticmethod
    def some_entities(folder: Path, ids: list[str]) -> pl.DataFrame:
        """The `entity_id` and `vector` of these entities, read without holding the others."""
        table = pl.scan_parquet(folder / "entity_vectors.parquet", glob=False)
        return table.filter(pl.col("entity_id").is_in(ids)).collect(engine="streaming")

    def save(self, folder: Path) -> None:
        for name, key, labels, vectors in [
            ("entity_vectors", "entity_id", self.entity_ids, self.entity_vectors),
            ("anchor_vectors", "feature", self.features, self.anchor_vectors),
        ]:
            schema = {key: pl.String(), "vector": pl.Array(pl.Float32, vectors.shape[1])}
            table = pl.DataFrame({key: labels, "vector": vectors}, schema=schema)
            table.write_parquet(folder / f"{name}.parquet")

    def neighbours_preview(self) -> list[dict[str, str]]:
        """A few entities, with the anchors nearest to each."""
        stride = max(1, len(self.entity_ids) // 5)
        cosines = unit(self.entity_vectors[::stride]) @ unit(self.anchor_vectors).T
        nearest = [", ".join(self.features[i] for i in np.argsort(-row)[:5]) for row in cosines]
        table = {"entity_id": self.entity_ids[::stride], "nearest anchors": nearest}
        return pl.DataFrame(table).to_dicts()
