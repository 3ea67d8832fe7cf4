"""What a KB says of one entity: its names, descriptions, attributes and relatives."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import polars as pl

from kblink.errors import KblinkError
from kblink.kb.entities import Entities
from kblink.kb.model import IS_A, read_stored


class Relative(TypedDict):
    id: str
    name: str
    children: int


class EntitySummary(TypedDict):
    """What tells a candidate from the others."""

    id: str
    name: str
    definition: str
    synonyms: list[str]
    parents: list[Relative]
    attributes: list[tuple[str, str]]


class Entity(EntitySummary):
    children: list[Relative]
    types: list[str]
    relations: list[tuple[str, Relative]]


class UnknownEntity(KblinkError):
    """An id names no active entity."""


class _ByEntity:
    """A table's rows, found by the number of their entity."""

    def __init__(self, table: pl.DataFrame, number: str, *columns: str) -> None:
        ordered = table.sort(number, maintain_order=True)
        self._numbers, self._table = ordered[number].to_numpy(), ordered.select(columns).rechunk()

    def __getitem__(self, entity: int) -> list[tuple[Any, ...]]:
        bounds = np.array([entity, entity + 1], self._numbers.dtype)
        first, last = self._numbers.searchsorted(bounds).tolist()
        return self._table.slice(first, last - first).rows()


class Details:
    """Looks up the entities of one `entities` output. Each table loads when it is first needed."""

    def __init__(self, entities: Entities, folder: Path) -> None:
        self.entities, self._folder = entities, folder

    @cached_property
    def names(self) -> pl.DataFrame:
        """Every name of every active entity, with its number in `entity`."""
        return self._numbered("names")

    def entity(self, written: str) -> Entity:
        """All about the entity that an id stands for, in any spelling."""
        meant = self.entities.meant_by(written)
        if len(meant) != 1:
            is_retired = self.entities.find(written) is not None
            state = "is retired" if is_retired else "is not the id of an entity of this KB"
            successors = f", and replaced by {', '.join(meant)}" * bool(meant)
            raise UnknownEntity(f"{written[:200]!r} {state}{successors}.")
        number = self.entities.number[meant[0]]
        return Entity(
            **self.summary(meant[0]),
            children=self.relatives(self.entities.children[number]),
            types=self.entities.table["types"][number].to_list(),
            relations=[(kind, self.relatives([to])[0]) for kind, to in self._relations[number]],
        )

    def summary(self, entity_id: str) -> EntitySummary:
        number = self.entities.number[entity_id]
        name = self.entities.names[number]
        return EntitySummary(
            id=entity_id,
            name=name,
            definition=self.definition(entity_id),
            synonyms=list(dict.fromkeys(text for (text,) in self._names[number] if text != name)),
            parents=self.relatives(self.entities.parents[number]),
            attributes=self._attributes[number],
        )

    def definition(self, entity_id: str) -> str:
        """An entity's first definition, else its first comment or example, else nothing."""
        described = self._descriptions[self.entities.number[entity_id]]
        return min(described, key=lambda row: row[0] != "definition", default=("", ""))[1]

    def relatives(self, numbers: Iterable[int]) -> list[Relative]:
        """These entities, in the order of their names."""
        entities = self.entities
        return [
            Relative(id=entities.ids[n], name=entities.names[n], children=len(entities.children[n]))
            for n in sorted(set(numbers), key=lambda n: (entities.names[n].casefold(), n))
        ]

    @cached_property
    def roots(self) -> list[Relative]:
        """The entities that have children and no parent, the largest family first."""
        families = enumerate(zip(self.entities.parents, self.entities.children, strict=True))
        tops = self.relatives(n for n, (above, below) in families if below and not above)
        return sorted(tops, key=lambda root: -root["children"])

    @cached_property
    def types(self) -> list[str]:
        return sorted(
            self.entities.table["types"].explode(empty_as_null=False).drop_nulls().unique()
        )

    @cached_property
    def predicates(self) -> list[str]:
        """The kinds of edge besides `is_a`."""
        return sorted(set(self.entities.edges["predicate"].unique()) - {IS_A})

    @cached_property
    def _names(self) -> _ByEntity:
        return _ByEntity(self.names, "entity", "text")

    @cached_property
    def _descriptions(self) -> _ByEntity:
        return _ByEntity(self._numbered("descriptions"), "entity", "kind", "text")

    @cached_property
    def _attributes(self) -> _ByEntity:
        values = self.entities.numbered(self.entities.attributes)
        return _ByEntity(values, "entity", "attribute", "value")

    @cached_property
    def _relations(self) -> _ByEntity:
        others = self.entities.edges.filter(pl.col("predicate") != IS_A)
        return _ByEntity(others, "subject", "predicate", "object")

    def _numbered(self, table: str) -> pl.DataFrame:
        return self.entities.numbered(read_stored(self._folder, table)).drop("entity_id")
