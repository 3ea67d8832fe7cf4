"""The rows of the index, one for each text of each entity, and the part that a search may see."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import numpy as np
import polars as pl
from scipy import sparse

from kblink.index.matrices import map_matrix, store_matrix
from kblink.kb.entities import Entities
from kblink.kb.model import IS_A
from kblink.kb.texts import DESCRIPTIONS, IN_GRAPH, LABEL, NAMES, SYNONYMS
from kblink.text.analysis import Analyser, analyser_for, are_companies
from kblink.text.tokens import NormalWords, normal_words
from kblink.workspace.files import read_parquet
from kblink.workspace.vocabulary import Vocabulary

Group = Literal["names", "preferred", "labels", "definitions", "descriptions", "phrases", "all"]

MatrixBuilders = Mapping[str, Callable[["TextIndex"], sparse.csr_array]]
"""Matrices that depend on which rows are visible, by name."""

ROWS_FILE = "texts.parquet"
KINDS = (*NAMES, LABEL, *DESCRIPTIONS)

_T = TypeVar("_T")
_KINDS: dict[Group, tuple[str, ...]] = {
    "names": NAMES,
    "preferred": ("preferred",),
    "labels": (LABEL,),
    "definitions": ("definition",),
    "descriptions": DESCRIPTIONS,
    "phrases": (*NAMES, LABEL),
    "all": KINDS,
}
_CALLED = {
    "preferred": "name",
    "own": "name of your own",
    "retired": "name of a retired entity that it replaces",
    LABEL: "labelled phrase",
} | {scope: f"{scope} synonym" for scope in SYNONYMS}
_QUOTED_CHARACTERS = 60


def index_rows(texts: pl.DataFrame) -> pl.DataFrame:
    """Each distinct text of each entity, with how often it occurs, and how often in training.

    The encoder's vectors are stored in this order, so it must not change.
    """
    return (
        texts.group_by("entity", "kind", "text")
        .agg(count=pl.len(), trained=IN_GRAPH.sum())
        .sort("entity", "kind", "text")
    )


@dataclass(frozen=True, eq=False)
class TextIndex:
    """A release's texts, less those that are held out or outside a branch.

    A release stores every text. Training the ranker and measuring accuracy only hide some, so a
    held-out synonym is still known to the release.
    """

    outputs: Mapping[str, Path]
    entities: Entities
    rows: pl.DataFrame
    hide_held_out: bool = False
    branch: np.ndarray | None = None

    @classmethod
    def load(cls, outputs: Mapping[str, Path], entities: Entities, hide: bool = False) -> Self:
        return cls(outputs, entities, read_parquet(outputs["index"] / ROWS_FILE), hide)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.outputs["entities"])

    @cached_property
    def analyser(self) -> Analyser:
        return analyser_for(self.vocabulary.languages.tags, are_companies(self.entities.names))

    @cached_property
    def entity(self) -> np.ndarray:
        """The entity of each row."""
        return self.rows["entity"].to_numpy()

    @cached_property
    def allowed(self) -> np.ndarray:
        """The entities that may be answers."""
        return np.arange(len(self.entities)) if self.branch is None else np.flatnonzero(self.branch)

    @cached_property
    def count(self) -> np.ndarray:
        """How often each row is seen: zero for a hidden one."""
        count = self.rows["trained" if self.hide_held_out else "count"].to_numpy()
        return count if self.branch is None else count * self.branch[self.entity]

    @cached_property
    def kind(self) -> np.ndarray:
        """The position in `KINDS` of each row's kind."""
        return self.rows["kind"].cast(pl.Enum(KINDS)).to_physical().to_numpy()

    @cached_property
    def text(self) -> pl.Series:
        return self.rows["text"]

    @cached_property
    def words(self) -> list[NormalWords]:
        return list(map(normal_words, self.text))

    @cached_property
    def short_words(self) -> list[NormalWords]:
        """The normal words of each name and label, and none for a description."""
        is_short = self.within["phrases"].tolist()
        return [words if short else () for words, short in zip(self.words, is_short, strict=True)]

    @cached_property
    def within(self) -> dict[Group, np.ndarray]:
        """For each group, whether each row is visible and in it."""
        visible = self.count > 0
        return {group: self.has_kind(group) & visible for group in _KINDS}

    def has_kind(self, group: Group) -> np.ndarray:
        """Whether each row, visible or not, is of a kind in the group."""
        return np.isin(KINDS, _KINDS[group])[self.kind]

    @cached_property
    def groups(self) -> dict[Group, np.ndarray]:
        """The visible rows of each group, in the order of their entities."""
        return {group: np.flatnonzero(mask) for group, mask in self.within.items()}

    @cached_property
    def offsets(self) -> dict[Group, np.ndarray]:
        """Where each entity starts in each group."""
        bounds = np.arange(len(self.entities) + 1)
        return {g: np.searchsorted(self.entity[rows], bounds) for g, rows in self.groups.items()}

    @cached_property
    def is_a(self) -> sparse.csr_array:
        """Entities by their parents."""
        child, parent = self.entities.edges.filter(predicate=IS_A)["subject", "object"].to_numpy().T
        ones, shape = np.ones(len(child), dtype=np.float32), (len(self.entities),) * 2
        return sparse.csr_array((ones, (child, parent)), shape=shape)

    @property
    def hides(self) -> bool:
        return self.hide_held_out or self.branch is not None

    def stored(self, name: str) -> sparse.csr_array:
        """A matrix that is the same whichever rows are visible."""
        matrix = map_matrix(self.outputs["index"], name)
        if self.hides:  # SciPy will make other matrices from it, and checks no index as it does.
            matrix.check_format()
        return matrix

    def matrix(self, name: str, builders: MatrixBuilders) -> sparse.csr_array:
        """As `store` left it, unless some rows are hidden."""
        if name not in self._made:
            self._made[name] = builders[name](self) if self.hides else self.stored(name)
        return self._made[name]

    def store(self, builders: MatrixBuilders) -> None:
        for name, make in builders.items():
            store_matrix(self.outputs["index"], name, make(self))

    def shared(self, make: Callable[["TextIndex"], _T]) -> _T:
        """The result of `make` for this index, made once for all the channels that need it."""
        if make not in self._made:
            self._made[make] = make(self)
        return self._made[make]

    @cached_property
    def _made(self) -> dict[object, Any]:
        return {}

    def names_of(self, entity: int) -> list[str]:
        """An entity's visible names and synonyms."""
        first, last = self.offsets["names"][entity : entity + 2]
        return [self.text.item(row) for row in self.groups["names"][first:last].tolist()]

    def quote(self, row: int) -> str:
        """A row in words, such as: the exact synonym "Fits"."""
        kind, text = KINDS[self.kind[row]], self.text[int(row)]
        shown = text if len(text) <= _QUOTED_CHARACTERS else f"{text[:_QUOTED_CHARACTERS]}…"
        return f'the {_CALLED.get(kind, kind)} "{shown}"'

    def membership(self, group: Group) -> sparse.csr_array:
        """Entities by rows: a product with it sums over each entity's rows in the group."""
        rows = self.groups[group].astype(np.int32)
        ones = np.ones(len(rows), dtype=np.float32)
        shape = len(self.entities), len(self.rows)
        return sparse.csr_array((ones, (self.entity[rows], rows)), shape=shape)
