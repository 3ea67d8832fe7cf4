"""Reads a cell as a list of concepts, and chooses between that and reading it as one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import compress

from kblink.engine.cell_items import ItemReader, MappedItem, content_stems
from kblink.engine.decide import is_a_part
from kblink.index.texts import TextIndex
from kblink.text.cells import Core, Item, Kind
from kblink.text.language import ENGLISH
from kblink.text.normal_forms import same_text
from kblink.text.tokens import FUNCTION_LEMMAS, lemmas, normal_words

_LONGEST_ITEM = 7
"""In content words. A text with a longer item is a description, whatever its commas."""
_LONGEST_COMPOUND = 4
"""In items: "Ear, nose and throat disorder" has three."""
_LONGEST_CONJUNCT = 2
"""In words. A longer item shares none with its neighbour."""
_PROSE_SHARE = 0.2
"""A sentence in which more than this share are function words is a description too."""
_LIKELY, _PLAUSIBLE = 0.5, 0.25
_BACKGROUND = 3
"""An item that stands in the labels of this many entities names none of them."""
_SPANNING = 0.6
"""An entity whose name has words of several items needs this share of their least confidence."""


class ListReader:
    """The ways to read one cell. It asks for `first_texts`, then `second_texts`, then `read`s."""

    def __init__(self, reader: ItemReader) -> None:
        self.reader, self._cell = reader, reader.cell
        whole = self._cell.whole
        bare = self._cell.core(whole)
        is_one = reader.stated(whole) or (bare and reader.is_name(bare.text))
        self._all = [] if is_one else self._with_compounds(self._cell.items())
        self._bare = [self._cell.core(item) or self._cell.as_typed(item) for item in self._all]
        lengths = [len(content_stems(core.text)) for core in self._bare]
        words = [word for core in self._bare for word in lemmas(core.text)]
        function_words = sum(word in FUNCTION_LEMMAS for word in words)
        is_sentence = sum(lengths) > _LONGEST_ITEM or self._cell.text.rstrip().endswith(".")
        self._is_prose = max(lengths, default=0) > _LONGEST_ITEM or (
            is_sentence and function_words > max(2, _PROSE_SHARE * len(words))
        )
        self._lengths = [max(1, length) for length in lengths]
        is_name = [self._is_prose and reader.is_name(core.text) for core in self._bare]
        is_list = not self._is_prose or 2 * sum(compress(lengths, is_name)) >= sum(lengths)
        self._items = self._all if is_list and len(self._all) > 1 else []
        # A cue at either end of a description is more often a part of it.
        self._is_as_typed = self._is_prose and bool(bare and bare.cues)
        # Beside its one item, a cell may have a placeholder: "fever, n/a".
        self._whole = self._all[0] if len(self._all) == 1 and not self._is_prose else whole

    def first_texts(self) -> list[str]:
        return [self._cell.as_typed(item).text for item in [self._whole, *self._items]]

    def second_texts(self) -> list[str]:
        items = self._items if self._is_as_typed else [self._whole, *self._items]
        cores = [core for item in items for core in self.reader.cores(item)]
        return [core.text for core in cores + [c for each in self._completions for c in each]]

    def read(self) -> tuple[MappedItem, list[MappedItem]]:
        """The cell as one concept, and its parts if it is better read as several."""
        reader, typed = self.reader, self._cell.as_typed(self._whole)
        whole = reader.reading(typed) if self._is_as_typed else reader.read(self._whole)
        parts = [self._part(at) for at in range(len(self._items))]
        if self._is_list(whole, parts):
            return whole, parts
        same = [part for part in parts if part.entity == whole.entity]
        if parts and len(same) == len(parts) and all(part.is_known for part in parts):
            whole = max(whole, *same, key=lambda reading: reading.confidence)
        return self._with_assertion(whole, same), []

    def _with_compounds(self, items: list[Item]) -> list[Item]:
        """The items, with neighbours that together are a name made one: the longest first."""
        merged, first = [], 0
        while first < len(items):
            item, last = items[first], first
            for at in range(min(first + _LONGEST_COMPOUND, len(items)) - 1, first, -1):
                joined = self._cell.joined(item, items[at])
                core = self._cell.core(joined)
                if self.reader.stated(joined) or (core and self.reader.is_name(core.text)):
                    item, last = joined, at
                    break
            merged.append(item)
            first = last + 1
        return merged

    @cached_property
    def _completions(self) -> list[list[Core]]:
        return [self._completed(at) for at in range(len(self._items))]

    def _completed(self, at: int) -> list[Core]:
        """An item with the words that a neighbour may share: "short fingers and [short] toes"."""
        own = self._bare[at]
        if len(own.text.split()) > _LONGEST_CONJUNCT:
            return []
        is_name = bool(self.reader.aliases(own.text))
        is_name &= not self._cell.is_qualifier(self._items[at])
        named, guessed = [], []
        for step in (-1, 1):
            for words, is_coordinated in self._neighbour_words(at, step):
                shared = [
                    words[:n] if step < 0 else words[-n:] for n in range(len(words) - 1, 0, -1)
                ]
                texts = [" ".join([*s, own.text] if step < 0 else [own.text, *s]) for s in shared]
                if is_coordinated or not is_name:
                    named += [text for text in texts if self.reader.aliases(text)]
                if is_coordinated and not is_name:
                    guessed += texts[:1]
        return [own._replace(text=text) for text in named[:1] or dict.fromkeys(guessed)]

    def _neighbour_words(self, at: int, step: int) -> Iterator[tuple[list[str], bool]]:
        """The words of the longer items on one side, and whether a conjunction joins the list."""
        for other in range(at + step, len(self._items) if step > 0 else -1, step):
            low, high = sorted((at, other))
            if any(item.join == Kind.ATTACHER for item in self._items[low + 1 : high + 1]):
                return
            words = self._bare[other].text.split()
            if len(words) > 1:
                yield words, any(item.join == Kind.CONJUNCTION for item in self._items[low + 1 :])
            if len(words) > _LONGEST_CONJUNCT or high - low >= _LONGEST_COMPOUND:
                return

    def _part(self, at: int) -> MappedItem:
        best = self.reader.read(self._items[at])
        own = content_stems(self._bare[at].text)
        for completed in map(self.reader.reading, self._completions[at]):
            names = map(content_stems, self.reader.names(completed.entity))
            shared = content_stems(completed.core.text) - own
            has_both = any(name & own and name & shared for name in names)
            if completed.is_known or (has_both and completed.confidence > best.confidence):
                best = completed
        return best

    def _is_list(self, whole: MappedItem, parts: Sequence[MappedItem]) -> bool:
        """Whether the items are concepts of their own, and not the pieces of one."""
        found = [part for part in parts if is_a_part(part.prediction)]
        if len({(part.entity, part.assertion) for part in found}) < 2:
            is_missed = any(part.is_known and part.entity != whole.entity for part in found)
            is_one = len(found) == len(parts) or len(self._covered(whole, parts)) > 1
            return is_missed and not is_one and whole.confidence < _LIKELY
        if len({part.entity for part in found}) < 2:  # "No fever yesterday, fever today"
            return all(part.is_known for part in found)
        if self._is_compound(whole, parts):
            return False
        both = zip(parts, self._bare, strict=True)
        named = [part for part, bare in both if part.is_known and part.core[:3] == bare[:3]]
        if self._would_hide_a_part(whole, found):
            return True
        if self._is_address(whole, parts):
            return False
        if len(named) == len(parts):
            return True
        if self._is_spanned(whole, parts, named):
            return False
        return len({part.entity for part in found if _is_firm(part)}) > 1 or self._fit_better(
            whole, parts, bool(named)
        )

    def _would_hide_a_part(self, whole: MappedItem, found: Sequence[MappedItem]) -> bool:
        """Whether the whole would be accepted as one item's entity, though another has its own."""
        if whole.confidence < whole.prediction.threshold:
            return False
        background = self.reader.index.shared(background_items)
        words = frozenset().union(*map(content_stems, self.reader.names(whole.entity)))
        return any(part.entity == whole.entity for part in found) and any(
            # Where labels have such items, a short one is more often a place's code.
            (
                part.is_known and len(part.core.text) > 3
                if background
                else part.confidence >= _PLAUSIBLE
            )
            and part.entity != whole.entity
            and words.isdisjoint(content_stems(self.reader.cell.text[slice(*part.core[:2])]))
            and _item_key(part.core.text) not in background
            for part in found
        )

    def _is_address(self, whole: MappedItem, parts: Sequence[MappedItem]) -> bool:
        """Whether the text is a name among items that only place or describe it."""
        background = self.reader.index.shared(background_items)
        own = [part for part in parts if _item_key(part.core.text) not in background]
        known = {part.entity for part in own if part.is_known}
        if len(own) < len(parts):
            return len(known) < 2 or 2 * len(known) < len(parts)
        if len(parts) < 3 or whole.confidence < _PLAUSIBLE:
            return False
        firm = [part for part in parts if _is_firm(part)]
        if whole.confidence >= _LIKELY:
            return len(firm) < len(parts) and 2 * len(known) <= len(parts)
        return len(parts) - len(firm) >= max(2, len({part.entity for part in firm}))

    def _is_spanned(
        self, whole: MappedItem, parts: Sequence[MappedItem], named: Sequence[MappedItem]
    ) -> bool:
        """Whether the whole's entity is named across items, with no other name left over."""
        covered = [parts[at] for at in self._covered(whole, parts)]
        if len(covered) < 2 or {p.entity for p in named} - {p.entity for p in covered}:
            return False
        return whole.confidence >= _SPANNING * min(part.confidence for part in covered)

    def _fit_better(self, whole: MappedItem, parts: Sequence[MappedItem], has_name: bool) -> bool:
        """Whether the parts' mean confidence, weighted by their words, beats the whole's."""
        both = zip(self._lengths, parts, strict=True)
        fit = sum(length * part.confidence for length, part in both) / sum(self._lengths)
        # A conjunction is often inside a concept, where it leaves an item that fits nothing.
        has_commas = all(item.join == Kind.SEPARATOR for item in self._items[1:])
        is_attached = all(item.join == Kind.ATTACHER for item in self._items[1:])
        least = _LIKELY if is_attached or min(self._lengths) == 1 else _PLAUSIBLE
        if has_commas or (has_name and not is_attached):
            least = 0
        return fit > max(whole.confidence, _PLAUSIBLE) and all(p.confidence >= least for p in parts)

    def _covered(self, whole: MappedItem, parts: Sequence[MappedItem]) -> list[int]:
        """The most items that each give a word of their own to one name of the whole's entity."""
        if any(p.entity == whole.entity and p.core.text != b.text and p.is_known
               for p, b in zip(parts, self._bare, strict=True)):  # fmt: skip
            return []
        stems = [content_stems(core.text) for core in self._bare]
        own = [each.difference(*stems[:at], *stems[at + 1 :]) for at, each in enumerate(stems)]
        names = map(content_stems, self.reader.names(whole.entity))
        covered = ([at for at, words in enumerate(own) if words & name] for name in names)
        return max(covered, key=len, default=[])

    def _is_compound(self, whole: MappedItem, parts: Sequence[MappedItem]) -> bool:
        """Whether the whole's entity is the KB's own compound of the parts: "nausea, vomiting"."""
        if len({part.assertion for part in parts}) > 1 or whole.entity is None:
            return False
        words, names = content_stems(whole.core.text), self.reader.names(whole.entity)
        if any(item.join != Kind.ATTACHER for item in self._items[1:]):
            names = [n for n in names if "/" in n or set(ENGLISH.conjunctions) & {*normal_words(n)}]
        if words in map(content_stems, names):
            return True
        parents = self.reader.index.entities.parents
        is_parent = all(p.entity is not None and whole.entity in parents[p.entity] for p in parts)
        if is_parent and names and all(p.join == Kind.CONJUNCTION for p in self._items[1:]):
            return whole.confidence >= _PLAUSIBLE
        return whole.confidence >= _LIKELY and any(words <= content_stems(n) for n in names)

    def _with_assertion(self, whole: MappedItem, same: Sequence[MappedItem]) -> MappedItem:
        """The whole, with the assertion of the item that says its entity, if one does."""
        if len(self._all) < 2 and not self._is_prose:
            return whole
        names = [content_stems(name) for name in self.reader.names(whole.entity)]
        naming = [c for c in self._bare if any(n and n <= content_stems(c.text) for n in names)]
        said = [part.assertion for part in same if part.is_known or not naming]
        said = said or [self.reader.assertion(core, whole.entity) for core in naming]
        if not said and self._is_prose:  # Cues inside a description are part of it.
            said = [self.reader.assertion_of_description(self._bare[0])]
        if not said:
            return whole
        return whole._replace(assertion="affirmed" if "affirmed" in said else said[0])


def background_items(index: TextIndex) -> frozenset[str]:
    """The items that labels show beside several entities and never alone, as a country is."""
    rows = index.groups["labels"]
    entities: dict[str, set[int]] = defaultdict(set)
    alone = set()
    for entity, text in zip(index.entity[rows].tolist(), index.text.gather(rows), strict=True):
        if "," not in text:
            alone.add(_item_key(text))
            continue
        for item in text.split(","):
            entities[_item_key(item)].add(entity)
    return frozenset(item for item, seen in entities.items() if len(seen) >= _BACKGROUND) - alone


def _item_key(text: str) -> str:
    return same_text(text).strip(". ")


def _is_firm(part: MappedItem) -> bool:
    return part.is_known or (part.confidence >= _LIKELY and not part.prediction.review_reasons)
