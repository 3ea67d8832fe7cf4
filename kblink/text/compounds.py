"""Splitting compounds, as "Lagerlogistik", by their parts' frequencies (Koehn and Knight 2003)."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from statistics import fmean

from kblink.system.memory import CACHE_SIZE
from kblink.text.folding import fold
from kblink.text.frequency import common_words
from kblink.text.language import word_list
from kblink.text.normal_forms import stem, stems

_SHORTEST, _LONGEST, _MOST_PARTS = 7, 45, 4
_WORD = re.compile(r"[^\W\d_]+")
_RAREST = 2.0
_LEAST_ZIPF = {3: 4.3, 4: 3.5, 5: 2.7}
"""By its length, how common a part must be: short scraps of a word are often words too."""
_FUNCTION_WORD = 5.75
_PER_PART, _PER_LETTER = 0.3, 0.12
"""What each further part costs, and what each letter of the shortest is worth."""


@lru_cache(maxsize=CACHE_SIZE)
def compound_parts(word: str, language: str) -> list[str]:
    """The folded words that a folded compound is made of. A language without links has none."""
    if not word_list("compound_links", (language,)) or not _SHORTEST <= len(word) <= _LONGEST:
        return []

    def fit(parts: list[str]) -> float:
        shortest = min(8, *map(len, parts))
        return (
            fmean(_zipf(p, language) for p in parts)
            - _PER_PART * len(parts)
            + _PER_LETTER * shortest
        )

    root = len(stem(word, language))
    splits = (
        parts
        for parts in _splits(word, language, _MOST_PARTS)
        if len(word) - len(parts[-1]) < root - 2
    )
    best = max([[word], *splits], key=fit)
    return best if len(best) > 1 else []


def with_compounds_split(text: str, language: str) -> str:
    """The text with each compound as its parts, in their own letters."""

    def spaced(found: re.Match[str]) -> str:
        folded, parts, end = fold(found[0]), [], 0
        written = found[0] if len(found[0]) == len(folded) else folded
        for part in compound_parts(folded, language):
            start = folded.index(part, end)
            parts.append(written[start : (end := start + len(part))])
        return " ".join(parts if written[0].islower() else map(str.capitalize, parts)) or found[0]

    return _WORD.sub(spaced, text) if word_list("compound_links", (language,)) else text


def _splits(word: str, language: str, most: int) -> Iterator[list[str]]:
    """The ways to cut a word into at most so many."""
    links = sorted(word_list("compound_links", (language,)))
    for at in range(min(_LEAST_ZIPF), len(word)):
        if _zipf(head := word[at:], language):
            for first in dict.fromkeys([word[:at], *map(word[:at].removesuffix, links)]):
                if _zipf(first, language):
                    yield [first, head]
                if most > 2:
                    yield from ([*parts, head] for parts in _splits(first, language, most - 1))


@lru_cache(maxsize=CACHE_SIZE)
def _zipf(part: str, language: str) -> float:
    """How common a part is, or 0 if it is no word. A long one may have another ending."""
    found = common_words(language, _RAREST).get(part, 0.0)
    if len(part) > max(_LEAST_ZIPF):
        return found or _by_stem(language).get(stem(part, language), 0.0)
    return found if _LEAST_ZIPF.get(len(part), _FUNCTION_WORD) <= found < _FUNCTION_WORD else 0.0


@cache
def _by_stem(language: str) -> dict[str, float]:
    words = common_words(language, _RAREST)
    return dict(zip(stems(list(words), language), words.values(), strict=True))
