"""Data extension: the properties of entities, for OpenRefine to add as columns."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from kblink.errors import KblinkError
from kblink.kb.details import Details, Entity, UnknownEntity

ID, CONTEXT = "kblink:id", "context"
_OF_EVERY_KB = {
    ID: "Id",
    "kblink:name": "Name",
    "kblink:definition": "Definition",
    "kblink:synonyms": "Synonyms",
    "kblink:parents": "Parents",
    "kblink:children": "Children",
    "kblink:types": "Types",
}


def properties_of(details: Details) -> dict[str, str]:
    """The name of each property, by its id: also the KB's attributes and kinds of edge."""
    own = [*details.entities.attribute_kinds, *details.predicates]
    return _OF_EVERY_KB | {name: name for name in own}


def extended(details: Details, ids: Sequence[str], wanted: Sequence[str]) -> dict[str, Any]:
    """An id that the KB lacks gets no values."""
    known = properties_of(details) | {CONTEXT: "Context"}  # It is suggested, and has no value.
    if unknown := [each for each in wanted if each not in known]:
        raise KblinkError(f"There is no property {unknown[0][:200]!r}. Try: {', '.join(known)}.")
    rows: dict[str, Any] = {entity_id: {each: [] for each in wanted} for entity_id in ids}
    for entity_id in rows:
        with suppress(UnknownEntity):
            entity = details.entity(entity_id)
            rows[entity_id] = {each: _values(entity, each) for each in wanted}
    return {"meta": [{"id": each, "name": known[each]} for each in wanted], "rows": rows}


def _values(entity: Entity, wanted: str) -> list[dict[str, str]]:
    found: Any = [v for name, v in [*entity["attributes"], *entity["relations"]] if name == wanted]
    if wanted in _OF_EVERY_KB:
        found = entity.get(wanted.removeprefix("kblink:"))
    return [
        {"str": value} if isinstance(value, str) else {"id": value["id"], "name": value["name"]}
        for value in (found if isinstance(found, list) else [found])
        if value
    ]
