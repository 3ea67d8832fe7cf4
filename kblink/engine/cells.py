"""The span stage of `map`: the concepts in cells as people type them."""

from collections.abc import Callable, Sequence

from kblink.engine.cell_items import RIVALS, ItemReader
from kblink.engine.cell_lists import ListReader
from kblink.engine.channels.exact import equal_aliases
from kblink.engine.decide import PLACEHOLDER, Concept, Phrase, Prediction
from kblink.engine.spans import as_phrase
from kblink.index.aliases import Form
from kblink.index.texts import TextIndex
from kblink.results import Assertion
from kblink.text.assertion import AssertionReader
from kblink.text.cell_words import cell_words
from kblink.text.cells import Cell, Kind
from kblink.text.markup import with_tags_blanked
from kblink.text.normal_forms import same_text
from kblink.text.spans import Span

Predict = Callable[[Sequence[Span], int], list[Prediction]]
"""Ranks phrases, to a depth."""

_LONGEST_CELL = 1000
_FEW_PHRASES = 32
"""Up to so many, a call of the ranker costs more than the items that are ranked in vain."""


class CellReader:
    """Reads phrases whole and, where they are untidy, in the other ways that they allow."""

    def __init__(self, index: TextIndex, assertions: Callable[[], AssertionReader]) -> None:
        """A phrase that is a name needs no cues, so their reader is loaded when it is asked for."""
        self._index, self._assertions = index, assertions

    def read(
        self, texts: Sequence[str], spans: Sequence[Span], predict: Predict, top: int
    ) -> list[Phrase]:
        """The concepts in each text. `spans` are the texts as whole phrases."""
        depth = max(top, RIVALS)
        likely = self._likely_items(texts, spans) if len(spans) <= _FEW_PHRASES else []
        wholes = predict([*spans, *likely], depth)[: len(spans)]
        phrases = list(map(_as_one, texts, wholes))
        untidy: dict[tuple[str, Span], ListReader | None] = {}
        for at, (text, span, whole) in enumerate(zip(texts, spans, wholes, strict=True)):
            if whole.is_named or not span.text or (text, span) in untidy:
                continue
            is_placeholder = self._is_placeholder(span) and not whole.is_one_thing
            cell = None if is_placeholder else self._list_reader(text, span, whole)
            if is_placeholder or (cell and _has_only_details(cell.reader)):
                phrases[at] = _as_one(text, PLACEHOLDER)
            else:
                untidy[text, span] = cell
        cells = {key: cell for key, cell in untidy.items() if cell}
        for texts_of in (ListReader.first_texts, ListReader.second_texts) if cells else ():
            _look_up([(cell.reader, texts_of(cell)) for cell in cells.values()], predict, depth)
        read = {key: _phrase(cell, key[1].text) for key, cell in cells.items()}
        return list(map(read.get, zip(texts, spans, strict=True), phrases)) if read else phrases

    def locate(self, text: str, entity: int) -> tuple[int, int, Assertion]:
        """Where a text says an entity that it is known to mean, and what it asserts of it."""
        cell = self._cell(text)
        if not cell.whole.pieces:
            return 0, len(text), "affirmed"
        reader = ItemReader(cell, Span.of(text, "", 0, 0), self._index, self._assertions())
        return reader.locate(entity)

    def _likely_items(self, texts: Sequence[str], spans: Sequence[Span]) -> list[Span]:
        """What reading these cells will probably look up. The ranker keeps it until then."""
        likely = []
        for text, span in zip(texts, spans, strict=True):
            is_record = span.context or self._index.entities.attribute_kinds
            if is_record or cell_words().is_plain(text.strip(" ")):
                continue
            is_named = any(a.form == Form.TEXT for a in equal_aliases(self._index, span.expanded))
            if not is_named and not (cell := self._cell(text)).is_tidy():
                items = [cell.whole, *cell.items()]
                cores = filter(None, [*map(cell.as_typed, items), *map(cell.core, items)])
                likely += [as_phrase(core.text, span, self._index) for core in cores]
        return likely

    def _is_placeholder(self, span: Span) -> bool:
        if not cell_words().is_placeholder(span.expanded):
            return False
        spellings = span.expanded, span.expanded.rstrip(".")
        return all(a.form != Form.TEXT for s in spellings for a in equal_aliases(self._index, s))

    def _list_reader(self, text: str, span: Span, whole: Prediction) -> ListReader | None:
        if whole.is_one_thing or self._index.entities.attribute_kinds:
            if not self._has_outer_cue(text, whole):  # It is one record, whatever its commas.
                return None
        elif cell_words().is_plain(text.strip(" ")) and not self._assertions().cues(text):
            return None
        if (cell := self._cell(text)).is_tidy():
            return None
        reader = ItemReader(cell, span, self._index, self._assertions())
        reader.predictions[cell.as_typed(cell.whole).text] = whole
        return ListReader(reader)

    def _has_outer_cue(self, text: str, whole: Prediction) -> bool:
        """Whether a text has a cue that no name of its best entity has, as "& Sons" may."""
        cues = [same_text(text[start:end]) for start, end in self._assertions().cues(text)]
        names = self._index.names_of(next(iter(whole.scores))) if cues and whole.scores else []
        return any(all(f" {cue} " not in f" {same_text(name)} " for name in names) for cue in cues)

    def _cell(self, text: str) -> Cell:
        text = with_tags_blanked(text[: len(text) - len(text.lstrip()) + _LONGEST_CELL])
        return Cell(text, self._assertions().cues(text), cell_words())


def _has_only_details(reader: ItemReader) -> bool:
    """Whether a cell is nothing but details and filler, as "x3 days" is, and like no name."""
    cell = reader.cell
    has_cue = any(piece.kind == Kind.CUE for piece in cell.whole.pieces)
    return cell.core(cell.whole) is None and not has_cue and not reader.aliases(cell.text)


def _look_up(wanted: list[tuple[ItemReader, list[str]]], predict: Predict, depth: int) -> None:
    """Give each reader the predictions that it lacks, all made in one batch."""
    new = [(r, text) for r, texts in wanted for text in texts if text not in r.predictions]
    found = predict([reader.span(text) for reader, text in new], depth)
    for (reader, text), prediction in zip(new, found, strict=True):
        reader.predictions[text] = prediction


def _as_one(text: str, prediction: Prediction) -> Phrase:
    return Phrase(Concept(prediction, len(text) - len(text.lstrip()), len(text.rstrip())))


def _phrase(cell: ListReader, typed: str) -> Phrase:
    whole, parts = cell.read()
    return Phrase(whole.concept(typed), [part.concept("") for part in parts])
