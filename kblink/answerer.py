"""Answering rows from a KB's live release, whose models are loaded when first needed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from kblink.errors import KblinkError
from kblink.kb.entities import Entities
from kblink.results import Link, Match, Query
from kblink.workspace.config import Workspace
from kblink.workspace.releases import live_release
from kblink.workspace.store import Output

if TYPE_CHECKING:
    from kblink.linking.linker import Linker
    from kblink.mapping.mapper import Mapper
    from kblink.mapping.pairs import Phrase

DEFAULT_TOP, MAX_TOP = 5, 1000


class Answerer:
    """A row is a query, or the reason why it was refused."""

    def __init__(self, workspace: Workspace, kb: str) -> None:
        self.workspace, self.store = workspace, workspace.store(kb)
        live = live_release(self.store)
        if live is None:
            raise KblinkError(f"{kb} has no release yet. Build one with `kblink build {kb}`.")
        self.release, self._outputs = live.release_id, live.folders(self.store)

    def map(
        self,
        rows: Sequence[Query | str],
        *,
        top: int = DEFAULT_TOP,
        under: str | None = None,
        model: str = "hybrid",
    ) -> list[Match]:
        with self._naming_damage():
            found = iter(self._mapper.map(_usable(rows, top), top=top, under=under, model=model))
        return [self._refusal(row) if isinstance(row, str) else next(found) for row in rows]

    def link(self, rows: Sequence[Query | str], *, top: int = DEFAULT_TOP) -> list[list[Link]]:
        with self._naming_damage():
            found = iter(self._linker.link(_usable(rows, top), top))
        return [
            [Link(**vars(self._refusal(row)), start=None, end=None, mention=None)]
            if isinstance(row, str)
            else next(found)
            for row in rows
        ]

    @cached_property
    def entities(self) -> Entities:
        return Entities.load(self._outputs["entities"])

    @cached_property
    def _mapper(self) -> "Mapper":
        from kblink.mapping.mapper import Mapper

        self._require("mapper", "map")
        tie_breaker = self._break_tie if "k_ned" in self._outputs else None
        return Mapper(self._outputs, self.entities, self.release, tie_breaker=tie_breaker)

    @cached_property
    def _linker(self) -> "Linker":
        from kblink.linking.linker import Linker

        self._require("k_ned", "link")
        return Linker(self._outputs, self.entities, self.release)

    def _break_tie(self, phrase: "Phrase", tied: list[int]) -> dict[int, float]:
        """Ask K-NED, taking the phrase as a mention in its context."""
        text = (
            phrase.context
            if phrase.written in phrase.context
            else f"{phrase.written}: {phrase.context}"
        )
        start, ids = text.index(phrase.written), tuple(self.entities.ids[entity] for entity in tied)
        (ranking,) = self._linker.rank([Query(text, None, start, start + len(phrase.written), ids)])
        return {self.entities.number[entity_id]: share for entity_id, share in ranking}

    def _require(self, asset: str, task: str) -> None:
        if asset not in self._outputs:
            kb = self.store.kb
            raise KblinkError(
                f"{kb} was not built for {task}. Run `kblink add {kb} --task map --task link`, "
                f"then `kblink build {kb}`."
            )

    def _refusal(self, reason: str) -> Match:
        return Match(None, None, 0.0, "error", reason, [], self.release)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        """Hashing a release is too slow to do first, so it is done when a model fails."""
        try:
            yield
        except KblinkError:
            raise
        except Exception as error:
            for asset, folder in self._outputs.items():
                if not Output.load(folder).intact():
                    raise KblinkError(
                        f"The stored {asset} of {self.store.kb} is damaged ({folder}). "
                        f"`kblink build {self.store.kb}` makes it again."
                    ) from error
            raise


def _usable(rows: Sequence[Query | str], top: int) -> list[Query]:
    if not 1 <= top <= MAX_TOP:
        raise KblinkError(f"top is {top}, but must be from 1 to {MAX_TOP:,}.")
    return [row for row in rows if isinstance(row, Query)]
