"""Reads what a text asserts of each mention, such as that it is denied or is a relative's."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self, get_args

from kblink.results import Assertion
from kblink.text.assertion_cues import Lexicon, load_cues
from kblink.text.assertion_layout import Layout
from kblink.text.assertion_matching import Cue, find_cues
from kblink.text.assertion_names import has_name, own_cues
from kblink.text.assertion_scope import Scopes
from kblink.text.folding import singular
from kblink.text.tokens import tokenise

_PRECEDENCE: tuple[Assertion, ...] = get_args(Assertion)
_MOST_INSIDE = 16
"""Only so many cues are read inside one mention, which may be a whole text."""


class Asserted(NamedTuple):
    """What a text says of one mention."""

    assertion: Assertion
    cues: tuple[tuple[int, int], ...]
    """The offsets of the cues that decided it. An affirmed mention has none."""


AFFIRMED = Asserted("affirmed", ())


class AssertionReader:
    """Finds cues, such as "denies" or "FHx:", and the mentions in their scopes."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon

    @classmethod
    def load(cls, folder: Path | None, language: str = "en") -> Self:
        """A reader with a language's cues, and the user's own that are stored in `folder`."""
        return cls(_built_in(language) if folder is None else Lexicon(language, load_cues(folder)))

    def read(
        self,
        text: str,
        spans: Sequence[tuple[int, int]],
        names: Callable[[int], Sequence[str]] = lambda at: (),
    ) -> list[Asserted]:
        """What the text asserts of each span. `names(i)` gives the names of span i's entity."""
        if not spans or self._lexicon.first_words.isdisjoint(tokenise(text).lemmas):
            return [AFFIRMED] * len(spans)
        layout, names = Layout(text, self._lexicon.words), cache(names)
        mentions = [
            range(bisect_right(layout.ends, start), bisect_left(layout.starts, end))
            for start, end in spans
        ]
        found = find_cues(layout, self._lexicon)
        inside = _inside(mentions, list(filter(_is_real, found)))
        own = {
            cue
            for at, cues in inside.items()
            for cue in own_cues(layout, mentions[at], cues, names(at))
        }
        # A heading may be a name too, and still holds for what is under it.
        found = [cue for cue in found if cue not in own or cue.rule.reach == "section"]
        scopes = Scopes(layout, found, {mention.start for mention in mentions})
        scope_of = {cue: scopes.of(cue) for cue in found if _is_real(cue)}

        holding: dict[int, list[Cue]] = {}
        for at, cue in _covered(mentions, scope_of):
            mention = mentions[at]
            if cue.is_forward and scopes.is_aside(cue, mention.start):
                continue
            words = layout.lemmas[mention.start : mention.stop]
            if cue.rule.sense != "normal" or _names_a_fault(words, names(at)):
                holding.setdefault(at, []).append(cue)
        for at, cues in inside.items():
            for cue in filter(scope_of.__contains__, cues):
                if _holds_inside(layout, mentions[at], cue, scope_of[cue], names(at)):
                    holding.setdefault(at, []).append(cue)
        return [
            _decide(layout, holding[at]) if at in holding else AFFIRMED for at in range(len(spans))
        ]

    def cues(self, text: str) -> list[tuple[int, int]]:
        """The offsets of each cue in a short text that has words in its scope."""
        is_bare = text.isascii() and text.replace(" ", "").isalpha()  # It needs no tokeniser.
        words = map(singular, text.lower().split()) if is_bare else tokenise(text).lemmas
        if self._lexicon.first_words.isdisjoint(words):
            return []
        layout = Layout(text, self._lexicon.words)
        found = find_cues(layout, self._lexicon)
        scopes = Scopes(layout, found, set())
        real = (cue for cue in found if _is_real(cue) and any(map(layout.is_word, scopes.of(cue))))
        return [_offsets(layout, cue) for cue in real]


@cache
def _built_in(language: str) -> Lexicon:
    return Lexicon(language)


def _is_real(cue: Cue) -> bool:
    return cue.rule.assertion in _PRECEDENCE


def _inside(mentions: list[range], cues: list[Cue]) -> dict[int, list[Cue]]:
    """The cues that overlap each mention that has any, by the mention's number."""
    starts, ends = [cue.start for cue in cues], [cue.end for cue in cues]
    inside = {}
    for at, mention in enumerate(mentions):
        first, last = bisect_right(ends, mention.start), bisect_left(starts, mention.stop)
        if first < last:
            inside[at] = cues[first : min(last, first + _MOST_INSIDE)]
    return inside


def _covered(mentions: list[range], scopes: dict[Cue, range]) -> Iterator[tuple[int, Cue]]:
    """Each mention's number, with each cue whose scope holds the mention's nearer end."""
    by_first = sorted((mention.start, at) for at, mention in enumerate(mentions))
    by_last = sorted((mention.stop - 1, at) for at, mention in enumerate(mentions))
    for cue, scope in scopes.items():
        edges = by_first if cue.is_forward else by_last
        for _, at in edges[bisect_left(edges, (scope.start,)) : bisect_left(edges, (scope.stop,))]:
            yield at, cue


def _names_a_fault(words: Sequence[str], names: Sequence[str]) -> bool:
    """Whether "normal" can deny the entity: Abnormal gait in "normal gait", but not Gait."""
    return bool(names) and not has_name(words, names)


def _holds_inside(
    layout: Layout, mention: range, cue: Cue, scope: range, names: Sequence[str]
) -> bool:
    """Whether a cue in a mention speaks of it: "palate not high", but not "fever without rash"."""
    words = [at for at in mention if layout.is_word(at) and not cue.start <= at < cue.end]
    if not words or not scope:
        return False
    if words[0] >= cue.end if cue.is_forward else words[-1] < cue.start:  # "no fever", "fever (-)"
        is_reached, others = True, []
    else:
        is_reached = words[-1 if cue.is_forward else 0] in scope
        others = [at for at in words if at not in scope]
    if cue.rule.sense == "normal":
        return is_reached and _names_a_fault([layout.lemmas[at] for at in words], names)
    return is_reached and not has_name([layout.lemmas[at] for at in others], names)


def _decide(layout: Layout, cues: list[Cue]) -> Asserted:
    said = {cue.rule.assertion for cue in cues}
    assertion = next(assertion for assertion in _PRECEDENCE if assertion in said)
    deciding = {_offsets(layout, cue) for cue in cues if cue.rule.assertion == assertion}
    return Asserted(assertion, tuple(sorted(deciding)))


def _offsets(layout: Layout, cue: Cue) -> tuple[int, int]:
    return layout.starts[cue.start], layout.ends[cue.end - 1]
