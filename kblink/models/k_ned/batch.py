"""Mentions as arrays. A pair is a mention with one of its candidates, or with NIL."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from itertools import repeat
from typing import ClassVar, NamedTuple, Self

import numpy as np

from kblink.kb.entities import NIL
from kblink.kernels.ragged import offsets_of, owners, padded, select
from kblink.models.k_ned.arrays import Arrays
from kblink.models.k_ned.corpus import UNKNOWN
from kblink.models.k_ned.mentions import Candidate, Mention
from kblink.system.memory import CACHE_SIZE
from kblink.text.folding import word_numbers
from kblink.text.normal_forms import without_qualifier
from kblink.text.spans import Span
from kblink.text.tokens import Shape, lemmas, tokenise
from kblink.training.splits import stable_fraction

WINDOW = 24
"""The tokens that are read on each side of a mention."""
DISTANCE = np.abs(np.r_[-WINDOW:0, 1 : WINDOW + 1])
"""How far from the mention each column of `MentionBatch.words` is."""
UNLABELLED = -2

_OWN_WORDS = 6
_DOCUMENT_WORDS = 32
_OTHERS = 5
_CANDIDATES_OF_OTHERS = 12
COLLOCATION_IDS = 2**20
_PAIR_FIELDS = ("entity", "match_prior", "labelled", "verbatim")


@dataclass(frozen=True)
class MentionBatch(Arrays):
    """Each mention's pairs lie between two offsets, and the last of them is NIL."""

    stored_as: ClassVar = {"match_prior": "trust"}
    offsets: np.ndarray
    words: np.ndarray
    """The ids of the tokens before the mention, then of those after it."""
    shapes: np.ndarray
    own_words: np.ndarray
    own_shape: np.ndarray
    document_words: np.ndarray
    """The rarest words of the row's `context`."""
    others: np.ndarray
    """The candidates of the nearest other mentions, padded with NIL."""
    given: np.ndarray
    text_hash: np.ndarray
    key_hash: np.ndarray
    counted: np.ndarray
    """The answer that the mention added to the label counts, which it must not see there."""

    entity: np.ndarray
    match_prior: np.ndarray
    labelled: np.ndarray
    """In how many other labelled texts the mention means this entity."""
    verbatim: np.ndarray
    """Whether the mention is the entity's preferred name, letter for letter."""

    def __len__(self) -> int:
        return len(self.words)

    @property
    def example(self) -> np.ndarray:
        """Whether the mention is one that the build learnt from."""
        return self.counted != UNLABELLED

    @cached_property
    def row(self) -> np.ndarray:
        """The mention of each pair."""
        return owners(self.offsets)

    @cached_property
    def collocations(self) -> np.ndarray:
        """Hashed collocations: the mention's form, its neighbours, their pairs and their shapes."""
        l2, l1, r1, r2 = self.words[:, WINDOW - 2 : WINDOW + 2].T.astype(np.int64)
        s2, s1, t1, t2 = self.shapes[:, WINDOW - 2 : WINDOW + 2].T.astype(np.int64)
        head = self.own_words[:, 0].astype(np.int64)
        parts = [
            (l1, 0), (r1, 0), (l2, 0), (r2, 0), (l2, l1), (r1, r2), (l1, r1),
            (s2, s1), (t1, t2), (s1 * len(Shape) + self.own_shape, t1), (head, self.own_shape),
        ]  # fmt: skip
        mixed = [(a * 1_000_003 + b) * 16 + kind for kind, (a, b) in enumerate(parts)]
        return 1 + np.stack(mixed, axis=1) % (COLLOCATION_IDS - 3)

    def is_foreign(self, words: np.ndarray) -> np.ndarray:
        """For a row of words for each mention, whether each is none of the mention's own."""
        return (words[:, :, None] != self.own_words[:, None]).all(axis=2)

    def take(self, rows: np.ndarray) -> Self:
        offsets, pairs = select(self.offsets, rows)
        taken = {
            field.name: getattr(self, field.name)[pairs if field.name in _PAIR_FIELDS else rows]
            for field in fields(self)[1:]
        }
        return type(self)(offsets, **taken)


class _Text(NamedTuple):
    ids: list[int]
    hash: int
    other_spans: list[tuple[int, int]]
    others: Mapping[tuple[int, int], Sequence[Candidate]]


