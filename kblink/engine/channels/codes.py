"""Codes such as model numbers, which people write with or without their punctuation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl
from rapidfuzz.distance import LCSseq, Prefix
from scipy import sparse

from kblink.engine.channels.base import Channel, Feature, Retrieved
from kblink.index.matrices import store_matrix
from kblink.index.pairs import Pairs
from kblink.index.postings import Postings, by_term
from kblink.index.texts import TextIndex
from kblink.index.tfidf import TEXTS_TOGETHER, Tfidf, trigrams_of
from kblink.kernels.products import sparse_products
from kblink.kernels.ragged import pieces
from kblink.kernels.sparse_rows import presence, with_data
from kblink.text.codes import codes_in, joined_runs
from kblink.text.spans import Span
from kblink.text.values import squeezed
from kblink.workspace.files import read_parquet

SAME_CODE = "same_code"
IDENTIFYING = 0.7
"""From this value of `SAME_CODE`, the code is long enough and is no other entity's."""

_FILE, _TFIDF = "codes.parquet", "records.safetensors"
_LEAST_SHARE, _SAMPLE = 0.15, 2000
"""It runs where this share of the shown names have a code, or where an attribute is one."""
_SHORTEST, _SURE_LENGTH = 4, 7
_MOST_CODES = 6


class _Record(NamedTuple):
    """A phrase with its attributes, or an entity with its own."""

    letters: str
    """All of it, without punctuation or spaces."""
    codes: list[str]


class Prepared(NamedTuple):
    records: list[_Record]
    known: list[dict[str, float]]
    """The KB's codes that each phrase has, with how well each tells an entity."""
    vectors: sparse.csr_array


