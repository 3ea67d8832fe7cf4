"""The layout of a typed cell: its items, and the details, filler and cues around each concept."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import IntEnum, auto
from itertools import groupby
from typing import NamedTuple

from kblink.text.cell_words import CellWords
from kblink.text.folding import plain_punctuation

_PIECE = re.compile(
    r"""(?P<bullet> (?<![^\n]) [ ]* (?:\d\d?[.)]|[-*•]) (?=[ ]) | (?<=[ ])\d\)(?=[ ]) )
    | (?P<present> (?<=[a-z]{4})[ ]?\(\+\) | (?<!\w)\(\+\)(?=[ ][a-z]{4}) )
    | (?P<word> \([-+]\)
      | \w{1,2}(?:[/&]\w{1,2})+(?!\w)                        # I/O, R&D
      | (?:[A-Z]{1,4}|\w*\d)-(?![^\s,;])                     # A minus, as in HER2-
      | (?:(?<!\w)[-+.](?=\d)|[<>≤≥][ ]?)? \w+ (?:(?:'|(?<=\d)[.,/](?=\d))\w+)* (?:[+\#%]+(?!\w))? )
    | (?P<conjunction> [/&+] )
    | (?P<separator> [,;|\n\t•、。] | (?<=\w{4})[.!](?=[ ]) | (?<=[ ])[-—]+(?=[ ]) )
    | (?P<mark> \S )""",
    re.VERBOSE,
)
_SPACES = dict.fromkeys([0xA0, *range(0x2000, 0x200B), 0x202F, 0x3000], " ")
_BRACKETS = {"(": 1, "[": 1, ")": -1, "]": -1}


class Kind(IntEnum):
    WORD = auto()
    MARK = auto()
    DETAIL = auto()
    """A duration, date, count or dose."""
    CUE = auto()
    """A word or sign that says what is asserted, such as "denies"."""
    FILLER = auto()
    """Never part of a concept, as a list's bullet is not."""
    SEPARATOR = auto()
    CONJUNCTION = auto()
    ATTACHER = auto()


_JOINS = Kind.SEPARATOR, Kind.CONJUNCTION, Kind.ATTACHER
_BY_GROUP = {"bullet": Kind.FILLER, "present": Kind.FILLER} | {k.name.lower(): k for k in Kind}
_BY_LIST = {"conjunctions": Kind.CONJUNCTION, "joiners": Kind.SEPARATOR, "attachers": Kind.ATTACHER}


class Piece(NamedTuple):
    """A word, a mark, or a phrase of the word lists."""

    start: int
    end: int
    kind: Kind
    text: str
    """In lower case."""
    detail: str = ""
    """Which kind of detail it is."""


class Item(NamedTuple):
    """Some consecutive pieces, which may say one concept."""

    pieces: tuple[Piece, ...]
    join: Kind | None = None
    """What stands between it and the item before."""


class Core(NamedTuple):
    """What is left of an item to look up."""

    start: int
    end: int
    text: str
    dropped: tuple[Piece, ...] = ()
    """The details, filler and cues that were left out."""

    @property
    def cues(self) -> list[str]:
        return [piece.text for piece in self.dropped if piece.kind == Kind.CUE]


class Cell:
    """A text cut into pieces. Offsets count code points of the text as it was given."""

    def __init__(self, text: str, cues: Sequence[tuple[int, int]], words: CellWords) -> None:
        self.text, self.has_cues, self._lists = text, bool(cues), words.lists
        self._cores: dict[tuple[int, ...], Core | None] = {}
        self.whole = Item(
            tuple(_with_cues(_pieces(plain_punctuation(text).translate(_SPACES), words), cues))
        )

    def is_tidy(self) -> bool:
        """Whether the text is no list, and has nothing to leave out."""
        pieces = self.whole.pieces
        if not pieces or any(piece.kind not in (Kind.WORD, Kind.MARK) for piece in pieces):
            return not pieces
        return self.core(self.whole) in (None, self.as_typed(self.whole))

    def items(self) -> list[Item]:
        """The items of the list. A cue or a detail between two words also ends one."""
        items: list[Item] = []
        for run in (run for item in self._between_joins() for run in _runs(item)):
            if (core := self.core(run)) is None:
                if items and not any(piece.kind == Kind.CUE for piece in run.pieces):
                    items.append(self.joined(items.pop(), run))  # "Ibuprofen, 200 mg"
            elif core.text.lower() not in self._lists["placeholders"]:
                items.append(run)
        merged: list[Item] = []
        for item, following in zip(items, [*items[1:], None], strict=False):
            is_coordinated = following is not None and following.join == Kind.CONJUNCTION
            if merged and self.is_qualifier(item) and not is_coordinated:
                item = self.joined(merged.pop(), item)
            merged.append(item)
        return merged

    def joined(self, first: Item, last: Item) -> Item:
        """One item, from the start of one to the end of another."""
        start, end = first.pieces[0].start, last.pieces[-1].end
        return Item(tuple(p for p in self.whole.pieces if start <= p.start < end), first.join)

    def is_qualifier(self, item: Item) -> bool:
        core = self.core(item)
        return bool(core and self._lists["qualifiers"].issuperset(core.text.lower().split()))

    def as_typed(self, item: Item) -> Core:
        start, end = item.pieces[0].start, item.pieces[-1].end
        return Core(start, end, " ".join(self.text[start:end].split()))

    def core(self, item: Item, kept: Collection[Piece] = ()) -> Core | None:
        """An item without its details, and the filler and cues at its ends, but for those `kept`.

        None if no word is left.
        """
        key = item.pieces[0].start, item.pieces[-1].end, *(piece.start for piece in kept)
        if key not in self._cores:
            self._cores[key] = self._core(item.pieces, kept)
        return self._cores[key]

    def _core(self, pieces: Sequence[Piece], kept: Collection[Piece]) -> Core | None:
        first = self._edge(pieces, kept, "openers")
        last = len(pieces) - self._edge(pieces[first:][::-1], kept, "closers")
        if first >= last:
            return None
        depth = sum(_BRACKETS.get(piece.text, 0) for piece in pieces[first:last])
        last += depth > 0 and last < len(pieces) and pieces[last].text in (")", "]")
        first -= depth < 0 and first > 0 and pieces[first - 1].text in ("(", "[")
        inner = pieces[first:last]
        gaps = [piece for piece in inner if piece.kind == Kind.DETAIL and piece not in kept]
        starts = [inner[0].start, *(gap.end for gap in gaps)]
        ends = [*(gap.start for gap in gaps), inner[-1].end]
        text = " ".join(self.text[start:end] for start, end in zip(starts, ends, strict=True))
        outer = (*pieces[:first], *gaps, *pieces[last:])
        dropped = tuple(p for p in outer if p.kind not in (Kind.MARK, Kind.SEPARATOR))
        return Core(starts[0], ends[-1], " ".join(text.split()), dropped)

    def _edge(self, pieces: Sequence[Piece], kept: Collection[Piece], fillers: str) -> int:
        """How many of the first pieces say nothing of the concept."""
        count, has_reason = 0, False
        for at, piece in enumerate(pieces):
            is_strong = piece.kind in (Kind.DETAIL, Kind.CUE, Kind.FILLER)
            is_strong |= piece.text in self._lists[fillers]
            is_weak = piece.kind == Kind.MARK or piece.text in self._lists[f"weak_{fillers}"]
            if piece in kept or not (is_strong or is_weak or piece.kind != Kind.WORD):
                return count
            has_reason |= is_strong
            if has_reason or (count == at and not is_weak):
                count = at + 1
        return count

    def _between_joins(self) -> Iterator[Item]:
        """The stretches between separators. None inside brackets counts."""
        pieces: list[Piece] = []
        depth, join = 0, None
        for piece in self.whole.pieces:
            depth = max(0, depth + _BRACKETS.get(piece.text, 0))
            if piece.kind not in _JOINS or depth:
                pieces.append(piece)
                continue
            if pieces:
                yield Item(tuple(pieces), join)
                pieces, join = [], None
            join = Kind.CONJUNCTION if join == Kind.CONJUNCTION else piece.kind
        if pieces:
            yield Item(tuple(pieces), join)


def _runs(item: Item) -> Iterator[Item]:
    """An item cut before each cue that follows a word, and after a detail or a bracketed sign."""
    pieces, first, join = item.pieces, 0, item.join
    for at in range(1, len(pieces)):
        before, piece = pieces[at - 1], pieces[at]
        has_word = any(each.kind == Kind.WORD for each in pieces[first:at])
        opens = piece.kind == Kind.CUE and before.kind == Kind.WORD and before.end < piece.start
        closes = before.kind == Kind.DETAIL or (
            before.kind != Kind.WORD and before.text.strip() in ("(-)", "(+)")
        )
        is_followed = any(each.kind == Kind.WORD for each in pieces[at:])
        if has_word and is_followed and (closes or (opens and piece.text != "(-)")):
            yield Item(pieces[first:at], join)
            first, join = at, Kind.ATTACHER
    yield Item(pieces[first:], join)


def _pieces(text: str, words: CellWords) -> list[Piece]:
    def plain(start: int, end: int) -> Iterator[Piece]:
        for found in _PIECE.finditer(text, start, end):
            yield Piece(*found.span(), _BY_GROUP[str(found.lastgroup)], found[0].lower())

    def phrases(start: int, end: int) -> Iterator[Piece]:
        for found in words.phrases.finditer(text, start, end):
            yield from plain(start, found.start())
            phrase, start = found[0].lower(), found.end()
            kinds = (kind for name, kind in _BY_LIST.items() if phrase in words.lists[name])
            yield Piece(*found.span(), next(kinds, Kind.WORD), phrase)
        yield from plain(start, end)

    pieces: list[Piece] = []
    done = 0
    for found in words.details(text):
        pieces += phrases(done, found.start())
        pieces.append(Piece(*found.span(), Kind.DETAIL, found[0].lower(), str(found.lastgroup)))
        done = found.end()
    pieces += phrases(done, len(text))
    # With nothing on one side, a word joins nothing: "Galaxy Plus".
    at = [piece.start for piece in pieces if piece.kind == Kind.WORD] or [0]
    return [
        piece._replace(kind=Kind.WORD)
        if piece.kind == Kind.SEPARATOR
        and piece.text.isalpha()
        and not at[0] < piece.start < at[-1]
        else piece
        for piece in pieces
    ]


def _with_cues(pieces: Iterable[Piece], cues: Sequence[tuple[int, int]]) -> Iterator[Piece]:
    """The pieces, with those that lie in one cue made one. A detail stays a detail."""

    def cue_of(piece: Piece) -> tuple[int, int] | None:
        overlapping = (cue for cue in cues if cue[0] < piece.end and piece.start < cue[1])
        return None if piece.kind == Kind.DETAIL else next(overlapping, None)

    for cue, group in groupby(pieces, cue_of):
        if cue is None:
            yield from group
        else:
            inside = list(group)
            text = " ".join(piece.text for piece in inside)
            yield Piece(inside[0].start, inside[-1].end, Kind.CUE, text)
