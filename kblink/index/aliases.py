"""The exact index, which finds the names and labels that equal a text, for `map` and `link`."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save_file

from kblink.index.hashing import hashed
from kblink.index.texts import KINDS, TextIndex
from kblink.kb.texts import NAMES
from kblink.text.folding import accented_letters
from kblink.text.language import ENGLISH
from kblink.text.normal_forms import same_bag, same_letters, same_text, without_qualifier
from kblink.text.tokens import normal_words
from kblink.workspace.files import read_parquet

MENTION, NIL_LABEL, OBSOLETE = "mention", "nil", "obsolete"
"""The kinds of alias that are not rows of the text index: a labelled mention, a phrase that is
labelled as not in the KB, and the name of an entity that was retired with no replacement."""
OtherAlias = tuple[int, str, str, int, str, int]
"""The entity, kind, text and count of an alias of those kinds, a note for the evidence, and its
count without the held-out texts."""

_OTHERS = {"entity": pl.Int32, "kind": pl.String, "text": pl.String, "count": pl.Int32}
_RECENT = 8192
"""Several channels look up the same batch of phrases."""
_KEYS_FILE, _OTHERS_FILE = "aliases.safetensors", "other_aliases.parquet"


class Form(IntEnum):
    """How a text equals an alias."""

    TEXT = 0
    WORDS = 1
    BAG = 2
    UNQUALIFIED = 3
    """As `WORDS`, for the name without its closing bracket."""
    PARTIAL = 4
    """As `WORDS`, for the first or last word of a proper name."""


_PREFIXES = "012"
_KEYED: dict[Form, Callable[[Any], str]] = {
    Form.TEXT: same_text,
    Form.WORDS: same_letters,
    Form.BAG: same_bag,
}


class Alias(NamedTuple):
    """A name or label that equals a text in some form."""

    form: int
    row: int
    """In the text index. The other kinds are numbered on from its end."""
    entity: int
    kind: str
    text: str
    count: int  # type: ignore[assignment]
    note: str = ""


def write_aliases(index: TextIndex, others: Sequence[OtherAlias], for_link: bool) -> None:
    """Store the hashed keys of every name and label. `link` also needs shortened names."""
    folder, rows = index.outputs["index"], index.groups["phrases"]
    table = pl.DataFrame(others, _OTHERS | {"note": pl.String, "trained": pl.Int32}, orient="row")
    table.write_parquet(folder / _OTHERS_FILE)
    numbers = [*rows.tolist(), *range(len(index.rows), len(index.rows) + len(table))]
    aliases = pl.concat([index.rows[rows]["kind", "text"], table["kind", "text"]])

    def entries() -> Iterator[tuple[int, int, int]]:
        for row, (kind, text) in zip(numbers, aliases.iter_rows(), strict=True):
            yield from ((_key(text, form), form, row) for form in _KEYED)
            for form, short in _shortened(text, kind) if for_link and kind in NAMES else ():
                yield _key(short, Form.WORDS), form, row

    found = np.fromiter(entries(), [("codes", "i8"), ("forms", "i1"), ("rows", "i4")])
    found = found[found["codes"] != 0]
    order = np.argsort(found["codes"], kind="stable")
    save_file({n: found[n][order] for n in ("codes", "forms", "rows")}, folder / _KEYS_FILE)


class AliasIndex:
    """Finds the aliases among the visible rows of a text index."""

    def __init__(self, index: TextIndex) -> None:
        stored = load_file(index.outputs["index"] / _KEYS_FILE)
        self._codes, self._forms, self._rows = (stored[n].data for n in ("codes", "forms", "rows"))
        others = read_parquet(index.outputs["index"] / _OTHERS_FILE)
        others = others.with_columns(count="trained") if index.hide_held_out else others
        self._others = others.drop("trained").rows()
        self._entity, self._kind, self._count = index.entity.data, index.kind.data, index.count.data
        self._text = lru_cache(maxsize=_RECENT)(index.text.item)
        self.find = lru_cache(maxsize=_RECENT)(self._find)

    def _find(self, text: str, kinds: frozenset[str], forms: frozenset[Form]) -> list[Alias]:
        """The aliases of these kinds that equal the text in one of these forms.

        The spelling as typed wins: where "sal" is a name, it does not find another entity's "säl".
        """
        found = []
        for code in [_key(text, form) for form in _KEYED if form in forms]:
            at = bisect_left(self._codes, code)
            while at < len(self._codes) and self._codes[at] == code:
                if self._forms[at] in forms:
                    alias = self._alias(self._forms[at], self._rows[at], text)
                    found += [alias] * (alias.count > 0 and alias.kind in kinds)
                at += 1
        if not found or (text.isascii() and all(alias.text.isascii() for alias in found)):
            return found
        as_typed = [a for a in found if accented_letters(a.text) == accented_letters(text)]
        named = {a.entity for a in as_typed if a.kind in NAMES and a.form != Form.PARTIAL}
        return [alias for alias in found if not named or alias.entity in named or alias in as_typed]

    def has_words(self, key: str) -> bool:
        """Whether any alias has this `same_letters` key: a quick test before `find`."""
        at = bisect_left(self._codes, code := hashed(_PREFIXES[Form.WORDS] + key))
        return at < len(self._codes) and self._codes[at] == code

    def _alias(self, form: int, row: int, asked: str) -> Alias:
        if row >= len(self._entity):
            return Alias(form, row, *self._others[row - len(self._entity)])
        text = asked if form == Form.PARTIAL else self._text(row)
        text = without_qualifier(text) if form == Form.UNQUALIFIED else text
        return Alias(form, row, self._entity[row], KINDS[self._kind[row]], text, self._count[row])


def _key(text: str, form: Form) -> int:
    """The hash of a text's key in one of the `_KEYED` forms, or 0 where that is empty."""
    key = _KEYED[form](normal_words(text) if form else text)
    return hashed(_PREFIXES[form] + key) if key else 0


def _shortened(name: str, kind: str) -> Iterator[tuple[Form, str]]:
    """The shorter names by which a text may mention an entity."""
    if (bare := without_qualifier(name)) != name:
        yield Form.UNQUALIFIED, bare
    words = bare.partition(",")[0].split()
    if kind == "preferred" and words != [bare] and all(word[0].isupper() for word in words):
        for word in dict.fromkeys(words[:1] + words[-1:]):
            if word.lower() not in ENGLISH.function_words:
                yield Form.PARTIAL, word