class BatchBuilder:
    """Turns mentions into a `MentionBatch`. `others` gives a text's candidates by span."""

    def __init__(
        self,
        vocabulary: Sequence[str],
        idf: np.ndarray,
        entity_names: Sequence[str],
        others: Callable[[str, str], Mapping[tuple[int, int], Sequence[Candidate]]],
    ) -> None:
        self._number, self._idf, self._others = word_numbers(vocabulary), idf, others
        self._bare = lru_cache(maxsize=CACHE_SIZE)(lambda e: without_qualifier(entity_names[e]))
        self._own = lru_cache(maxsize=CACHE_SIZE)(self._read_name)
        self._text = lru_cache(maxsize=256)(self._read_text)
        self._document = lru_cache(maxsize=256)(self._read_document)

    def build(
        self, mentions: Sequence[Mention], counted: Sequence[int] | None = None
    ) -> MentionBatch:
        words = np.zeros((len(mentions), 2 * WINDOW), dtype=np.int32)
        shapes = np.zeros(words.shape, dtype=np.int8)
        others: list[int] = []
        own_shapes, hashes, verbatim = [], [], []
        pairs: list[Candidate] = []
        for row, (span, _, candidates, nil_labels, _) in enumerate(mentions):
            text, tokens = self._text(span.text, span.context), tokenise(span.text)
            before, after = window(span)
            for table, values in ((words, text.ids), (shapes, tokens.shapes)):
                left, right = values[before], values[after]
                table[row, WINDOW - len(left) : WINDOW + len(right)] = [*left, *right]
            others += _nearest(text, span)
            own_shapes.append(tokens.shapes[before.stop] if before.stop < after.start else 0)
            hashes.append(text.hash)
            pairs += [*candidates, Candidate(NIL, 0.0, nil_labels)]
            surface = span.surface
            verbatim += [self._bare(c.entity) == surface for c in candidates] + [False]
        offsets = offsets_of([len(mention.candidates) + 1 for mention in mentions])
        entity = np.array([pair.entity for pair in pairs], dtype=np.int64)
        own = np.array([UNLABELLED] * len(mentions) if counted is None else counted, dtype=np.int64)
        labelled = np.array([pair.labelled for pair in pairs]) - (entity == own[owners(offsets)])
        names = [self._own(mention.name) for mention in mentions]
        documents = [self._document(mention.span.context) for mention in mentions]
        return MentionBatch(
            offsets=offsets,
            words=words,
            shapes=shapes,
            own_words=padded([ids for ids, _ in names], _OWN_WORDS),
            own_shape=np.array(own_shapes, dtype=np.int8),
            document_words=padded(documents, _DOCUMENT_WORDS),
            others=np.array(others, np.int32).reshape(-1, _OTHERS, _CANDIDATES_OF_OTHERS),
            given=np.array([mention.span.given is not None for mention in mentions], dtype=bool),
            text_hash=np.array(hashes, dtype=np.int64),
            key_hash=np.array([code for _, code in names], dtype=np.int64),
            counted=own,
            entity=entity,
            match_prior=np.array([pair.match_prior for pair in pairs], dtype=np.float32),
            labelled=np.maximum(labelled, 0).astype(np.float32),
            verbatim=np.array(verbatim, dtype=bool),
        )

    def _ids(self, words: Sequence[str]) -> list[int]:
        return list(map(self._number.get, words, repeat(UNKNOWN)))

    def _read_name(self, name: str) -> tuple[list[int], int]:
        return self._ids(words := lemmas(name)), _hash(" ".join(words))

    def _read_text(self, text: str, context: str) -> _Text:
        ids, others = self._ids(tokenise(text).lemmas), self._others(text, context)
        return _Text(ids, _hash(text + context), sorted(others), others)

    def _read_document(self, context: str) -> list[int]:
        ids = set(self._ids(lemmas(context)))
        return sorted(ids, key=lambda word: (-self._idf[word], word))[:_DOCUMENT_WORDS]


def window(span: Span) -> tuple[slice, slice]:
    """The tokens that are read before a mention, and after it."""
    tokens = tokenise(span.text)
    first, after = bisect_right(tokens.ends, span.start), bisect_left(tokens.starts, span.end)
    return slice(max(0, first - WINDOW), first), slice(after, after + WINDOW)


def _nearest(text: _Text, span: Span) -> list[int]:
    """The candidates of the mentions nearest to a span and outside it, as a row of `others`."""
    middle, left, right = bisect_left(text.other_spans, (span.start, 0)), span.start, span.end
    near = text.other_spans[max(0, middle - _OTHERS) : middle + _OTHERS + 1]
    outside = [(s, e) for s, e in near if s >= right or e <= left]
    outside.sort(key=lambda other: other[0] - right if other[0] >= right else left - other[1])
    row = [NIL] * (_OTHERS * _CANDIDATES_OF_OTHERS)
    for at, other in zip(range(0, len(row), _CANDIDATES_OF_OTHERS), outside, strict=False):
        entities = [each[0] for each in text.others[other][:_CANDIDATES_OF_OTHERS]]
        row[at : at + len(entities)] = entities
    return row


def _hash(text: str) -> int:
    return int(stable_fraction(text) * 2**48)
