"""How common a word is in the language at large, from the `wordfreq` lists."""

import math
from functools import cache, lru_cache

from kblink.system.memory import CACHE_SIZE
from kblink.text.folding import fold
from kblink.text.language import ENGLISH

_IN_WORDFREQ = {"no": "nb", "nn": "nb", "hr": "sh", "bs": "sh", "sr": "sh", "tl": "fil"}
_IN_SMALL_LISTS = 3.0
_RAREST_PLURAL, _RAREST_ADVERB = 1.5, 0.6


@cache
def _frequencies() -> dict[str, float]:
    from wordfreq import get_frequency_dict

    return get_frequency_dict(ENGLISH.tag)


@lru_cache(maxsize=CACHE_SIZE)
def zipf(word: str) -> float:
    """The logarithm of a word's uses in a billion words: 6 for "right", and 0 if it is unknown."""
    return math.log10(_frequencies().get(word, 1e-9)) + 9


@cache
def common_words(language: str, rarest: float = _IN_SMALL_LISTS) -> dict[str, float]:
    """The `zipf` of a language's folded words, the rarest first. Empty if it has no list."""
    from wordfreq import available_languages, get_frequency_list

    if (listed := _IN_WORDFREQ.get(language, language)) not in available_languages("small"):
        return {}
    bands = get_frequency_list(listed, "small" if rarest >= _IN_SMALL_LISTS else "best")
    by_zipf = [(9 - centibels / 100, words) for centibels, words in enumerate(bands)]
    return {fold(word): z for z, words in reversed(by_zipf) if z >= rarest for word in words}


def is_adjective(word: str) -> bool:
    """Whether a word's adverb is in use, and about as common as its plural: "mildly", "milds"."""
    adverb = _commonest(word, ENGLISH.adverbs)
    return adverb > max(0.0, _commonest(word, ENGLISH.plurals) - _RAREST_ADVERB)


def has_plural(word: str) -> bool:
    """Whether a word's plural is in ordinary use."""
    return _commonest(word, ENGLISH.plurals) > zipf(word) - _RAREST_PLURAL


def _commonest(word: str, endings: list[list[str]]) -> float:
    forms = (word.removesuffix(old) + new for old, new in endings if word.endswith(old))
    return max(map(zipf, forms))
