"""CSV, TSV and plain lists, as people save them."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import polars as pl

from kblink.errors import KblinkError
from kblink.tables.header import HEAD, column_names, filled, find_header, matches
from kblink.tables.lines import MAX_LINE, skip_blanks

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))

_NO_SEPARATOR = "\uffff"
"""A table of one column has none, so its commas need no quotes. U+FFFF is not a character."""
_SAMPLE = 20_000
"""How many rows show whether the last columns, if they have no name, hold anything."""
_ORDINARY_WORDS = {"context", "start", "end", "candidates"}
"""Column names that are a phrase, and not a header, on the first line of a list."""


class _Record(NamedTuple):
    line: int
    cells: list[str]


class _Layout(NamedTuple):
    separator: str
    header: _Record
    body: list[list[str]]


def read_delimited(
    lines: Iterator[str], source: str, suffix: str, expect: Sequence[str], size: int
) -> Iterator[pl.DataFrame]:
    blanks, lines = skip_blanks(lines)
    head = list(islice(lines, 20 * HEAD))
    lines = chain(head, lines)
    layout = _layout(head, suffix, expect)
    if layout is None or (suffix in (".txt", "") and _is_list(layout, expect)):
        phrases = ([line.rstrip("\r\n")] for line in lines if line.strip())
        return _frames(phrases, ["text"], size)

    header = layout.header.cells
    separator = layout.separator if len(header) > 1 else _NO_SEPARATOR
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    skipped = layout.header.line - 1
    records = _records(islice(lines, skipped, None), separator, source, blanks + skipped, spaced)
    header = next(records).cells
    # In a table of one column, `""` is how a program writes a row whose text is empty.
    data = (r for r in records if "".join(r.cells).strip() or (len(header) == 1 and r.cells))
    sample = list(islice(data, _SAMPLE))
    width = len(header)
    while width > 1 and not any(
        "".join(row[width - 1 : width]).strip() for row in _all(header, sample)
    ):
        width -= 1
    rows = (_fitted(record, width, source) for record in chain(sample, data))
    return _frames(rows, column_names(header[:width], expect, source), size)


def _all(header: list[str], records: list[_Record]) -> Iterator[list[str]]:
    return chain([header], (record.cells for record in records))


def _layout(head: list[str], suffix: str, expect: Sequence[str]) -> _Layout | None:
    """The separator under which the header has the most expected names, and the rows fit it."""
    layouts = []
    for separator in ",;\t|" if suffix == ".csv" else "\t,;|":
        records: list[_Record] = []
        with suppress(csv.Error):
            reader = csv.reader(head, delimiter=separator)
            line = 1
            for cells in islice(reader, HEAD):
                records.append(_Record(line, cells))
                line = reader.line_num + 1
        if records and re.fullmatch(r"sep=.\s*", head[0]):  # Excel's hint.
            del records[0]
        rows = [record.cells for record in records]
        position = find_header(rows, expect)
        # A bar also joins lists, so it is a separator only on a name's word.
        if position is not None and (separator != "|" or matches(rows[position], expect)):
            body = [row for row in rows[position + 1 :] if filled(row)]
            layouts.append(_Layout(separator, records[position], body))

    def merit(layout: _Layout) -> tuple[int, bool, bool, int]:
        header = layout.header.cells
        fitting = sum(len(row) == len(header) for row in layout.body)
        split = len(header) > 1
        return matches(header, expect), split and 2 * fitting >= len(layout.body), split, fitting

    return max(layouts, key=merit, default=None)


def _is_list(layout: _Layout, expect: Sequence[str]) -> bool:
    """Whether a file with no telling extension holds one phrase a line and no header."""
    header = layout.header.cells
    if len(header) == 1:
        names = {"text", *expect} - _ORDINARY_WORDS
        return layout.header.line > 1 or not matches(header, list(names))
    if matches(header, list(set(expect) - _ORDINARY_WORDS)):
        return False
    is_prose = any(cell.startswith(" ") for cell in header)
    return is_prose or not layout.body or any(len(row) != len(header) for row in layout.body)


def _records(
    lines: Iterator[str], separator: str, source: str, line: int, spaced: bool
) -> Iterator[_Record]:
    """Parse with quoting. A line whose quotes do not parse, as `"Big" toe`, is taken as typed."""
    taken: list[str] = []
    returned: deque[str] = deque()

    def take() -> str:
        taken.append(returned.popleft() if returned else next(lines, ""))
        return taken[-1]

    while True:
        reader = csv.reader(
            iter(take, ""), delimiter=separator, strict=True, skipinitialspace=spaced
        )
        try:
            for cells in reader:
                yield _Record(line + 1, cells)
                line += len(taken)
                taken.clear()
            return
        except csv.Error:
            line += 1
            # Databases write TSV without quoting, but in CSV an open quote means damage.
            if len(taken) > 1 and separator != "\t":
                raise KblinkError(
                    f"{source}, line {line}: a quote opens a cell and is not closed at its end. "
                    'Close it, and write each quote inside the cell twice ("").'
                ) from None
            yield _Record(line, taken[0].rstrip("\r\n").split(separator))
            returned.extendleft(filter(None, reversed(taken[1:])))
            taken.clear()


def _fitted(record: _Record, width: int, source: str) -> list[str]:
    cells = record.cells
    if len(cells) == width:
        return cells
    if filled(cells[width:]):
        raise KblinkError(
            f"{source}, line {record.line}: {len(cells)} cells, but the header names {width} "
            "columns. Put quotes around text that holds the separator, or name every column."
        )
    return cells[:width] + [""] * (width - len(cells))


def _frames(rows: Iterable[list[str]], names: list[str], size: int) -> Iterator[pl.DataFrame]:
    rows = iter(rows)
    batch = list(islice(rows, size))
    while True:
        frame = pl.DataFrame(batch, schema=dict.fromkeys(names, pl.String), orient="row")
        yield frame.select(pl.all().replace("", None))
        if not (batch := list(islice(rows, size))):
            return
