"""Spelling out a phrase's shorthand and clipped words before it is looked up."""

import re
from functools import cached_property

from kblink.engine.channels.exact import equal_aliases
from kblink.index.aliases import Form
from kblink.index.spelling import Speller
from kblink.index.texts import TextIndex
from kblink.kb.texts import LABEL
from kblink.text.folding import fold, plain_punctuation
from kblink.text.frequency import common_words
from kblink.text.language import ENGLISH

_WORD = re.compile(r"(?<![\w.@])([^\W\d_]{2,})(\.(?![^\W\d_]{1,3}\b(?!\.))|\b)")
_MAY_BE_CLIPPED = re.compile(rf"\.|\b(?:{'|'.join(ENGLISH.clippings)})\b")
_SHORTEST_START = 3
_ORDINARY, _ORDINARY_AT_THE_END = 4.5, 3.0
"""A word of this Zipf frequency is whole, and the full stop after it ends a sentence."""
_LONGEST_ACRONYM = 4


class Expander:
    """The user's shorthand beats the KB's names, which beat a clipped word. A label beats all."""

    def __init__(self, index: TextIndex) -> None:
        self._index, shorthand = index, index.vocabulary.shorthand
        self._expansions = {_key(short): long for short, long in shorthand.items()}
        longest_first = sorted(map(plain_punctuation, shorthand), key=len, reverse=True)
        choices = "|".join(map(_pattern, longest_first))
        self._shorthand = re.compile(rf"(?<!\w['-])(?:{choices})") if shorthand else None

    def __call__(self, text: str) -> str:
        expanded = text
        if self._shorthand:
            expanded = self._shorthand.sub(self._expansion, plain := plain_punctuation(text))
            expanded = text if expanded == plain else " ".join(expanded.split())
        has_shorthand = expanded != text
        if _MAY_BE_CLIPPED.search(expanded.lower()):
            expanded = " ".join(_WORD.sub(self._unclipped, expanded).split())
        if expanded == text:
            return text
        equal = equal_aliases(self._index, text)
        if has_shorthand:
            equal = [a for a in equal if a.kind in (LABEL, "own") and a.form == Form.TEXT]
        return text if equal else expanded

    def _expansion(self, found: re.Match[str]) -> str:
        long = self._expansions.get(_key(found[0]), found[0])
        return long if found[0][0].isalnum() and found[0][-1].isalnum() else f" {long} "

    @cached_property
    def _speller(self) -> Speller:
        return self._index.shared(Speller)

    def _unclipped(self, found: re.Match[str]) -> str:
        written, word, stop = found[1], fold(found[1]), found[2]
        is_acronym = (
            written.isupper() and len(word) <= _LONGEST_ACRONYM and not found.string.isupper()
        )
        long = ENGLISH.clippings.get(word)
        if not long or self._speller.uses(long) <= self._speller.uses(word):
            is_last = found.end() == len(found.string)
            long = self._completed(word, is_last) if stop else None
        if not long or is_acronym:
            return found[0]
        is_joined = found.string[found.end() : found.end() + 1].isalnum()
        return (long if written.islower() else long.capitalize()) + " " * is_joined

    def _completed(self, word: str, is_last: bool) -> str | None:
        if len(word) < _SHORTEST_START or word in ENGLISH.legal_forms:
            return None
        if not (long := self._speller.completed(word)):
            return None
        zipf = common_words(self._index.vocabulary.languages.texts).get(word, 0.0)
        return long if zipf < (_ORDINARY_AT_THE_END if is_last else _ORDINARY) else None


def _key(short: str) -> str:
    return plain_punctuation(short).casefold()


def _pattern(short: str) -> str:
    """Shorthand as whole words. Capitals that spell an ordinary word, as "ALL" does, must match."""
    is_cased = short.isupper() and (len(short) == 1 or short.lower() in ENGLISH.function_words)
    before, after = r"(?<!\w)" * short[0].isalnum(), r"(?!\w)" * short[-1].isalnum()
    return f"{before}(?{'' if is_cased else 'i'}:{re.escape(short)}){after}"