class Codes(Channel):
    name = "codes"
    nil = Feature(1.5, 1.5)
    features: ClassVar = {
        SAME_CODE: Feature(3.0, 3.0, similarity=True),
        "code_in_entity": Feature(2.5, 2.5, similarity=True),
        "code_in_phrase": Feature(0.3, 0.3, similarity=True),
        "code_likeness": Feature(0.7, 0.7, similarity=True),
        "code_prefix": Feature(1.0, 1.0, similarity=True),
        "codes_differ": Feature(-0.5, -0.5),
        "code_unsaid": Feature(-0.7, -0.7),
        "record_trigrams": Feature(2.0, 2.0, similarity=True),
        "phrase_in_record": Feature(4.0, 4.0, similarity=True),
    }

    @classmethod
    def runs_on(cls, index: TextIndex) -> bool:
        sample = index.entities.names[:: max(1, len(index.entities) // _SAMPLE)]
        has_codes = sum(bool(codes_in(name)) for name in sample) >= _LEAST_SHARE * len(sample)
        return has_codes or "code" in index.entities.attribute_kinds.values()

    @classmethod
    def write_index(cls, index: TextIndex) -> None:
        folder, values = index.outputs["index"], defaultdict(list)
        attributes = index.entities.numbered(index.entities.attributes)
        for entity, value, kind in attributes["entity", "value", "kind"].iter_rows():
            values[entity].append((kind, value))
        records = [_record(name, values[at]) for at, name in enumerate(index.entities.names)]
        schema = pl.Schema({"letters": pl.String(), "codes": pl.List(pl.String)})
        pl.DataFrame(records, schema, orient="row").write_parquet(folder / _FILE)
        letters = pieces([record.letters for record in records], TEXTS_TOGETHER)
        tfidf, counts = Tfidf.fit(map(trigrams_of, letters), np.arange(len(records)))
        tfidf.save(folder / _TFIDF)
        store_matrix(folder, "records", tfidf.weighted(counts))

    def __init__(self, index: TextIndex) -> None:
        super().__init__(index)
        folder = index.outputs["index"]
        self._records = [_Record(*row) for row in read_parquet(folder / _FILE).iter_rows()]
        self._tfidf, self._vectors = Tfidf.load(folder / _TFIDF), index.stored("records")
        self._present = presence(self._vectors)
        self._search = Postings(by_term(self._vectors[index.allowed]))
        self._entities: dict[str, list[int]] = defaultdict(list)
        for entity in index.allowed.tolist():
            for code in self._records[entity].codes:
                self._entities[code].append(entity)

    def prepare(self, phrases: Sequence[Span]) -> Prepared:
        kinds, records, known = self.index.entities.attribute_kinds, [], []
        for phrase in phrases:
            values = [(kinds[name], value) for name, value in phrase.attributes if name in kinds]
            records.append(record := _record(phrase.expanded, values))
            said = dict.fromkeys([*record.codes, *joined_runs(phrase.expanded)])
            known.append({code: self._worth(code) for code in said if code in self._entities})
        counts = self._tfidf.count(trigrams_of([record.letters for record in records]))
        return Prepared(records, known, self._tfidf.weighted(counts))

    def retrieve(self, prepared: Prepared, k: int) -> Iterator[Retrieved]:
        phrase, found = self._search.top(self._search.rarest(prepared.vectors), k)
        yield phrase, self.index.allowed[found]
        known = enumerate(prepared.known)
        hits = [(at, e) for at, codes in known for code in codes for e in self._entities[code][:k]]
        phrase, entity = np.array(hits, dtype=np.int64).reshape(-1, 2).T
        yield phrase, entity

    def featurize(self, prepared: Prepared, pairs: Pairs) -> dict[str, np.ndarray]:
        both = zip(pairs.phrase.tolist(), pairs.entity.tolist(), strict=True)
        rows = [
            _compared(prepared.records[p], self._records[e], prepared.known[p]) for p, e in both
        ]
        cosines = sparse_products(prepared.vectors, pairs.phrase, self._vectors, pairs.entity)
        squares = with_data(prepared.vectors, prepared.vectors.data**2)
        contained = sparse_products(squares, pairs.phrase, self._present, pairs.entity)
        columns = [*np.array(rows).reshape(-1, len(self.features) - 2).T, cosines, contained]
        return dict(zip(self.features, columns, strict=True))

    def remark(self, prepared: Prepared, pairs: Pairs) -> Iterator[tuple[int, str]]:
        for at, (phrase, entity) in enumerate(zip(pairs.phrase, pairs.entity, strict=True)):
            known = prepared.known[phrase]
            if shared := [code for code in self._records[entity].codes if code in known]:
                yield at, f"both have the code {max(shared, key=known.__getitem__).upper()}"

    def _worth(self, code: str) -> float:
        return _sureness(code) / len(self._entities[code]) ** 0.6


def _record(text: str, values: Iterable[tuple[str, str]]) -> _Record:
    """The record of a text and its attributes, each given as its kind and its value."""
    texts, codes = [text], []
    for kind, value in values:
        texts += [value] * (kind != "number")
        codes += [*map(squeezed, value.split("|")), *codes_in(value)] if kind == "code" else []
    codes = [code for code in dict.fromkeys(codes + codes_in(text)) if len(code) >= _SHORTEST]
    return _Record(squeezed("".join(texts)), codes[:_MOST_CODES])


def _sureness(code: str) -> float:
    return min(1.0, len(code) / _SURE_LENGTH)


def _compared(phrase: _Record, entity: _Record, known: dict[str, float]) -> tuple[float, ...]:
    """The features of one pair, but for those of trigrams."""
    if not phrase.codes and not known:
        return 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    same = max([known.get(code, 0.0) for code in entity.codes], default=0.0)
    in_entity = max([_sureness(c) for c in phrase.codes if c in entity.letters], default=0.0)
    in_phrase = max([_sureness(c) for c in entity.codes if c in phrase.letters], default=0.0)
    likeness = prefix = 0.0
    for one, other in product(phrase.codes, entity.codes):
        longer = max(len(one), len(other), _SURE_LENGTH)
        likeness = max(likeness, LCSseq.similarity(one, other) / longer)
        prefix = max(prefix, Prefix.similarity(one, other) / max(len(one), _SURE_LENGTH))
    differ = bool(phrase.codes and entity.codes) and not (same or in_entity or in_phrase)
    unsaid = any(code not in phrase.letters for code in entity.codes)
    return same, in_entity, in_phrase, likeness**2, prefix**2, differ, unsaid
