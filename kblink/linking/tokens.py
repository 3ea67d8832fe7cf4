"""The words and punctuation of a text, as the linker reads them."""

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import regex

from kblink.text.words import fold, located_words, singular

_MARK = regex.compile(r"[^\s\p{L}\p{N}\p{M}\p{Cf}]|\n")


class Shape(IntEnum):
    """What folding hides of a token. 0 is padding."""

    LOWER = 1
    CAPITALISED = 2
    CAPITALS = 3
    NUMBER = 4
    MARK = 5


class Tokens(NamedTuple):
    """Folded, singular tokens, and where each stands in the text, in code points."""

    words: tuple[str, ...]
    starts: tuple[int, ...]
    ends: tuple[int, ...]
    shapes: tuple[int, ...]


@lru_cache(maxsize=256)
def tokenise(text: str) -> Tokens:
    found = [
        (start, end, singular(word), _shape(text[start:end]))
        for word, start, end in located_words(text)
    ]
    found += [(*mark.span(), fold(mark[0]), Shape.MARK) for mark in _MARK.finditer(text)]
    if not found:
        return Tokens((), (), (), ())
    starts, ends, words, shapes = zip(*sorted(found), strict=True)
    return Tokens(words, starts, ends, shapes)


def plain_words(text: str) -> list[str]:
    """The tokens that are not punctuation."""
    return [singular(word.text) for word in located_words(text)]


def name_key(text: str) -> str:
    """The form under which a mention meets a name."""
    return " ".join(plain_words(text))


@lru_cache(maxsize=100_000)
def _shape(word: str) -> Shape:
    capitals = sum(map(str.isupper, word))
    if capitals >= max(2, sum(map(str.islower, word))):
        return Shape.CAPITALS
    if capitals:
        return Shape.CAPITALISED
    return Shape.NUMBER if word.isdigit() else Shape.LOWER
