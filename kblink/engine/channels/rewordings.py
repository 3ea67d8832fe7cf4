"""Names that say what the phrase says in other words, or that say the opposite by a prefix."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from kblink.engine.channels.base import (
    Channel,
    Feature,
    texts_of,
    words_of,
)
from kblink.index.hashing import hashed
from kblink.index.matrices import store_matrix
from kblink.index.pairs import Pairs
from kblink.index.substitutes import synonym_differences
from kblink.index.texts import TextIndex
from kblink.index.words import Weighted, WordIndex
from kblink.kernels.products import sparse_products
from kblink.kernels.sparse_rows import with_data
from kblink.text.spans import Span

_SHORTEST_NEGATED = 5
_GENERAL = 0.8
"""How well one general word, such as "problem", stands for another."""
_LEAST_SAID = 0.4
"""A name of which the phrase says less is no rewording, and is not compared further."""
_PLAIN = 0.8
"""From this likeness, a name is a plain rewording of the phrase."""


class Prepared(NamedTuple):
    words: Weighted
    shares: sparse.csr_array
    """As in `words`, with one of the KB's general words for any that it lacks."""
    widened: sparse.csr_array
    """Ones for a phrase's terms, and less for those that may stand for them."""
    negated: sparse.csr_array


class Rewordings(Channel):
    name = "rewordings"
    features: ClassVar = {
        "reworded": Feature(3.2, 2.6, (5.8, 9.0), similarity=True),
        "reworded_plainly": Feature(0.7, 3.8, (0.6, 5.2)),
        "prefix_differs": Feature(-2.5, -0.5),
    }

    @classmethod
    def write_index(cls, index: TextIndex) -> None:
        folder, words, terms = index.outputs["index"], index.shared(WordIndex), index.analyser.terms
        substitutes = _substitutes(index)
        general = sorted(
            {term for word in index.analyser.general_words for term in terms(word)[:1]}
        )
        for term in general:
            substitutes[term] = dict.fromkeys(general, _GENERAL) | substitutes.get(term, {})
        store_matrix(folder, "negated_words", _term_matrix(_negated(index), words))
        swaps = _term_matrix(substitutes, words)
        store_matrix(folder, "substitutes", swaps)
        short = sparse.diags_array(index.within["phrases"].astype("f4")) @ words.rows.present
        store_matrix(folder, "word_widened", _widened(short.tocsr(), swaps))

    def __init__(self, index: TextIndex) -> None:
        super().__init__(index)
        self._words, self._widened = index.shared(WordIndex), index.stored("word_widened")
        self._substitutes, self._negated = map(index.stored, ("substitutes", "negated_words"))
        general, tfidf = sorted(index.analyser.general_words), self._words.tfidf
        columns = tfidf.columns(
            np.array([hashed(index.analyser.terms(word)[0]) for word in general])
        )
        usual, unknown = general[tfidf.idf[columns].argmin()], len(tfidf.codes)
        lacked = (word for word, column in zip(general, columns, strict=True) if column == unknown)
        self._general = {form: usual for word in lacked for form in (word, f"{word}s")}

    def prepare(self, phrases: Sequence[Span]) -> Prepared:
        words, known = self._words.read(texts := texts_of(phrases)), self._general
        said = [
            text if known.keys().isdisjoint(own) else " ".join(map(known.get, own, own))
            for text, own in zip(texts, words_of(phrases), strict=True)
        ]
        _, shares, present = self._words.read(said)
        # "Non-renewable" has the term of "renewable", and yet is "nonrenewable".
        prefixes = set(self.index.analyser.negating_prefixes)
        is_plain = np.array([prefixes.isdisjoint(own) for own in words_of(phrases)])
        negated = words.present @ self._negated
        negated.data *= np.repeat(is_plain, np.diff(negated.indptr))
        return Prepared(words, shares, _widened(present, self._substitutes), negated)

    def featurize(self, prepared: Prepared, pairs: Pairs) -> dict[str, np.ndarray]:
        literal, likeness = (
            pairs.best("phrases", each) for each in self._likeness(prepared, pairs)
        )
        negated = np.zeros(len(pairs))
        if prepared.negated.nnz:
            phrase, rows = pairs.texts("names")
            has = sparse_products(prepared.negated, phrase, self._words.rows.present, rows)
            negated = 1 - pairs.best("names", has == 0)
        is_plain = (likeness >= _PLAIN) & (literal < _PLAIN)
        return {
            "reworded": likeness - literal,
            "reworded_plainly": is_plain,
            "prefix_differs": negated,
        }

    def explain(self, prepared: Prepared, pairs: Pairs) -> Iterator[tuple[int, str]]:
        literal, likeness = self._likeness(prepared, pairs)
        closest = pairs.best_row("phrases", likeness)
        is_plain = pairs.best("phrases", likeness * (literal < _PLAIN)) >= _PLAIN
        for at in np.flatnonzero(is_plain):
            yield int(at), f"a rewording of {self.index.quote(closest[at])}"

    def _likeness(self, prepared: Prepared, pairs: Pairs) -> list[np.ndarray]:
        """The share of each name that the phrase says, times the share of it that the name says.

        First by their own terms, then with substitutes.
        """
        (phrase, rows), names, own = pairs.texts("phrases"), self._words.rows, prepared.words
        said = sparse_products(prepared.widened, phrase, names.shares, rows)
        at = np.flatnonzero(said >= _LEAST_SAID)
        phrase, rows, (literal, likeness) = phrase[at], rows[at], np.zeros((2, len(said)))
        likeness[at] = said[at] * sparse_products(prepared.shares, phrase, self._widened, rows)
        literal[at] = sparse_products(own.present, phrase, names.shares, rows)
        literal[at] *= sparse_products(own.shares, phrase, names.present, rows)
        return [literal, likeness]


