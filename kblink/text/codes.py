"""Finding codes, such as model numbers, in a text."""

import re

from kblink.text.folding import fold
from kblink.text.values import squeezed

_RUN = re.compile(r"[^\W_]+(?:[-/._#][^\W_]+)*")
_PIECE = re.compile(r"[^\W_]+")
_MEASURE = re.compile(r"[\d.]+(?:x[\d.]+)*-?[^\W\d]*|[\d./-]{1,5}")
"""A size, a count or a year, such as "500gb", "8.5x11" or "12-pack"."""
_LONG_NUMBER = re.compile(r"\d{5}")
_DIGIT = re.compile(r"\d")
_SHORTEST, _LONGEST = 4, 30
_MOST_PIECES = 4


def codes_in(text: str) -> list[str]:
    """The words of a text that look like codes, without their punctuation."""
    runs = (run for run in _RUN.findall(fold(text)) if _DIGIT.search(run))
    codes = (
        squeezed(run) for run in runs if _LONG_NUMBER.search(run) or not _MEASURE.fullmatch(run)
    )
    return list(dict.fromkeys(code for code in codes if _SHORTEST <= len(code) <= _LONGEST))


def joined_runs(text: str, most: int = _MOST_PIECES) -> dict[str, tuple[int, int]]:
    """Each run of a few words, joined, with its first word and its end: "KX TG6700" as one."""
    pieces = _PIECE.findall(fold(text))
    return {
        "".join(pieces[first:end]): (first, end)
        for first in range(len(pieces))
        for end in range(first + 1, min(first + most, len(pieces)) + 1)
    }
