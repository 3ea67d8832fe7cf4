"""A text's words as the terms of a search, in the languages of one KB and its user."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from kblink.system.memory import CACHE_SIZE
from kblink.text.compounds import compound_parts
from kblink.text.folding import plain_punctuation, singular
from kblink.text.language import ENGLISH, language_file, word_list
from kblink.text.normal_forms import stem
from kblink.text.tokens import NormalWords, normal_words

_BETWEEN_ITEMS = re.compile(r"[,;:|\[\]]|\((?![-+]\))|(?<!\([-+])\)|\s[-–—/]\s|(?<=\w{4})\.\s")
_SHORT_FORMS = {"limited": "ltd", "incorporated": "inc", "corporation": "corp", "company": "co"}
_SAMPLE, _SOME, _MANY = 1000, 0.002, 0.1
_WITH_LISTS = "de", "en", "es", "fr", "it", "nl", "pt"
_DOTTED = re.compile(r"\b(?:[^\W\d_]\. ?)+[^\W\d_]\b")


class Analyser:
    """Stems words in the first of some languages, and knows the word lists of them all."""

    def __init__(self, tags: tuple[str, ...], has_companies: bool) -> None:
        self.language = tags[0]
        self._legal_forms = ENGLISH.any_legal_forms if has_companies else ENGLISH.legal_forms
        self._agent_endings = sorted(word_list("agent_endings", tags[:1]))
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

    def inflected(self, word: str) -> str:
        """A key that a word shares with its inflections, but not "Kocher" with "Koch"."""
        if self.language == "en":
            return singular(word)
        root = stem(word, self.language)
        return root + "".join(e for e in self._agent_endings if word.startswith(root + e))

    def in_english(self, words: NormalWords) -> NormalWords:
        """The words, with the negations and opposites of other languages as English ones."""
        return tuple(map(self._english.get, words, words)) if self._english else words

    def items(self, text: str) -> list[list[str]]:
        """The content words of each stretch between commas or brackets, less any legal form."""
        items: list[list[str]] = []
        for item in split_items(_undotted(text)):
            *before, last = normal_words(item) or [""]
            # At the end, a light word is more often a letter, as in "vitamin D".
            words = [word for word in before if word not in self._light] + [last] * bool(last)
            forms = (
                self._legal_forms if not "".join(words[-2:-1]).isdecimal() else ENGLISH.legal_forms
            )
            while len(words) > (not items) and words[-1] in forms:
                words.pop()
                forms = ENGLISH.any_legal_forms  # "Co. Ltd"
            if words:
                items.append(words)
        return items


def split_items(text: str) -> list[str]:
    """The stretches of a text between commas, brackets and the like. "(-)" is a sign."""
    return _BETWEEN_ITEMS.split(plain_punctuation(text))


@cache
def analyser_for(tags: tuple[str, ...], has_companies: bool = False) -> Analyser:
    return Analyser(tags, has_companies)


def are_companies(names: Sequence[str]) -> bool:
    """Whether enough names end in a legal form for "AG" or "Limited" to be taken for one."""
    lasts = [
        word for name in names[:: max(1, len(names) // _SAMPLE)] for word in normal_words(name)[-1:]
    ]
    sure, possible = (
        sum(map(forms.__contains__, lasts))
        for forms in (ENGLISH.legal_forms, ENGLISH.any_legal_forms)
    )
    return sure > _SOME * len(lasts) or possible > _MANY * len(lasts)


def legal_forms(text: str) -> set[str]:
    """The legal forms in a company's name, each in its short spelling."""
    words = ENGLISH.any_legal_forms.intersection(normal_words(_undotted(text))[1:])
    return {_SHORT_FORMS.get(word, word) for word in words}


def _undotted(text: str) -> str:
    """The text with "S.A." and "J. R. R." as one word each."""
    return _DOTTED.sub(lambda found: re.sub("[. ]", "", found[0]), text) if "." in text else text
