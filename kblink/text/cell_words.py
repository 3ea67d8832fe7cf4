"""The words that people type around a concept, from the data file `languages/TAG.cells.toml`."""

import re
from collections.abc import Iterable
from functools import cache, cached_property

from kblink.text.folding import fold
from kblink.text.language import language_file

_NUMBER = r"\d+(?:[.,]\d+)?(?: ?(?:-|to) ?\d+)?"
_TERM = re.compile(r"\{([a-z_]+)\}")
_LETTERS = re.compile(r"[a-z]+")
_PLAIN = re.compile(r"[^\W\d_]+(?:(?: +|-|')[^\W\d_]+)*")
_IN_DIGITS = re.compile(r"\d ?[./-] ?\d|\d{4}|\d ?(?:[°×µμ]|[cfhdwmy]\b)|×", re.I)
_IS_ZERO = re.compile(r"\D*0(?![.,:]?\d)")
"""A count or score of zero is no mere detail: "pain 0/10"."""
_SPACE = re.compile(r"(\[- \]| (?!\)))([?*]?)")
_STRONG = "conjunctions", "joiners", "attachers", "openers", "closers"
_WEAK = "weak_openers", "weak_closers"
_ENDS_A_WORD = r"(?:(?<=/)|(?!\w|[-'][^\W\d]|\.\d))"


class CellWords:
    """The lists of one language. The file says what each is for."""

    def __init__(self, tag: str) -> None:
        data = language_file(f"{tag}.cells")
        self._details: dict[str, list[str]] = data.pop("details")
        self._terms = {name: _entries(terms) for name, terms in data.pop("terms").items()}
        self.lists = {name: frozenset(_entries(entries)) for name, entries in data.items()}
        patterns = [_TERM.sub(" ", pattern) for each in self._details.values() for pattern in each]
        written = [*(entry for terms in self._terms.values() for entry in terms), *patterns]
        weak = self.lists["weak_openers"] | self.lists["weak_closers"]
        # Every detail has one of these words, or else is a date or a score in digits.
        self._in_details = {word for entry in written for word in _LETTERS.findall(entry)} - weak
        strong = (entry for name in _STRONG for entry in self.lists[name])
        self._signals = self._in_details | {max(_LETTERS.findall(e), key=len) for e in strong}

    def is_placeholder(self, text: str) -> bool:
        """Whether a text only says that there is nothing to say, as "n/a" and "-" do."""
        bare = " ".join(fold(text).split()).strip(" .!?-_*#()[]<>\"'")
        return bare in self.lists["placeholders"] or not any(map(str.isalnum, bare))

    def is_plain(self, text: str) -> bool:
        """A quick test that a text is no list, and has no detail or filler."""
        lower = text.lower()
        return self._signals.isdisjoint(lower.split()) and bool(_PLAIN.fullmatch(lower))

    def details(self, text: str) -> Iterable[re.Match[str]]:
        """A text's durations, dates, counts and doses. The group that matched names the kind."""
        has_word = not self._in_details.isdisjoint(_LETTERS.findall(text.lower()))
        found = self._detail.finditer(text) if has_word or _IN_DIGITS.search(text) else ()
        return (detail for detail in found if not _IS_ZERO.match(detail[0]))

    @cached_property
    def _detail(self) -> re.Pattern[str]:
        terms = {name: _any_of(entries) for name, entries in self._terms.items()} | {"n": _NUMBER}
        kinds = (
            f"(?P<{kind}>{_TERM.sub(lambda term: terms[term[1]], _spaced('|'.join(patterns)))})"
            for kind, patterns in self._details.items()
        )
        return re.compile(rf"(?<![\w/])(?<!\d[.,-])(?:{'|'.join(kinds)}){_ENDS_A_WORD}", re.I)

    @cached_property
    def phrases(self) -> re.Pattern[str]:
        """Finds the fillers and the words that join items, the longest first."""
        entries = [entry for name in _STRONG + _WEAK for entry in self.lists[name]]
        return re.compile(rf"(?<!\w)(?<!\w[-'])(?<!\b\w/){_any_of(entries)}{_ENDS_A_WORD}", re.I)


@cache
def cell_words() -> CellWords:
    """The English lists, which serve for every language."""
    return CellWords("en")


def _entries(listed: str) -> list[str]:
    return [" ".join(entry.split()) for entry in listed.split(",")]


def _any_of(entries: list[str]) -> str:
    longest_first = sorted(set(entries), key=lambda entry: (-len(entry), entry))
    return f"(?:{'|'.join(map(re.escape, longest_first))})".replace(r"\ ", " +")


def _spaced(pattern: str) -> str:
    """A pattern in which a run of spaces serves for each space."""
    return _SPACE.sub(lambda found: found[1] + ("*" if found[2] else "+"), pattern)