def _substitutes(index: TextIndex) -> dict[str, dict[str, float]]:
    """The terms that the KB's names swap, each pair with a weight from a half to 1."""
    rows = np.flatnonzero(index.within["phrases"] & (index.rows["trained"].to_numpy() > 0))
    names, terms = defaultdict(list), index.analyser.terms
    for row, entity in zip(rows.tolist(), index.entity[rows].tolist(), strict=True):
        names[entity].append(frozenset(t for word in index.words[row] for t in terms(word)[:1]))
    entities = Counter(term for sets in names.values() for term in frozenset().union(*sets))
    swaps, _ = synonym_differences(names.values(), entities)
    return {a: {b: min(1.0, 0.5 + n**0.5 / 1.5) for b, n in swaps[a].items()} for a in swaps}


def _negated(index: TextIndex) -> dict[str, dict[str, float]]:
    """For each term of a name that has a negating prefix, the term without it; and the reverse."""
    negated: dict[str, dict[str, float]] = defaultdict(dict)
    terms, prefixes = index.analyser.terms, index.analyser.negating_prefixes
    for word in sorted({word for words in index.short_words for word in words}):
        for bare in (word[len(prefix) :] for prefix in prefixes if word.startswith(prefix)):
            if len(bare) >= _SHORTEST_NEGATED and terms(bare):
                one, other = terms(word)[0], terms(bare)[0]
                negated[one][other] = negated[other][one] = 1.0
    return negated


def _term_matrix(weights: Mapping[str, Mapping[str, float]], words: WordIndex) -> sparse.csr_array:
    """Terms by terms, for those that the KB has."""
    cells = [(a, b) for a in weights for b in weights[a] if a != b]
    codes = np.array([[hashed(a), hashed(b)] for a, b in cells], dtype=np.int64).reshape(-1, 2)
    places, size = words.tfidf.columns(codes).astype(np.int32), len(words.tfidf.idf)
    known = (places < size - 1).all(axis=1)
    values = np.array([weights[a][b] for a, b in cells], dtype=np.float32)
    return sparse.csr_array((values[known], places[known].T), shape=(size, size))


def _widened(present: sparse.csr_array, substitutes: sparse.csr_array) -> sparse.csr_array:
    both = present + present @ substitutes
    return with_data(both, np.minimum(both.data, 1))
