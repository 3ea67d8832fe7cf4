"""Reads one item of a cell as one concept: which of its words to look up, and what it asserts."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from kblink.engine.channels.exact import equal_aliases
from kblink.engine.decide import Concept, Prediction
from kblink.engine.spans import as_phrase
from kblink.index.aliases import Alias, Form
from kblink.index.texts import TextIndex
from kblink.kb.texts import LABEL
from kblink.results import Assertion
from kblink.system.memory import CACHE_SIZE
from kblink.text.assertion import AssertionReader
from kblink.text.cell_words import cell_words
from kblink.text.cells import Cell, Core, Item, Kind, Piece
from kblink.text.language import ENGLISH
from kblink.text.normal_forms import stem
from kblink.text.spans import Span
from kblink.text.tokens import normal_words

RIVALS = 5
"""The names of this many of the best entities say whether a detail tells entities apart."""
_LEAST_FIT = 0.1
"""Below this confidence, fitting a little better than another reading means nothing."""


class MappedItem(NamedTuple):
    """Some words of a cell, with what they were mapped to."""

    core: Core
    prediction: Prediction
    is_known: bool
    """Whether they are a name or a label of the best entity."""
    assertion: Assertion = "affirmed"
    is_stated: bool = False
    """Whether a name or a label has these very words, cues and all."""

    @property
    def entity(self) -> int | None:
        return next(iter(self.prediction.scores), None)

    @property
    def confidence(self) -> float:
        return self.prediction.confidence

    def concept(self, typed: str) -> Concept:
        start, end, text, _ = self.core
        read_as = "" if text == typed else text
        return Concept(self.prediction, start, end, self.assertion, self.is_stated, read_as)


class ItemReader:
    """Reads the items of one cell. `predictions` is filled in with the texts that it asks for."""

    def __init__(
        self, cell: Cell, span: Span, index: TextIndex, assertions: AssertionReader
    ) -> None:
        self.cell, self._span, self.index, self._assertions = cell, span, index, assertions
        self.predictions: dict[str, Prediction] = {}
        self._aliases: dict[str, list[Alias]] = {}
        self._stated: dict[Item, Core | None] = {}
        self._cores: dict[Item, list[Core]] = {}

    def span(self, text: str) -> Span:
        return as_phrase(text, self._span, self.index)

    def aliases(self, text: str) -> list[Alias]:
        if text not in self._aliases:
            self._aliases[text] = equal_aliases(self.index, self.span(text).expanded)
        return self._aliases[text]

    def names(self, entity: int | None) -> list[str]:
        return [] if entity is None else self.index.names_of(entity)

    def stated(self, item: Item) -> Core | None:
        """The most of an item's words that are a name or a label, if more than its core."""
        if item not in self._stated:
            self._stated[item] = self._find_stated(item)
        return self._stated[item]

    def _find_stated(self, item: Item) -> Core | None:
        typed, bare = self.cell.as_typed(item), self.cell.core(item)
        if bare is None or bare.text == typed.text:
            if self.is_name(typed.text):
                return typed
            if bare is None or not (bare.dropped or "/" in bare.text):
                return None
        cues = [piece for piece in bare.dropped if piece.kind == Kind.CUE]
        # "?seizure" is a spelling of Seizure only because punctuation is ignored.
        marks = [piece for piece in cues if not normal_words(piece.text)]
        worded = [piece for piece in bare.dropped if piece not in marks]
        kinds = ([p for p in worded if p.kind == kind] for kind in (Kind.DETAIL, Kind.CUE))
        cores = [self.cell.core(item, kept) for kept in [worded, *kinds, *([p] for p in worded)]]
        for core in dict.fromkeys([typed, *cores]):
            if core and core.text != bare.text and self.is_name(core.text):
                has_mark = any(core.start <= mark.start < core.end for mark in marks)
                is_lost = has_mark or normal_words(core.text) == normal_words(bare.text)
                if not is_lost or any(a.form == Form.TEXT for a in self.aliases(core.text)):
                    return core
        if "/" in bare.text:  # "Nausea/vomiting" is the name "Nausea and vomiting".
            spelt = bare.text.replace("/", f" {ENGLISH.conjunctions[0]} ")
            if not self.aliases(bare.text) and self.aliases(spelt):
                return bare._replace(text=" ".join(spelt.split()))
        if cues and cues[-1].end <= bare.start and _may_mean_a_lack(bare):
            names = (f"{lack} {bare.text}" for lack in sorted(cell_words().lists["lack_names"]))
            if not self.aliases(bare.text) and (name := next(filter(self.aliases, names), None)):
                return Core(self._with_cues(item, bare).start, bare.end, name)
        return None

    def cores(self, item: Item) -> list[Core]:
        """What to look up for an item whose own prediction is there: without cues, then with."""
        if item not in self._cores:
            self._cores[item] = self._find_cores(item)
        return self._cores[item]

    def _find_cores(self, item: Item) -> list[Core]:
        if stated := self.stated(item):
            return [stated]
        typed, bare = self.cell.as_typed(item), self.cell.core(item)
        if bare is None:
            return [typed]
        kept = self._in_names(bare, self.predictions[typed.text])
        cores = self.cell.core(item, kept) or bare, self._with_cues(item, bare, kept)
        return list(dict.fromkeys(cores))

    def read(self, item: Item) -> MappedItem:
        """The item as one concept. The predictions of its `cores` must be there."""
        bare, *rest = map(self.reading, self.cores(item))
        if self.stated(item):
            return self._as_stated(item, bare)
        if rest and bare.assertion != "affirmed" and self._has_own_cue(rest[0], bare):
            return rest[0]._replace(assertion=self.assertion_around(rest[0].core))
        return bare

    def reading(self, core: Core) -> MappedItem:
        prediction = self.predictions[core.text]
        entity = next(iter(prediction.scores), None)
        is_known = any(alias.entity == entity for alias in self.aliases(core.text))
        return MappedItem(core, prediction, is_known, self.assertion(core, entity))

    def assertion(self, core: Core, entity: int | None) -> Assertion:
        if not self.cell.has_cues:
            return "affirmed"
        spans = [(core.start, core.end)]
        return self._assertions.read(self.cell.text, spans, lambda _: self.names(entity))[0][0]

    def locate(self, entity: int) -> tuple[int, int, Assertion]:
        """The item that shares most words with an entity's names, and what it asserts of it."""
        names = list(map(content_stems, self.names(entity)))

        def shared(item: Item) -> int:
            words = content_stems(self.cell.as_typed(item).text)
            return max((len(words & name) for name in names), default=0)

        whole = self.cell.whole
        item = max(self.cell.items(), key=shared, default=whole)
        item = item if shared(item) == shared(whole) > 0 else whole
        if not (bare := self.cell.core(item)):
            return *self.cell.as_typed(item)[:2], "affirmed"
        said, is_name = self.assertion(bare, entity), self._is_named(bare, entity)
        cued = self._with_cues(item, bare)
        # "No energy" is Fatigue, which is not named by the words after the cue.
        is_lack = _means_a_lack(bare) or (_may_mean_a_lack(bare) and not shared(item))
        if bare.cues and not is_name and (is_lack or self.assertion(cued, entity) == "affirmed"):
            return cued.start, cued.end, self.assertion_around(cued)
        return bare.start, bare.end, said

    def is_name(self, text: str) -> bool:
        """Whether a text is a name or a label, other than a variant of a label of several."""
        aliases = self.aliases(text)
        is_variant = all(alias.kind == LABEL and alias.form != Form.TEXT for alias in aliases)
        return len({alias.entity for alias in aliases}) == 1 if is_variant else True

    def _with_cues(self, item: Item, bare: Core, kept: Sequence[Piece] = ()) -> Core:
        """An item's core with its cues put back."""
        cues = [piece for piece in bare.dropped if piece.kind == Kind.CUE]
        if _means_a_lack(bare):  # "Could" belongs with its "not".
            firsts = {phrase.split()[0] for phrase in cell_words().lists["lack_phrases"]}
            cues += [piece for piece in bare.dropped if piece.text in firsts]
        return self.cell.core(item, [*kept, *cues]) or bare

    def _as_stated(self, item: Item, stated: MappedItem) -> MappedItem:
        """A cue in a name asserts nothing. One in a label may: "no fever", labelled as Fever."""
        bare, is_whole = self.cell.core(item), stated.core[:2] == self.cell.as_typed(item)[:2]
        is_label = all(alias.kind == LABEL for alias in self.aliases(stated.core.text))
        if is_label and is_whole and bare and bare.cues:
            is_named = self._is_named(bare, stated.entity)
            said = self.assertion(bare, stated.entity) if is_named else "affirmed"
            return stated._replace(assertion=said, is_stated=True)
        return stated._replace(assertion=self.assertion_around(stated.core))

    def assertion_around(self, core: Core) -> Assertion:
        """What is asserted of some words by the cues outside them."""
        if not self.cell.has_cues:
            return "affirmed"
        text = self.cell.text
        masked = text[: core.start] + "x" * (core.end - core.start) + text[core.end :]
        return self._assertions.read(masked, [(core.start, core.end)])[0].assertion

    def assertion_of_description(self, opening: Core) -> Assertion:
        """What is asserted of a long text, by the cues before its first words."""
        has_cue = any(p.kind == Kind.CUE and p.end <= opening.start for p in opening.dropped)
        return (
            self.assertion_around(opening) if has_cue and not _means_a_lack(opening) else "affirmed"
        )

    def _is_named(self, core: Core, entity: int | None) -> bool:
        return content_stems(core.text) in map(content_stems, self.names(entity))

    def _has_own_cue(self, cued: MappedItem, bare: MappedItem) -> bool:
        """Whether the cue is part of what is meant, as in "no appetite"."""
        is_in_name = cued.assertion != bare.assertion
        if bare.assertion != "negated":
            is_sure = cued.confidence >= min(bare.confidence, cued.prediction.threshold)
            return is_in_name and is_sure and not (bare.is_known and cued.entity == bare.entity)
        if self._is_named(bare.core, bare.entity):
            return False
        if _means_a_lack(bare.core):
            return True
        if bare.is_known or not _may_mean_a_lack(bare.core):
            return False
        if is_in_name:
            return cued.entity == bare.entity or cued.confidence >= bare.confidence / 2
        return cued.entity != bare.entity and cued.confidence > max(bare.confidence, _LEAST_FIT)

    def _in_names(self, bare: Core, typed: Prediction) -> list[Piece]:
        """Those of the details and fillers that the KB's names use to tell such entities apart."""
        pieces = [piece for piece in bare.dropped if piece.kind in (Kind.DETAIL, Kind.WORD)]
        if not pieces:
            return []
        rest, is_named = content_stems(bare.text), bool(self.aliases(bare.text))
        names = (name for entity in list(typed.scores)[:RIVALS] for name in self.names(entity))
        close = [name for name in names if 2 * len(rest & content_stems(name)) > len(rest)]
        return [p for p in pieces if any(_has(name, p, any_value=not is_named) for name in close)]


