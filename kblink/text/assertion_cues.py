"""The cues of assertions: a language's own, in `languages/TAG.cues.toml`, and a user's."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, product
from pathlib import Path
from typing import Any, Literal, NamedTuple

from kblink.errors import KblinkError
from kblink.text.language import language_file
from kblink.text.tokens import tokenise

VERSION = 1
"""Of the file in which a release keeps the user's cues."""
STORED = "cues.json"

Direction = Literal["forward", "backward", "either", "sign"]
Reach = Literal["adjacent", "short", "item", "closed", "list", "clause", "section"]
Words = tuple[str, ...]
Slots = list[list[Words]]


class Rule(NamedTuple):
    """What a cue says, and of which words. The language's file explains the values."""

    assertion: str
    direction: Direction = "forward"
    reach: Reach = "closed"
    only: Literal["initial", "final", "last", "question"] | None = None
    sense: Literal["normal", "inaction", "present"] | None = None


class Lexicon:
    """A language's cues and word lists, as lemmas. A user's cue replaces one of the same words."""

    def __init__(self, tag: str, own: Iterable[tuple[str, Rule]] = ()) -> None:
        """A language that has no cues of its own gets the English ones."""
        english = language_file("en.cues")
        data = english if tag == "en" else language_file(f"{tag}.cues") or english
        lists = {name: data["words"].get(name, "").split() for name in english["words"]}
        self.words = {
            name: frozenset(chain.from_iterable(map(_lemmas, words)))
            for name, words in lists.items()
        }
        self._patterns: dict[str, list[tuple[Slots, Rule]]] = {}
        for group in data["cues"]:
            patterns = re.split(r"[,\n]", group.pop("phrases"))
            for slots in (_slots(pattern, lists) for pattern in patterns):
                for word in _first_words(slots):
                    self._patterns.setdefault(word, []).append((slots, Rule(**group)))
        self._own: dict[str, dict[Words, list[Rule]]] = {}
        for cue, rule in own:
            phrase = tokenise(cue).lemmas
            self._own.setdefault(phrase[0], {}).setdefault(phrase, []).append(rule)
        self.first_words = frozenset([*self._patterns, *self._own])
        self._expanded: dict[str, dict[Words, list[Rule]]] = {}

    def matches(self, lemmas: Words, start: int) -> list[tuple[int, list[Rule]]]:
        """The end and the rules of each phrase that starts at this token, the longest first."""
        phrases = self._expanded.get(lemmas[start]) or self._expand(lemmas[start])
        found = []
        for end in range(start + 1, len(lemmas) + 1):
            if (rules := phrases.get(lemmas[start:end])) is None:
                break
            if rules:
                found.append((end, rules))
        return found[::-1]

    def _expand(self, word: str) -> dict[Words, list[Rule]]:
        """The rules of each phrase that starts with this word. A mere prefix has an empty list.

        Expanding all the patterns at once would slow every command's start.
        """
        phrases: dict[Words, list[Rule]] = {}
        for slots, rule in self._patterns.get(word, []):
            first = [choice for choice in slots[0] if choice[:1] in ((word,), ())]
            for choices in product(first, *slots[1:]):
                if (phrase := sum(choices, ()))[:1] == (word,):
                    rules = phrases.setdefault(phrase, [])
                    rules.insert(0 if rule.only else len(rules), rule)  # The more specific first.
        phrases |= self._own.get(word, {})
        prefixes: dict[Words, list[Rule]] = {p[:n]: [] for p in phrases for n in range(1, len(p))}
        self._expanded[word] = prefixes | phrases
        return self._expanded[word]


def save_cues(folder: Path, cues: Sequence[tuple[str, Rule]]) -> None:
    rows = [
        {"cue": cue, "assertion": rule.assertion, "direction": rule.direction, "reach": rule.reach}
        for cue, rule in cues
    ]
    stored = json.dumps({"version": VERSION, "cues": rows}, ensure_ascii=False, indent=1)
    (folder / STORED).write_text(stored, encoding="utf-8")


def load_cues(folder: Path) -> list[tuple[str, Rule]]:
    stored: dict[str, Any] = json.loads((folder / STORED).read_text(encoding="utf-8"))
    if stored["version"] > VERSION:
        raise KblinkError(f"{folder / STORED} was written by a newer kblink. Upgrade kblink.")
    return [(row.pop("cue"), Rule(**row)) for row in stored["cues"]]


@cache
def _lemmas(word: str) -> Words:
    return tokenise(word).lemmas


def _slots(pattern: str, lists: dict[str, list[str]]) -> Slots:
    """The choices at each place of a pattern such as "no [known] history|hx"."""
    slots = []
    for slot in pattern.split():
        choices = slot.strip("[]").split("|")
        words = [word for c in choices for word in (lists[c[1:]] if c[0] == "$" else [c])]
        slots.append([*map(_lemmas, words), *([()] if slot[0] == "[" else [])])
    return slots


def _first_words(slots: Slots) -> set[str]:
    words: set[str] = set()
    for choices in slots:
        words.update(choice[0] for choice in choices if choice)
        if () not in choices:
            break
    return words
