"""Names that equal the phrase, as written or in a normal form."""

from collections.abc import Collection, Iterator, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np

from kblink.engine.channels.base import Channel, Feature, Retrieved, texts_of
from kblink.index.aliases import NIL_LABEL, OBSOLETE, Alias, AliasIndex, Form
from kblink.index.pairs import Pairs
from kblink.index.texts import KINDS, TextIndex
from kblink.kb.texts import LABEL, NAMES
from kblink.text.spans import Span

_SCOPES = dict.fromkeys(["preferred", "own", "exact"], 1.0)
_SCOPES |= {"narrow": 0.7, "retired": 0.6, "related": 0.5, "broad": 0.4}
_SCOPE_OF_KIND = np.array([_SCOPES.get(kind, 0.0) for kind in KINDS])
_REASONS = {Form.TEXT: "equals", Form.WORDS: "a spelling of", Form.BAG: "has the words of"}
_KINDS, _FORMS = frozenset([*NAMES, LABEL, NIL_LABEL, OBSOLETE]), frozenset(_REASONS)


def equal_aliases(index: TextIndex, text: str) -> list[Alias]:
    """The names and labels that equal a whole phrase in any form, those of NIL too."""
    return index.shared(AliasIndex).find(text, _KINDS, _FORMS) if text else []


class Hits(NamedTuple):
    """The matches of phrases, by their position, with rows of the index."""

    phrase: np.ndarray
    form: np.ndarray
    row: np.ndarray
    entity: np.ndarray
    verbatim: np.ndarray

    @classmethod
    def of(cls, index: TextIndex, texts: Sequence[str], kinds: Collection[str]) -> Self:
        found = [
            (at, alias.form, alias.row, alias.entity, alias.text == text)
            for at, text in enumerate(texts)
            for alias in equal_aliases(index, text)
            if alias.kind in kinds
        ]
        return cls(*np.array(found, dtype=np.int64).reshape(-1, len(cls._fields)).T)

    def where(self, kept: np.ndarray) -> Self:
        return type(self)(*(column[kept] for column in self))

    def reasons(self, pairs: Pairs) -> Iterator[tuple[int, str]]:
        """Each pair's match in words: the strictest form, and within it the preferred name."""
        index = pairs.index
        hits = self.where(np.lexsort((self.row, ~index.within["preferred"][self.row], self.form)))
        found, firsts = np.unique(pairs.find(hits.phrase, hits.entity), return_index=True)
        for at, hit in zip(found.tolist(), firsts, strict=True):
            if at >= 0:
                yield at, f"{_REASONS[hits.form[hit]]} {index.quote(hits.row[hit])}"


class Exact(Channel):
    name = "exact"
    features: ClassVar = {
        "same_text": Feature(2.0, 2.0),
        "same_words": Feature(1.5, 1.5),
        "same_bag": Feature(2.0, 2.0),
        "same_but_for_spaces": Feature(2.0, 2.0),
        "same_as_preferred": Feature(0.3, 0.3),
        "same_case": Feature(0.3, 0.3),
    }

    def prepare(self, phrases: Sequence[Span]) -> Hits:
        """The names that equal each phrase.

        The user's own name for an entity hides the KB's equal names for others.
        """
        hits = Hits.of(self.index, texts_of(phrases), NAMES)
        is_own = self.index.kind[hits.row] == KINDS.index("own")
        return hits.where(
            is_own | ~np.isin(hits.phrase, hits.phrase[is_own & (hits.form == Form.TEXT)])
        )

    def retrieve(self, hits: Hits, k: int) -> Iterator[Retrieved]:
        yield hits.phrase, hits.entity

    def featurize(self, hits: Hits, pairs: Pairs) -> dict[str, np.ndarray]:
        scope = _SCOPE_OF_KIND[self.index.kind[hits.row]]
        values = {
            "same_text": scope * (hits.form == Form.TEXT),
            "same_words": scope * (hits.form == Form.WORDS),
            "same_bag": scope * (hits.form == Form.BAG),
            "same_as_preferred": self.index.within["preferred"][hits.row],
            "same_case": scope * hits.verbatim,
        }
        found = {name: pairs.highest(hits.phrase, hits.entity, v) for name, v in values.items()}
        return found | {"same_but_for_spaces": found["same_words"] * (found["same_bag"] == 0)}

    def explain(self, hits: Hits, pairs: Pairs) -> Iterator[tuple[int, str]]:
        return hits.reasons(pairs)