@lru_cache(maxsize=CACHE_SIZE)
def content_stems(text: str) -> frozenset[str]:
    """The stems of a text's normal words, without function words."""
    return frozenset(stem(w) for w in normal_words(text) if w not in ENGLISH.function_words)


def _may_mean_a_lack(core: Core) -> bool:
    return _means_a_lack(core) or cell_words().lists["lack_cues"].issuperset(core.cues)


def _means_a_lack(core: Core) -> bool:
    end = max(
        (p.end for p in core.dropped if p.kind == Kind.CUE and p.end <= core.start), default=0
    )
    before = "".join(f" {piece.text}" for piece in core.dropped if piece.end <= end)
    return any(before.endswith(f" {phrase}") for phrase in cell_words().lists["lack_phrases"])


def _has(name: str, piece: Piece, any_value: bool) -> bool:
    """Whether a name has this detail or filler or, with `any_value`, a number of the same kind."""
    if (words := content_stems(piece.text)) and words <= content_stems(name):
        return True
    if not (numbers := _numbers(words)) or not _numbers(content_stems(name)):
        return False
    same_kind = (m[0] for m in cell_words().details(name) if m.lastgroup == piece.detail)
    theirs = [each for found in same_kind if (each := _numbers(content_stems(found)))]
    return numbers in theirs or (any_value and bool(theirs))


def _numbers(words: Iterable[str]) -> Sequence[str]:
    return sorted(filter(str.isdecimal, words))
