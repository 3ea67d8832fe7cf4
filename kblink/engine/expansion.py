"""Rewriting a phrase before it is looked up: shorthand, clipped words, umlauts and prefixes."""

import re
from functools import cached_property
from unicodedata import normalize

from kblink.engine.channels.exact import equal_aliases
from kblink.index.aliases import Form
from kblink.index.spelling import Speller
from kblink.index.texts import TextIndex
from kblink.kb.texts import LABEL
from kblink.text.folding import fold, plain_punctuation
from kblink.text.frequency import common_words
from kblink.text.language import ENGLISH
from kblink.text.markup import without_tags
from kblink.text.tokens import normal_words

_WORD = re.compile(r"(?<![\w.@])([^\W\d_]{2,})(\.(?![^\W\d_]{1,3}\b(?!\.))|\b)")
_MAY_BE_CLIPPED = re.compile(rf"\.|\b(?:{'|'.join(ENGLISH.clippings)})\b")
_DIGRAPH, _WITH_A_DIGRAPH = re.compile("(?i)([aou])e"), re.compile(r"(?i)\b\w*[aou]e\w+")
_SHORTEST_START = 3
_ORDINARY, _ORDINARY_AT_THE_END = 4.5, 3.0
"""A word of this Zipf frequency is whole, and the full stop after it ends a sentence."""
_LONGEST_ACRONYM = 4


class Expander:
    """Expands shorthand and clipped words in a phrase, and leaves out its formatting tags.

    The user's shorthand beats the KB's names, which beat a clipped word. A label beats all.
    """

    def __init__(self, index: TextIndex) -> None:
        self._index, shorthand = index, index.vocabulary.shorthand
        self._expansions = {_key(short): long for short, long in shorthand.items()}
        longest_first = sorted(map(plain_punctuation, shorthand), key=len, reverse=True)
        choices = "|".join(map(_pattern, longest_first))
        self._shorthand = re.compile(rf"(?<!\w['-])(?:{choices})") if shorthand else None
        prefixes = "|".join(index.analyser.negating_prefixes)
        self._prefixed = re.compile(rf"(?i)\b({prefixes})[- ](\w{{4,}})")

    def __call__(self, text: str) -> str:
        expanded = text
        if self._shorthand:
            expanded = self._shorthand.sub(self._expansion, plain := plain_punctuation(text))
            expanded = text if expanded == plain else " ".join(expanded.split())
        has_shorthand = expanded != text
        if (untagged := without_tags(expanded)) != expanded:
            expanded = " ".join(untagged.split())
        if _MAY_BE_CLIPPED.search(expanded.lower()):
            expanded = " ".join(_WORD.sub(self._unclipped, expanded).split())
        if self._has_umlauts:
            expanded = _WITH_A_DIGRAPH.sub(self._with_umlauts, expanded)
        expanded = self._prefixed.sub(self._joined, expanded)
        if expanded == text:
            return text
        equal = equal_aliases(self._index, text)
        if not has_shorthand and equal_aliases(self._index, expanded):
            equal = [alias for alias in equal if alias.form == Form.TEXT]
        if has_shorthand:
            equal = [a for a in equal if a.kind in (LABEL, "own") and a.form == Form.TEXT]
        return text if equal else expanded

    def _expansion(self, found: re.Match[str]) -> str:
        long = self._expansions.get(_key(found[0]), found[0])
        return long if found[0][0].isalnum() and found[0][-1].isalnum() else f" {long} "

    @cached_property
    def _speller(self) -> Speller:
        return self._index.shared(Speller)

    @cached_property
    def _has_umlauts(self) -> bool:
        return bool(self._index.entities.table["name"].str.contains("[äöüÄÖÜ]").any())

    def _joined(self, found: re.Match[str]) -> str:
        """The words "non-renewable" as one, if the KB has that."""
        word = found[1] + found[2]
        return word if all(map(self._speller.uses, normal_words(word))) else found[0]

    def _with_umlauts(self, found: re.Match[str]) -> str:
        """The word "Mueller" as "Müller", if the KB has only that."""
        spelt = _DIGRAPH.sub(lambda pair: normalize("NFC", f"{pair[1]}\u0308"), found[0])
        uses = [sum(map(self._speller.uses, normal_words(word))) for word in (found[0], spelt)]
        return spelt if uses[1] and not uses[0] else found[0]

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
        if len(word) < _SHORTEST_START or word in ENGLISH.any_legal_forms:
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
