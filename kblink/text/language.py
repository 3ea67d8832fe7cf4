"""A language's word lists, which are the data file `languages/TAG.toml`."""

import importlib.resources
import tomllib
from functools import cache
from typing import Any

import regex

_GREEK = "αβγδεζηθικλμνξοπρστυφχψω"
_ROMAN_TENS = ("", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx")
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


def language_file(name: str) -> dict[str, Any]:
    """The content of `languages/NAME.toml`, or nothing if kblink has no such file."""
    file = importlib.resources.files("kblink.text") / "languages" / f"{name}.toml"
    return tomllib.loads(file.read_text(encoding="utf-8")) if file.is_file() else {}


@cache
def word_list(name: str, tags: tuple[str, ...]) -> frozenset[str]:
    """The words that any of these languages has in a list."""
    return frozenset(word for tag in tags for word in language_file(tag).get(name, "").split())


class Language:
    """The lists by which every text is normalised. The file says what each is for."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        data = language_file(tag)
        self.stop_words, self.articles, self.negations, self.function_words = (
            frozenset(data[name].split())
            for name in ("stop_words", "articles", "negations", "function_words")
        )
        self.linking_words: list[str] = data["linking_words"].split()
        self.personal_words: list[str] = data["personal_words"].split()
        self.particles = frozenset(data["particles"].split())
        self.general_words, self.legal_forms = (
            frozenset(data[name].split()) for name in ("general_words", "legal_forms")
        )
        self.any_legal_forms = self.legal_forms.union(data["ambiguous_legal_forms"].split())
        self.units: dict[str, tuple[str, float]] = {
            unit: (base, factor)
            for base, own in data["units"].items()
            for unit, factor in own.items()
        }
        self.clippings: dict[str, str] = data["clippings"]
        self.conjunctions: list[str] = data["conjunctions"].split()
        self.ordinal = regex.compile(rf"(\d+)(?:{'|'.join(data['ordinal_suffixes'].split())})")
        self.spellings = [(regex.compile(pattern), usual) for pattern, usual in data["spellings"]]
        self.derivations = [(regex.compile(ending), root) for ending, root in data["derivations"]]
        self.plurals: list[list[str]] = data["plurals"]
        self.adverbs: list[list[str]] = data["adverbs"]
        self.opposites: list[list[str]] = data["opposites"]
        self.symbols = frozenset(data["symbols"])
        self.signs: dict[str, str] = data["signs"]
        names = zip(_GREEK, data["greek_letters"].split(), strict=True)
        self.greek_letters = {ord(letter): f" {name} " for letter, name in names}

        roman = [tens + units for tens in _ROMAN_TENS for units in _ROMAN_UNITS]
        numbers = {w: n for n, w in enumerate(roman) if n and w not in data["not_numerals"].split()}
        for series in data["numerals"]:
            numbers.update(zip(series.split(), [*range(1, 20), *range(20, 100, 10)], strict=False))
        self.replacements: dict[str, str] = data["symbols"] | {
            w: str(n) for w, n in numbers.items()
        }


ENGLISH = Language("en")
