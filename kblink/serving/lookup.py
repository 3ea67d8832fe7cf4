"""Searching a release's KB by name or id, and describing the candidates of a text."""

from collections.abc import Sequence
from functools import cached_property

from rapidfuzz import fuzz, process, utils

from kblink.engine.engine import Engine
from kblink.errors import KblinkError
from kblink.index.prefixes import PrefixIndex
from kblink.kb.details import Details, EntitySummary
from kblink.results import Query

MAX_RESULTS, MAX_SEARCH = 200, 1000
_SHORTEST_MAPPED = 4
_LEAST_SCORE = 0.05


class Found(EntitySummary):
    matched: str
    """What of the entity fits the text, in words. Empty where that is its name or id."""


class Lookup:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.details = Details(engine.entities, engine.outputs["entities"])

    @cached_property
    def prefixes(self) -> PrefixIndex:
        return PrefixIndex(self.details.names)

    def search(self, typed: str, limit: int = 20, under: str | None = None) -> list[Found]:
        """The entity of this id, those with names that start so, then those that `map` ranks."""
        if not 1 <= limit <= MAX_RESULTS:
            raise KblinkError(f"The limit is {limit}, but must be from 1 to {MAX_RESULTS}.")
        if len(typed := typed.strip()) > MAX_SEARCH:
            raise KblinkError(f"A search is limited to {MAX_SEARCH:,} characters.")
        engine, entities = self._engine, self._engine.entities
        allowed = None if under is None else entities.branch(under)
        by_id = entities.meant_by(typed) if typed and " " not in typed else []
        found = {i: "" for i in by_id if allowed is None or allowed[entities.number[i]]}
        for entity, name in self.prefixes.find(typed, limit, allowed).items():
            matched = f'has the synonym "{name}"' * (name != entities.names[entity])
            found.setdefault(entities.ids[entity], matched)
        is_mappable = len(typed) >= _SHORTEST_MAPPED and "map" in engine.tasks and not by_id
        if len(found) < limit and is_mappable:
            ranking = engine.map([Query(typed)], top=min(limit, 10), under=under)[0].match_ranking
            ids = [e["id"] for e in ranking if e["score"] >= _LEAST_SCORE and e["id"] not in found]
            found |= dict(zip(ids, engine.explain(Query(typed), ids), strict=True))
        return [
            Found(**self.details.summary(entity_id), matched=matched)
            for entity_id, matched in list(found.items())[:limit]
        ]

    def candidates(self, query: Query, ids: Sequence[str]) -> list[Found]:
        """These entities, each with the name or definition by which it fits a phrase or a span."""
        summaries = list(map(self.details.summary, ids))
        if query.start is None and "map" in self._engine.tasks:
            reasons = self._engine.explain(query, ids)
        else:
            reasons = [_closest_name(query.text[query.start : query.end], s) for s in summaries]
        return [Found(**each, matched=why) for each, why in zip(summaries, reasons, strict=True)]


def _closest_name(mention: str, entity: EntitySummary) -> str:
    names = [entity["name"], *entity["synonyms"]]
    best = process.extractOne(mention, names, scorer=fuzz.ratio, processor=utils.default_process)
    return f'closest to the {"synonym" if best[2] else "name"} "{best[0]}"' if best else ""
