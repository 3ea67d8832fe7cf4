"""What similarity misses: opposites, numbers, signs and negation."""

import zlib
from collections.abc import Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import Any, ClassVar, NamedTuple

import numpy as np
from safetensors.numpy import load_file, save_file

from kblink.engine.channels.base import Channel, Feature, words_of
from kblink.index.hashing import hashed
from kblink.index.matrices import store_matrix
from kblink.index.pairs import Pairs
from kblink.index.texts import TextIndex
from kblink.index.tfidf import Terms, Tfidf
from kblink.kernels.products import sparse_products
from kblink.kernels.sparse_rows import presence
from kblink.system.memory import CACHE_SIZE
from kblink.text.language import ENGLISH
from kblink.text.spans import Span
from kblink.text.tokens import DECIMAL_POINT, NormalWords

_TYPE_LETTERS = frozenset("abcdefghk" + DECIMAL_POINT)
"""They count as numbers: "hepatitis B", "vitamin K". Later ones are mostly scraps of words."""
_POLES = [pole.split() for pair in ENGLISH.opposites for pole in pair]
"""The sides of each pair of opposites. Each has a bit, beside that of its opposite."""
_POLE_WORDS = {
    word: sum(1 << bit for bit, pole in enumerate(_POLES) if word in pole)
    for pole in _POLES
    for word in pole
}
_PREFIXES = tuple(word[:-1] for word in _POLE_WORDS if word.endswith("-"))
_EVEN_BITS = 0x1555555555555555


class _Cue(NamedTuple):
    """What one word says."""

    poles: int
    number: str
    negates: bool
    sign: str


def _summaries(texts: Sequence[NormalWords], index: TextIndex) -> tuple[np.ndarray, Terms]:
    """The `_summary` of each text, as a column, and the numbers in the texts."""
    table, numbers = np.zeros((len(texts), 5), dtype=np.int64), []
    for row, words in enumerate(map(index.analyser.in_english, texts)):
        # Only at the end is "a" sure to be a letter, as in "vitamin A", and no article.
        if "a" in words:
            words = tuple(word for word in words[:-1] if word != "a") + words[-1:]
        if cues := tuple(filter(None, map(_cue, words))):
            table[row], codes = _summary(cues)
            numbers += [(row, code) for code in codes]
    return table.T.copy(), Terms(len(texts), *np.array(numbers, np.int64).reshape(-1, 2).T)


@lru_cache(maxsize=CACHE_SIZE)
def _summary(cues: tuple[_Cue, ...]) -> tuple[list[int], set[int]]:
    """A text's poles, count of numbers, negation, signs and order, and its hashed numbers.

    The order is a hash of the sequence of its numbers, and of opposites that both occur.
    """
    poles, numbers = reduce(or_, (cue.poles for cue in cues)), [c.number for c in cues if c.number]
    sequence = [cue.poles for cue in cues if cue.poles & _opposites(poles)] + numbers
    order = zlib.crc32(str(list(dict.fromkeys(sequence))).encode())
    signs = zlib.crc32("".join(sorted(cue.sign for cue in cues)).encode())
    codes = set(map(hashed, numbers))
    return [poles, len(codes), any(cue.negates for cue in cues), signs, order], codes


def _opposites(poles: Any) -> Any:
    return (poles & _EVEN_BITS) << 1 | (poles >> 1) & _EVEN_BITS


@lru_cache(maxsize=CACHE_SIZE)
def _cue(word: str) -> _Cue | None:
    poles = _POLE_WORDS.get(word, 0)
    if word.startswith(_PREFIXES):
        poles |= _POLE_WORDS[f"{next(filter(word.startswith, _PREFIXES))}-"]
    number = word.lstrip("0") or "0" if word.isdecimal() or word in _TYPE_LETTERS else ""
    cue = _Cue(poles, number, word in ENGLISH.negations, word * (word in ENGLISH.signs.values()))
    return cue if any(cue) else None


class Contrasts(Channel):
    name = "contrasts"
    features: ClassVar = {
        "opposite": Feature(-2.5, -0.5),
        "order_differs": Feature(-2.5, 0.0),
        "pole_shared": Feature(0.5, 0.0),
        "pole_added": Feature(-0.2, 0.0),
        "number_differs": Feature(-2.5, -0.5),
        "number_added": Feature(-0.4, 0.0),
        "number_dropped": Feature(-0.8, 0.0),
        "negation_differs": Feature(-0.3, 0.0),
        "sign_differs": Feature(0.0, 0.0),
    }

    @classmethod
    def write_index(cls, index: TextIndex) -> None:
        folder = index.outputs["index"]
        table, numbers = _summaries(index.short_words, index)
        save_file({"summaries": table}, folder / "contrasts.safetensors")
        vocabulary, counts = Tfidf.fit([numbers], index.entity)
        vocabulary.save(folder / "numbers.safetensors")
        store_matrix(folder, "numbers", presence(counts))

    def __init__(self, index: TextIndex) -> None:
        super().__init__(index)
        self._summaries = load_file(index.outputs["index"] / "contrasts.safetensors")["summaries"]
        self._vocabulary = Tfidf.load(index.outputs["index"] / "numbers.safetensors")
        self._numbers = index.stored("numbers")

    def featurize(self, phrases: Sequence[Span], pairs: Pairs) -> dict[str, np.ndarray]:
        phrase, rows = pairs.texts("names")
        table, terms = _summaries(words_of(phrases), self.index)
        poles, numbers, negated, signs, order = table.take(phrase, axis=1)
        theirs = self._summaries.take(rows, axis=1)
        their_poles, their_numbers, they_negate, their_signs, their_order = theirs
        common, both = np.zeros(len(rows)), np.flatnonzero(numbers * their_numbers)
        if len(both):
            asked = self._vocabulary.count(terms)
            common[both] = sparse_products(asked, phrase[both], self._numbers, rows[both])
        added, dropped = common < their_numbers, common < numbers
        only_theirs = their_poles & ~poles

        def every_name(differs: np.ndarray) -> np.ndarray:
            return 1 - pairs.best("names", ~differs)

        opposed = poles & ~their_poles & _opposites(only_theirs) != 0
        # One name may leave the side or the number unsaid, while another says it.
        agrees = pairs.best("names", poles & ~their_poles == 0)
        has_numbers = pairs.best("names", ~dropped)
        alike = (poles == their_poles) & ~added & ~dropped & (poles | numbers != 0)
        in_order = pairs.best("names", alike & (order == their_order))
        return {
            "order_differs": pairs.best("names", alike) * (1 - in_order),
            "opposite": pairs.best("names", opposed) * (1 - agrees),
            "pole_shared": pairs.best("names", poles & their_poles != 0),
            "pole_added": every_name(only_theirs != 0),
            "number_differs": pairs.best("names", added & dropped) * (1 - has_numbers),
            "number_added": every_name(added),
            "number_dropped": 1 - has_numbers,
            "negation_differs": every_name(negated != they_negate),
            "sign_differs": every_name(signs != their_signs),
        }
