"""TF-IDF of word stems, over names, labels and descriptions."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from kblink.kb.model import IS_A
from kblink.mapping.channels.base import Channel, Feature, Proposal, first_distinct
from kblink.mapping.index import View
from kblink.mapping.pairs import Pairs, Phrase, texts_of
from kblink.mapping.tfidf import Terms, Tfidf, paired_products, presence, top_products, with_data
from kblink.text.normal_forms import plain_words, stem
from kblink.workspace.step import Step

_BM25_K, _BM25_B = 1.2, 0.75


def stems(texts: Sequence[str]) -> Terms:
    codes = [[_code(word) for word in plain_words(text)] for text in texts]
    text = np.repeat(np.arange(len(texts)), [len(each) for each in codes])
    return Terms(len(texts), text, np.array([c for each in codes for c in each], dtype=np.int64))


@lru_cache(maxsize=200_000)
def _code(word: str) -> int:
    return int.from_bytes(hashlib.blake2b(stem(word).encode(), digest_size=8).digest(), signed=True)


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
    def documents(self) -> sparse.csr_array:
        """BM25's saturated term frequencies, between 0 and 1."""
        counts = self.view.membership("all") @ self.tfidf.counts
        counts.sort_indices()
        lengths = counts.sum(axis=1)
        relative = lengths / max(1.0, lengths[self.view.allowed].mean())
        damping = np.repeat(_BM25_K * (1 - _BM25_B + _BM25_B * relative), np.diff(counts.indptr))
        return with_data(counts, counts.data / (counts.data + damping))

    def _forms(self, counts: sparse.csr_array) -> Read:
        return Read(self.tfidf.weighted(counts), self.tfidf.shares(counts), presence(counts))


class Words(Channel):
    name = "words"
    nil = (2.3, 5.0)
    features: ClassVar = {
        "words_names": Feature(5.7, 8.3, similarity=True),
        "words_labels": Feature(2.0, 2.0, similarity=True, about_use=True),
        "words_descriptions": Feature(1.0, 0.0, similarity=True),
        "words_bm25": Feature(1.0, 1.5, similarity=True),
        "phrase_in_texts": Feature(0.8, 0.0, similarity=True),
        "phrase_in_family": Feature(2.5, 2.0, similarity=True),
        "phrase_in_name": Feature(-6.2, 0.3),
        "name_in_phrase": Feature(-2.3, -6.9),
    }

    @classmethod
    def store(cls, step: Step, rows: pl.DataFrame) -> None:
        tfidf = Tfidf.fit(stems(rows["text"].to_list()), rows["entity"].to_numpy())
        tfidf.save(step.output / "words.safetensors")

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._index = index = WordIndex(view)
        rows = view.groups["phrases"]
        self._names = view.entity[rows], index.rows.vectors[rows].T.tocsr()
        self._documents = index.documents.T.tocsr()
        self._in_texts = presence(index.documents)
        child, parent = view.entities.edges.filter(predicate=IS_A)["subject", "object"].to_numpy().T
        shape = (len(view.entities),) * 2
        parents = sparse.csr_array((np.ones(len(child)), (child, parent)), shape=shape)
        inherited = parents @ view.membership("preferred") @ index.rows.present
        self._in_family = presence(index.documents + inherited)

    def read(self, phrases: Sequence[Phrase]) -> Read:
        return self._index.read(texts_of(phrases))

    def propose(self, read: Read, k: int) -> Iterator[Proposal]:
        entity, transposed = self._names
        phrase, found = top_products(read.vectors, transposed, 3 * k)
        yield first_distinct(phrase, entity[found], k)
        yield top_products(read.shares, self._documents, k)

    def describe(self, read: Read, pairs: Pairs) -> dict[str, np.ndarray]:
        described, index = {}, self._index
        for group in ("descriptions", "labels", "names"):
            phrase, rows = pairs.texts(group)
            cosines = paired_products(read.vectors, phrase, index.rows.vectors, rows)
            described[f"words_{group}"] = pairs.best(group, cosines)
        closest = pairs.best_row("names", cosines)
        for name, left, right, right_rows in [
            ("words_bm25", read.shares, index.documents, pairs.entity),
            ("phrase_in_texts", read.shares, self._in_texts, pairs.entity),
            ("phrase_in_family", read.shares, self._in_family, pairs.entity),
            ("phrase_in_name", read.shares, index.rows.present, closest),
            ("name_in_phrase", read.present, index.rows.shares, closest),
        ]:
            described[name] = paired_products(left, pairs.phrase, right, right_rows)
        return described

    def explain(self, read: Read, pairs: Pairs) -> Iterator[tuple[int, str]]:
        phrase, rows = pairs.texts("all")
        cosines = paired_products(read.vectors, phrase, self._index.rows.vectors, rows)
        closest = pairs.best_row("all", cosines)
        for at in np.flatnonzero(pairs.best("all", cosines) > 0):
            yield int(at), f"shares words with {self.view.quote(closest[at])}"
