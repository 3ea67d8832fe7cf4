"""Ids as users and corpora write them, turned into the KB's."""

import re
from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import unquote

if TYPE_CHECKING:
    from kblink.kb.entities import Entities

_PREFIXED = re.compile(r"[A-Za-z][\w.-]*:(?:\S*[/#])?([^\s/#]+)")


class Spellings:
    """Finds the id that the KB knows, be it active, retired or alternative."""

    def __init__(self, entities: "Entities") -> None:
        self._entities = entities

    def find(self, written: str) -> str | None:
        if self._is_known(written):
            return written
        is_iri = "://" in written
        local = unquote(re.split("[/#]", written)[-1]) if is_iri else written
        for spelling in (local, local.replace("_", ":", 1)):  # OBO's HP_0100785 is HP:0100785.
            if self._is_known(spelling):
                return spelling
        # Numbers repeat between vocabularies, so one under a foreign namespace proves nothing.
        if is_iri and local.isdigit():
            return None
        owners = self._by_suffix.get(local, [])
        meanings = {frozenset(self._entities.current(owner)) for owner in owners}
        return owners[0] if len(meanings) == 1 else None

    def _is_known(self, entity_id: str) -> bool:
        return entity_id in self._entities.retired or bool(self._entities.current(entity_id))

    @cached_property
    def _by_suffix(self) -> dict[str, list[str]]:
        entities = self._entities
        alternatives = entities.table["alt_ids"].explode(empty_as_null=False).drop_nulls()
        owners = defaultdict(list)
        for entity_id in (*entities.ids, *sorted(entities.retired), *alternatives):
            if prefixed := _PREFIXED.fullmatch(entity_id):
                owners[prefixed[1]].append(entity_id)
        return owners
