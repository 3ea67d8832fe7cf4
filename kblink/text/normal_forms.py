"""The keys under which the spellings of a name meet, from strict to loose."""

from collections.abc import Sequence
from functools import lru_cache

import regex
import Stemmer

from kblink.system.memory import CACHE_SIZE
from kblink.text.folding import fold, singular
from kblink.text.language import ENGLISH, word_list

_SHORTEST_AGENT = 4
_IN_SNOWBALL = {"nb": "no", "nn": "no"}
_QUALIFIER = regex.compile(r"(?<=\S)\s*[(（][^()（）]*[)）]$")


def same_text(text: str) -> str:
    """A key that ignores letter case, accents, spacing and the style of quotes and dashes."""
    return " ".join(fold(text).split())


def same_words(words: Sequence[str]) -> str:
    """A key of normal words, which also ignores punctuation and plurals."""
    return " ".join(map(singular, words))


def same_letters(words: Sequence[str]) -> str:
    """As `same_words`, and ignores spaces, as in "gall bladder". Numbers stay apart."""
    return "".join([f" {word} " if word.isdecimal() else singular(word) for word in words])


def same_bag(words: Sequence[str]) -> str:
    """As `same_words`, and ignores word order, as in "pain of the back"."""
    return " ".join(sorted(map(singular, words)))


def without_qualifier(name: str) -> str:
    """A name without the bracket that tells it from its namesakes, as in "Mercury (planet)"."""
    return _QUALIFIER.sub("", name) if name.endswith((")", "）")) else name


@lru_cache(maxsize=CACHE_SIZE)
def stem(word: str, language: str = "en") -> str:
    return stems([word], language)[0]


def stems(words: list[str], language: str) -> list[str]:
    """Each word's Snowball stem. In a language that has no stemmer, the words."""
    for ending in sorted(word_list("feminine_endings", (language,))):
        words = [
            w.removesuffix(ending) if len(w) >= len(ending) + _SHORTEST_AGENT else w for w in words
        ]
    try:
        return Stemmer.Stemmer(_IN_SNOWBALL.get(language, language), 0).stemWords(words)
    except KeyError:
        return words


@lru_cache(maxsize=CACHE_SIZE)
def root(word: str) -> str:
    """A key that a word shares with its derived forms, as "hypotonic" does with "hypotonia"."""
    found = stem(singular(word))
    for ending, replacement in ENGLISH.derivations:
        found = ending.sub(replacement, found)
    return found
