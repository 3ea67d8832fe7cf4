"""Forms of a phrase under which its spellings meet, from strict to loose."""

import unicodedata
from functools import lru_cache

import regex
import Stemmer

from kblink.text.words import fold, segmented_words, singular

_GREEK = {
    ord(letter): f" {unicodedata.name(letter).split()[-1].lower().replace('lamda', 'lambda')} "
    for letter in "αβγδεζηθικλμνξοπρστυφχψω"
}
_POSSESSIVE = regex.compile(r"(?<=\p{L})['’]s\b")
_LETTERS_OR_DIGITS = regex.compile(r"\d+|\D+")
_FILLERS = frozenset({"of", "the"})
_NUMBERS = {
    word: str(number)
    for series in (
        "one two three four five six seven eight nine ten eleven twelve",
        "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
        "1st 2nd 3rd 4th 5th 6th 7th 8th 9th 10th 11th 12th",
        "i ii iii iv v vi vii viii ix - xi xii",  # "x" is more often a letter.
    )
    for number, word in enumerate(series.split(), 1)
}


def same_text(text: str) -> str:
    """Ignores letter case, accents and spacing."""
    return " ".join(fold(text).split())


def plain_words(text: str) -> list[str]:
    """Words with Greek letters spelt out, small numbers as digits, and no possessives."""
    folded = _POSSESSIVE.sub("", fold(text))
    return [
        part
        for word in segmented_words(folded if folded.isascii() else folded.translate(_GREEK))
        for part in _parts(word)
    ]


def same_words(words: list[str]) -> str:
    """Also ignores punctuation and plurals."""
    return " ".join(singular(word) for word in words)


def same_bag(words: list[str]) -> str:
    """Also ignores word order, as in "pain of the back"."""
    return " ".join(sorted(singular(word) for word in words if word not in _FILLERS))


@lru_cache(maxsize=200_000)
def stem(word: str) -> str:
    return Stemmer.Stemmer("english", 0).stemWord(word)


@lru_cache(maxsize=200_000)
def _parts(word: str) -> list[str]:
    return [_NUMBERS[word]] if word in _NUMBERS else _LETTERS_OR_DIGITS.findall(word)
