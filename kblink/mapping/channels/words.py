"""TF-IDF of word stems, over names, labels and descriptions."""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from kblink.garbage import REMEMBERED
from kblink.mapping.channels.base import Channel, Feature, Proposal, first_distinct
from kblink.mapping.index import View
from kblink.mapping.lookup import hashes
from kblink.mapping.pairs import Pairs, Phrase, texts_of
from kblink.mapping.postings import Postings
from kblink.mapping.tfidf import Overlap, Terms, Tfidf, paired_products
from kblink.sparse_rows import presence, with_data
from kblink.step import Step
from kblink.text.normal_forms import plain_words, stem

_BM25_K, _BM25_B = 1.2, 0.75


def stems(texts: Sequence[str]) -> Terms:
    codes = [[_code(word) for word in plain_words(text)] for text in texts]
    text = np.repeat(np.arange(len(texts)), [len(each) for each in codes])
    return Terms(len(texts), text, np.array([c for each in codes for c in each], dtype=np.int64))


@lru_cache(maxsize=REMEMBERED)
def _code(word: str) -> int:
    return int(hashes([stem(word)])[0])


class Read(NamedTuple):
    vectors: sparse.csr_array
    shares: sparse.csr_array
    present: sparse.csr_array


class WordIndex:
    """The word vectors of a view's rows, and of each entity's texts taken as one document."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.tfidf = Tfidf.load(view.outputs["mapper"] / "words.safetensors")
        self.rows = self._forms(self.tfidf.counts)

    def read(self, texts: Sequence[str]) -> Read:
        return self._forms(self.tfidf.count(stems(texts)))

    @cached_property
    def counts(self) -> sparse.csr_array:
        """By entity."""
        counts = self.view.membership("all") @ self.tfidf.counts
        counts.sort_indices()
        return counts

    @cached_property
    def documents(self) -> sparse.csr_array:
        """BM25's saturated term frequencies, between 0 and 1."""
        counts = self.counts
        lengths = counts.sum(axis=1)
        relative = lengths / max(1.0, lengths[self.view.allowed].mean())
        damping = np.repeat(_BM25_K * (1 - _BM25_B + _BM25_B * relative), np.diff(counts.indptr))
        return with_data(counts, counts.data / (counts.data + damping))

    def _forms(self, counts: sparse.csr_array) -> Read:
        return Read(self.tfidf.weighted(counts), self.tfidf.shares(counts), presence(counts))


class Words(Channel):
    name = "words"
    nil = Feature(2.3, 5.0, (3.6, 6.3))
    features: ClassVar = {
        "words_names": Feature(2.9, 6.3, (0.7, 8.2), similarity=True),
        "words_labels": Feature(2.0, 2.0, similarity=True, about_use=True),
        "words_descriptions": Feature(0.0, 0.0, similarity=True),
        "words_whole": Feature(2.3, 3.8, (4.7, 8.5), similarity=True),
        "words_bm25": Feature(0.2, 0.0, (0.0, 0.0), similarity=True),
        "phrase_in_texts": Feature(0.0, 0.0, similarity=True),
        "phrase_in_family": Feature(2.3, 0.0, (3.3, 0.0), similarity=True),
        "phrase_in_name": Feature(-4.5, -0.2, (-4.9, -3.2)),
        "name_in_phrase": Feature(-2.4, -5.9, (-1.1, -5.5)),
    }

    @classmethod
    def store(cls, step: Step, rows: pl.DataFrame) -> None:
        tfidf = Tfidf.fit(stems(rows["text"].to_list()), rows["entity"].to_numpy())
        tfidf.save(step.output / "words.safetensors")

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._index = index = view.shared(WordIndex)
        self._names = Postings(index.rows.vectors[view.groups["phrases"]])
        self._documents = Postings(index.documents)
        self._whole = index.tfidf.weighted(index.counts)
        self._inherited = view.is_a @ view.membership("preferred") @ index.rows.present

    def read(self, phrases: Sequence[Phrase]) -> Read:
        return self._index.read(texts_of(phrases))

    def propose(self, read: Read, k: int) -> Iterator[Proposal]:
        phrase, found = self._names.top(self._names.rarest(read.vectors), 3 * k)
        yield first_distinct(phrase, self.view.entity[self.view.groups["phrases"][found]], k)
        yield self._documents.top(self._documents.rarest(read.shares), k)

    def describe(self, read: Read, pairs: Pairs) -> dict[str, np.ndarray]:
        rows, cosines = self._index.rows, self._cosines(read, pairs)
        is_name = self.view.within["names"][pairs.texts("all")[1]]
        name = Overlap(
            read.shares, pairs.phrase, pairs.best_row("all", np.where(is_name, cosines, -1))
        )
        entity = Overlap(read.shares, pairs.phrase, pairs.entity)
        of_name, saturated = name.found_in(rows.shares), entity.found_in(self._index.documents)
        return {
            "words_names": pairs.best_of("names", "all", cosines),
            "words_labels": pairs.best_of("labels", "all", cosines),
            "words_descriptions": pairs.best_of("descriptions", "all", cosines),
            "words_whole": entity.product(read.vectors, entity.found_in(self._whole)),
            "words_bm25": entity.product(read.shares, saturated),
            "phrase_in_texts": entity.product(read.shares, saturated > 0),
            "phrase_in_family": entity.product(
                read.shares, saturated + entity.found_in(self._inherited) > 0
            ),
            "phrase_in_name": name.product(read.shares, of_name > 0),
            "name_in_phrase": name.product(read.present, of_name),
        }

    def explain(self, read: Read, pairs: Pairs) -> Iterator[tuple[int, str]]:
        cosines = self._cosines(read, pairs)
        closest = pairs.best_row("all", cosines)
        for at in np.flatnonzero(pairs.best("all", cosines) > 0):
            yield int(at), f"shares words with {self.view.quote(closest[at])}"

    def _cosines(self, read: Read, pairs: Pairs) -> np.ndarray:
        phrase, rows = pairs.texts("all")
        return paired_products(read.vectors, phrase, self._index.rows.vectors, rows)
