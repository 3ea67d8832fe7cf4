"""A text's words as the terms of a search, in the languages of one KB and its user."""

import re
from functools import cache, lru_cache

from kblink.system.memory import CACHE_SIZE
from kblink.text.compounds import compound_parts
from kblink.text.language import ENGLISH, language_file, word_list
from kblink.text.normal_forms import stem
from kblink.text.tokens import NormalWords, normal_words

_BETWEEN_ITEMS = re.compile(r"[,;:|()\[\]]|\s[-–—/]\s|(?<=\w{4})\.\s")
_WITH_LISTS = "de", "en", "es", "fr", "it", "nl", "pt"
_DOTTED = re.compile(r"\b(?:[^\W\d_]\. ?)+[^\W\d_]\b")


class Analyser:
    """Stems words in the first of some languages, and knows the word lists of them all."""

    def __init__(self, tags: tuple[str, ...]) -> None:
        self.language = tags[0]
        self.negating_prefixes = sorted(word_list("negating_prefixes", tags))
        others = tuple(tag for tag in tags if tag != "en")
        # Portuguese "no" is light, unless the KB or its texts are in English too.
        reserved = ENGLISH.negations | {"a"} if "en" in tags else frozenset()
        self._foreign_light = word_list("light_words", others) - reserved
        # Proper names come in any language. A single letter may tell two of them apart.
        anywhere = {word for word in word_list("light_words", _WITH_LISTS) if len(word) > 1}
        self._light = self._foreign_light | (anywhere - ENGLISH.negations)
        self._english = dict.fromkeys(self._foreign_light, "the") | {
            normal: english
            for tag in others
            for english, words in language_file(tag).get("english", {}).items()
            for normal in normal_words(words)
        }
        general = {w for w, english in self._english.items() if english in ENGLISH.general_words}
        self.general_words = general | ENGLISH.general_words
        self.terms = lru_cache(maxsize=CACHE_SIZE)(self._terms)

    def _terms(self, word: str) -> tuple[str, ...]:
        """The stem of a normal word and, of a compound, those of its parts."""
        if word in self._foreign_light and len(word) > 1:
            return ()
        parts = [part for part in compound_parts(word, self.language) if part not in self._light]
        return tuple(dict.fromkeys(stem(each, self.language) for each in [word, *parts]))

    def in_english(self, words: NormalWords) -> NormalWords:
        """The words, with the negations and opposites of other languages as English ones."""
        return tuple(map(self._english.get, words, words)) if self._english else words

    def items(self, text: str) -> list[list[str]]:
        """The content words of each stretch between commas or brackets, less any legal form."""
        if "." in text:  # "S.A." and "J. R. R." are one word each.
            text = _DOTTED.sub(lambda found: re.sub("[. ]", "", found[0]), text)
        items: list[list[str]] = []
        for item in split_items(text):
            *before, last = normal_words(item) or [""]
            # At the end, a light word is more often a letter, as in "vitamin D".
            words = [word for word in before if word not in self._light] + [last] * bool(last)
            while len(words) > (not items) and words[-1] in ENGLISH.legal_forms:
                words.pop()
            if words:
                items.append(words)
        return items


def split_items(text: str) -> list[str]:
    """The stretches of a text between commas, brackets and the like."""
    return _BETWEEN_ITEMS.split(text)


@cache
def analyser_for(tags: tuple[str, ...]) -> Analyser:
    return Analyser(tags)
