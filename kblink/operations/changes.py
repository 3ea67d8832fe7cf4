"""What became of a KB's entities between two releases."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import polars as pl

from kblink.kb.attributes import load_attributes
from kblink.kb.entities import Entities
from kblink.kb.model import KnowledgeBase
from kblink.workspace.schemas import ENTITY_CHANGES

REPLACED = "retired and replaced"
RETIRED = "retired with no replacement"
LEFT = "left the branch"


class RemovedEntities:
    """Looks up why a release lacks an entity, and what replaces it.

    A KB that is cut to a branch keeps nothing of what lies outside, so `whole` reads the uncut
    source, and is called only if an entity has vanished.
    """

    def __init__(self, entities: Entities, whole: Callable[[], Entities]) -> None:
        self.entities, self._read_whole = entities, whole

    def of(self, entity_id: str) -> tuple[str, list[str]] | None:
        """The reason and the replacements, or None for an entity that is still there."""
        if entity_id in self.entities.number:
            return None
        current = self.entities.current(entity_id) or self._whole.current(entity_id)
        if current == [entity_id]:
            return LEFT, []
        return REPLACED if current else RETIRED, current

    @cached_property
    def _whole(self) -> Entities:
        return self._read_whole()


def entity_changes(old: Entities, removed: RemovedEntities) -> pl.DataFrame:
    before = dict(zip(old.ids, old.names, strict=True))
    after = dict(zip(removed.entities.ids, removed.entities.names, strict=True))
    rows: list[tuple[str, str, str | None, str | None, list[str]]] = [
        (entity_id, "renamed" if entity_id in before else "added", before.get(entity_id), name, [])
        for entity_id, name in after.items()
        if before.get(entity_id) != name
    ]
    for entity_id, name in before.items():
        if removal := removed.of(entity_id):
            rows.append(
                (entity_id, LEFT if removal[0] == LEFT else "retired", name, None, removal[1])
            )
    return pl.DataFrame(rows, schema=ENTITY_CHANGES, orient="row").sort("change", "entity_id")


def edited_entities(old: Path, new: Path) -> dict[str, int]:
    """How many entities of both these outputs differ in their synonyms, descriptions and so on."""

    def parts(folder: Path) -> dict[str, pl.DataFrame]:
        kb = KnowledgeBase.load(folder)
        return {
            "ids": kb.entities.filter("active").select("entity_id"),
            "synonyms": kb.names.filter(pl.col("kind") != "preferred").select(
                "entity_id", "text", "kind"
            ),
            "descriptions": kb.descriptions.select("entity_id", "text"),
            "parents or relations": kb.edges.rename({"subject_id": "entity_id"}),
            "attributes": load_attributes(folder).drop("kind"),
        }

    before, after = parts(old), parts(new)
    kept = before.pop("ids").join(after["ids"], "entity_id")
    both = {what: pl.concat([rows.unique(), after[what].unique()]) for what, rows in before.items()}
    return {
        what: len(kept.join(rows.filter(rows.is_unique()), "entity_id", "semi"))
        for what, rows in both.items()
    }
