"""A KB's active entities, their hierarchy, and the lookup of ids."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import numpy as np
import polars as pl

from kblink.errors import KblinkError
from kblink.kb.attributes import ATTRIBUTES, AttributeKind, attribute_named, load_attributes
from kblink.kb.model import IS_A, read_stored
from kblink.tables.iris import compact

_PREFIXED = re.compile(r"[A-Za-z][\w.-]*:(?:\S*[/#])?([^\s/#]+)")
_MESH_PREFIX = re.compile(r"^(?i:MESH|MSH):(?=[CD]\d)")

NIL = -1
"""Stands for "none of these" wherever an entity's number is expected."""


class Entities:
    """The active entities of a KB. Models refer to one by its number: its row in `table`."""

    def __init__(
        self, entities: pl.DataFrame, edges: pl.DataFrame, attributes: pl.DataFrame | None = None
    ) -> None:
        self.attributes = ATTRIBUTES.to_frame() if attributes is None else attributes
        self.table = entities.filter("active")
        self.ids: list[str] = self.table["entity_id"].to_list()
        self.names: list[str] = self.table["name"].to_list()
        self._all = entities
        self._edges = edges

    @classmethod
    def load(cls, folder: Path) -> Self:
        tables = read_stored(folder, "entities"), read_stored(folder, "edges")
        return cls(*tables, load_attributes(folder))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def number(self) -> dict[str, int]:
        return {entity_id: number for number, entity_id in enumerate(self.ids)}

    @cached_property
    def attribute_kinds(self) -> dict[str, AttributeKind]:
        """The kind of each attribute, in order of their names."""
        return dict(self.attributes["attribute", "kind"].unique(maintain_order=True).iter_rows())

    def attribute_columns(self, pairs: Mapping[str, str] | None = None) -> dict[str, str | None]:
        """The input's column for each attribute, as `pairs` names it, else None."""
        names = list(self.attribute_kinds)
        paired = {attribute_named(name, names): column for name, column in (pairs or {}).items()}
        return {name: paired.get(name) for name in names}

    def numbered(self, table: pl.DataFrame, column: str = "entity_id") -> pl.DataFrame:
        """Keep the rows about active entities, adding their number: `x_id` gives the column `x`."""
        numbers = self.table.select(
            pl.col("entity_id").alias(column),
            pl.int_range(pl.len(), dtype=pl.Int32).alias(column.removesuffix("_id")),
        )
        return table.join(numbers, on=column, maintain_order="left")

    @cached_property
    def edges(self) -> pl.DataFrame:
        """The edges between active entities, with their ends numbered in `subject` and `object`."""
        return self.numbered(self.numbered(self._edges, "subject_id"), "object_id")

    @cached_property
    def parents(self) -> list[list[int]]:
        return self._neighbours("subject", "object")

    @cached_property
    def children(self) -> list[list[int]]:
        return self._neighbours("object", "subject")

    def branch(self, entity_id: str) -> np.ndarray:
        """A mask of the entity and all its descendants."""
        roots = self.meant_by(entity_id)
        if not roots:
            raise KblinkError(f"{entity_id!r} is not the id of an active entity of this KB.")
        mask = np.zeros(len(self), dtype=bool)
        mask[list(reachable([self.number[root] for root in roots], self.children))] = True
        return mask

    def meant_by(self, written: str) -> list[str]:
        """The active ids that an id stands for, in any spelling that `find` reads."""
        known = self.find(written)
        return self.current(known) if known else []

    def find(self, written: str) -> str | None:
        """The KB's own spelling of an active, retired or alternative id, or None.

        It may be written as an IRI or a CURIE, as `HP_0100785`, or without its prefix.
        """
        if written in self.number:
            return written
        is_iri = "://" in written
        local = unquote(re.split("[/#]", written)[-1]) if is_iri else _MESH_PREFIX.sub("", written)
        spellings = (written, compact(written), local, local.replace("_", ":", 1))
        for spelling in spellings:
            if spelling in self.retired or self.current(spelling):
                return spelling
        # Numbers repeat between vocabularies, so one under a foreign namespace proves nothing.
        if is_iri and local.isdigit():
            return None
        ids = next(filter(None, map(self._by_short_id.get, spellings)), [])
        return ids[0] if len({frozenset(self.current(known)) for known in ids}) == 1 else None

    @cached_property
    def _by_short_id(self) -> dict[str, list[str]]:
        """The KB's ids by their part after the prefix, and its IRIs by their CURIE."""
        alt_ids = self.table["alt_ids"].explode(empty_as_null=False).drop_nulls()
        ids = defaultdict(list)
        for entity_id in (*self.ids, *sorted(self.retired), *alt_ids):
            if prefixed := _PREFIXED.fullmatch(entity_id):
                ids[prefixed[1]].append(entity_id)
            if "://" in entity_id:
                ids[compact(entity_id)].append(entity_id)
        return ids

    def current(self, entity_id: str) -> list[str]:
        """The active ids that an id stands for: itself, its main id, or its replacements."""
        found, seen, queue = [], {entity_id}, [entity_id]
        for known in queue:
            if known in self.number:
                found.append(known)
                continue
            successors = [other for other in self._successors.get(known, []) if other not in seen]
            seen.update(successors)
            queue.extend(successors)
        return found

    @cached_property
    def retired(self) -> frozenset[str]:
        return frozenset(self._all.filter(~pl.col("active"))["entity_id"])

    @cached_property
    def _successors(self) -> dict[str, list[str]]:
        successors = defaultdict(list)
        rows = self._all.select("entity_id", "alt_ids", "replaced_by")
        for entity_id, alt_ids, replaced_by in rows.iter_rows():
            successors[entity_id].extend(replaced_by)
            for alt_id in alt_ids:
                successors[alt_id].append(entity_id)
        return {known: list(dict.fromkeys(ids)) for known, ids in successors.items() if ids}

    def _neighbours(self, start: str, end: str) -> list[list[int]]:
        neighbours: list[list[int]] = [[] for _ in self.ids]
        for one, other in self.edges.filter(predicate=IS_A).select(start, end).iter_rows():
            neighbours[one].append(other)
        return neighbours


def reachable(starts: Iterable[int], neighbours: list[list[int]]) -> set[int]:
    """The nodes that a graph's edges lead to from `starts`, with those. It may have cycles."""
    seen = set(starts)
    stack = list(seen)
    while stack:
        for neighbour in neighbours[stack.pop()]:
            if neighbour not in seen:
                seen.add(neighbour)
                stack.append(neighbour)
    return seen
