"""The names and labels as sets of word roots, to find them in any order and in derived forms."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import polars as pl

from kblink.index.substitutes import synonym_differences
from kblink.index.texts import KINDS, TextIndex
from kblink.system.memory import CACHE_SIZE
from kblink.text.folding import singular
from kblink.text.language import ENGLISH
from kblink.text.normal_forms import root, without_qualifier
from kblink.text.sentences import Gap, Word, content_words
from kblink.text.tokens import Shape, tokenise
from kblink.workspace.files import read_parquet

_NAMES_FILE, _ROOTS_FILE = "name_roots.parquet", "roots.parquet"
_MOST_WORDS = 8
_SHORTEST_ALONE = 5
"""A shorter word shares its root with too many others to be a name by itself."""
_NAMES: dict[str, Any] = {
    "key": pl.String,
    "row": pl.Int32,
    "words": pl.List(pl.String),
    "omitted": pl.Float64,
}
_ROOTS: dict[str, Any] = {
    "root": pl.String,
    "entities": pl.Int32,
    "heads": pl.Int32,
    "modifies": pl.Int32,
    "substitutes": pl.List(pl.Struct({"root": pl.String, "strength": pl.Float64})),
}


class Name(NamedTuple):
    """A name or label, by its content words."""

    roots: frozenset[str]
    words: tuple[str, ...]
    row: int
    entity: int
    kind: str
    omitted: float
    """Where a word was left out, the share of its entities that have a synonym without it."""


class Usage(NamedTuple):
    """How the KB's names use a root."""

    entities: int = 0
    heads: int = 0
    """In how many longer names it ends a noun phrase."""
    modifies: int = 0
    """In how many it stands before another content word."""
    substitutes: tuple[tuple[str, float], ...] = ()
    """The roots that it may stand for, each with a strength up to 1."""


def write_roots(index: TextIndex) -> None:
    """Store each name under its rarest root, and the usage of each root."""
    rows = index.groups["phrases"]
    table = index.rows[rows].select("entity", "text", "trained").iter_rows()
    names, synonyms = [], defaultdict(list)
    heads: Counter[str] = Counter()
    modifies: Counter[str] = Counter()
    for row, (entity, text, trained) in zip(rows.tolist(), table, strict=True):
        words = content_words(bare := without_qualifier(text))
        if _is_loose(bare, words):
            names.append((row, {root(word.normal): singular(word.normal) for word in words}))
        if trained and words:
            synonyms[entity].append(frozenset(root(word.normal) for word in words))
        for word, following in zip(words, [*words[1:], None], strict=False):
            if following and following.gap == Gap.NONE:
                modifies[root(word.normal)] += 1
            elif word.gap == Gap.NONE:
                heads[root(word.normal)] += 1
    entities = Counter(each for sets in synonyms.values() for each in frozenset().union(*sets))
    swaps, omissible = synonym_differences(synonyms.values(), entities)
    substitutes = {a: [{"root": b, "strength": n} for b, n in swaps[a].items()] for a in swaps}

    whole = {frozenset(words) for _, words in names}

    def entries() -> Iterable[tuple[str, int, list[str], float]]:
        for row, words in names:
            shorter = sorted(omissible.keys() & words) if len(words) > 2 else []
            for left_out in ["", *shorter]:
                kept = {each: word for each, word in words.items() if each != left_out}
                if not left_out or frozenset(kept) not in whole:
                    key = min(kept, key=lambda each: (entities[each], each))
                    yield key, row, list(kept.values()), omissible.get(left_out, 0.0)

    folder = index.outputs["index"]
    stored = pl.DataFrame(list(entries()), _NAMES, orient="row").sort("key", maintain_order=True)
    stored.write_parquet(folder / _NAMES_FILE)
    usage = [
        (each, entities[each], heads[each], modifies[each], substitutes.get(each, []))
        for each in sorted({*entities, *stored["key"]})
    ]
    pl.DataFrame(usage, _ROOTS, orient="row").write_parquet(folder / _ROOTS_FILE)


def _is_loose(name: str, words: list[Word]) -> bool:
    """Whether a name is still itself as a set of roots. "Vitamin A" and "ALL" are not."""
    if not 0 < len(words) <= _MOST_WORDS:
        return False
    if len(words) == 1:
        is_whole = words[0].end - words[0].start == len(name) >= _SHORTEST_ALONE
        return is_whole and words[0].shape != Shape.CAPITALS
    lemmas, shapes, *_ = tokenise(name)
    letters = (
        len(a) == 1 and b != Shape.LOWER
        for a, b in zip(lemmas, shapes, strict=True)
        if a in ENGLISH.function_words
    )
    return lemmas[-1] not in ENGLISH.function_words - ENGLISH.particles and not any(letters)


class RootIndex:
    """Finds the visible names whose rarest root is a given one."""

    def __init__(self, index: TextIndex) -> None:
        self._index, self._names = index, read_parquet(index.outputs["index"] / _NAMES_FILE)
        runs = self._names.with_row_index().group_by("key").agg(pl.col("index").min(), pl.len())
        self._runs = {key: (first, length) for key, first, length in runs.iter_rows()}
        self._roots = read_parquet(index.outputs["index"] / _ROOTS_FILE)
        self._number = {each: at for at, each in enumerate(self._roots["root"])}
        self.names = lru_cache(maxsize=CACHE_SIZE)(self._names_under)
        self.usage = lru_cache(maxsize=CACHE_SIZE)(self._usage)

    def _names_under(self, key: str) -> list[Name]:
        if key not in self._runs:
            return []
        index = self._index
        return [
            Name(
                frozenset(map(root, words)),
                tuple(words),
                row,
                int(index.entity[row]),
                KINDS[index.kind[row]],
                omitted,
            )
            for _, row, words, omitted in self._names.slice(*self._runs[key]).iter_rows()
            if index.count[row]
        ]

    def _usage(self, key: str) -> Usage:
        if key not in self._number:
            return Usage()
        _, entities, heads, modifies, others = self._roots.row(self._number[key])
        return Usage(entities, heads, modifies, tuple((o["root"], o["strength"]) for o in others))
