"""Reads CSV, TSV and lists of one phrase a line, detecting the separator and the header."""

import csv
import logging
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

import polars as pl

from kblink.errors import KblinkError
from kblink.tables.header import HEAD, column_names, filled, find_header, required, warn
from kblink.tables.lines import MAX_LINE, skip_blanks

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))

_NO_SEPARATOR = "\uffff"
"""A table of one column has none, so its commas need no quotes. U+FFFF is not a character."""
_SAMPLE = 20_000
"""How many rows show whether the last columns, if they have no name, hold anything."""
_JOINED = "%s, lines %d to %d: quotes join these into one row. If they are several, save as .txt."
_SPLIT = "%s, lines %d to %d: took these for several rows. If they are one, add a second column."
_log = logging.getLogger(__name__)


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
    if layout is None or (suffix in (".txt", "") and _is_list(layout, expect, source)):
        phrases = ([line.rstrip("\r\n")] for line in lines if line.strip())
        return _frames(phrases, ["text"], size)

    header = layout.header.cells
    spaced = all(cell.startswith(" ") for cell in header[1:])
    skipped = layout.header.line - 1
    lines = islice(lines, skipped, None)
    if len(header) == 1:
        records = _one_column(lines, source, blanks + skipped, head)
    else:
        records = _records(lines, layout.separator, source, blanks + skipped, spaced)
    header = next(records).cells or header
    warn(header, source, skipped > 0, expect)
    # In a table of one column, `""` is how a program writes a row whose text is empty.
    data = (r for r in records if "".join(r.cells).strip() or (len(header), r.cells) == (1, [""]))
    sample = list(islice(data, _SAMPLE))
    width = _width([header, *(record.cells for record in sample)])
    rows = (_padded(record, width, source) for record in chain(sample, data))
    return _frames(rows, column_names(header[:width], expect, source), size)


def has_title(lines: Iterator[str], suffix: str, expect: Sequence[str]) -> bool:
    """Whether `read_delimited` would skip lines above the header."""
    head = list(islice(skip_blanks(lines)[1], 20 * HEAD))
    layout = _layout(head, suffix, expect)
    return layout is not None and layout.header.line > 1 + head[0].startswith("sep=")


def _width(rows: list[list[str]]) -> int:
    """The number of columns, without the empty ones that a spreadsheet leaves at the end."""
    width = len(rows[0])
    if width == 1 or rows[0][-1].strip():
        return width
    return max(n for row in rows for n, cell in enumerate(row[:width], 1) if cell.strip() or n == 1)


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
        # A bar also joins lists, so it is a separator only if the header has an expected name.
        if position is not None and (separator != "|" or required(rows[position], expect)):
            body = [row for row in rows[position + 1 :] if filled(row)]
            layouts.append(_Layout(separator, records[position], body))

    def score(layout: _Layout) -> tuple[int, ...]:
        header, sizes = layout.header.cells, list(map(len, layout.body))
        fitting, split = sizes.count(len(header)), len(header) > 1
        # Decimal commas split most rows too, but not the header, which comes before them.
        within = sum(len(row) > 1 and not filled(row[len(header) :]) for row in layout.body)
        splits_most = bool(sizes) and sizes[0] > 1 and 2 * within >= len(sizes)
        earliness = -layout.header.line * splits_most
        mostly_fits = split and 2 * fitting >= len(sizes)
        return required(header, expect), splits_most, earliness, mostly_fits, split, fitting

    return max(layouts, key=score, default=None)


def _is_list(layout: _Layout, expect: Sequence[str], source: str) -> bool:
    """Whether a .txt file or standard input holds one phrase a line and no header."""
    header, is_first = layout.header.cells, layout.header.line == 1
    if required(header, [*expect, "text"]):
        return len(header) == 1 and not is_first
    is_prose = len(header) == 1 or any(cell.startswith(" ") for cell in header)
    is_even = bool(layout.body) and all(len(row) == len(header) for row in layout.body)
    if is_prose or not (is_first and is_even):
        return True
    if layout.separator == "\t" or "text" not in expect[:1]:  # Phrases hold commas, but no tabs.
        return False
    _log.warning("%s: took each line for one text. If it is a table, give --column.", source)
    return True


def _one_column(lines: Iterator[str], source: str, line: int, head: list[str]) -> Iterator[_Record]:
    """Parse a table of one column, in which a phrase may start with a quote that it never closes.

    Quotes that span lines are ambiguous. They make one cell, unless the last is an inch mark.
    """
    is_exported = any(re.fullmatch(r'[^"]*[^"\d]"\s*', text) for text in head)
    again: deque[str] = deque()
    taken: list[str] = []

    def take() -> Iterator[str]:
        while text := (again.popleft() if again else next(lines, "")):
            taken.append(text)
            yield text

    is_first_join = True
    while True:
        try:
            cells = next(csv.reader(take(), delimiter=_NO_SEPARATOR, strict=True), None)
        except csv.Error:
            cells = None
        if not taken:
            return
        if cells and len(taken) > 1:
            where = source, line + 1, line + len(taken)
            # A spreadsheet ends its rows in CRLF, and the lines inside a cell in LF.
            has_mixed_ends = head[0].endswith("\r\n") != taken[0].endswith("\r\n")
            if re.fullmatch(r'[^"]*\d', cells[0]) and not (is_exported or has_mixed_ends):
                _log.warning(_SPLIT, *where)
                cells = None
            elif is_first_join and not has_mixed_ends:
                _log.warning(_JOINED, *where)
                is_first_join = False
        if cells is None:
            again.extendleft(reversed(taken[1:]))
            cells, taken[1:] = [taken[0].rstrip("\r\n")], []
        yield _Record(line + 1, cells)
        line += len(taken)
        taken.clear()


def _records(
    lines: Iterator[str], separator: str, source: str, line: int, spaced: bool
) -> Iterator[_Record]:
    """Parse rows as CSV. A line whose quotes do not parse, as `"Big" toe`, is taken as typed."""
    taken: list[str] = []

    def take() -> Iterator[str]:
        for text in lines:
            taken.append(text)
            yield text

    def as_typed(text: str) -> list[str]:
        return text.rstrip("\r\n").split(separator)

    reader = csv.reader(take(), delimiter=separator, strict=True, skipinitialspace=spaced)
    while True:
        try:
            cells = next(reader, None)
        except csv.Error:
            if len(taken) > 1:
                break
            cells = as_typed(taken[0])
        if cells is None:
            return
        if len(taken) > 1 and all(len(as_typed(text)) == len(cells) > 1 for text in taken):
            _log.warning(
                "%s, lines %d to %d: quotes join these into one row, though each looks like one.",
                *(source, line + 1, line + len(taken)),
            )
        yield _Record(line + 1, cells)
        line += len(taken)
        taken.clear()

    # A quote was left open. In CSV that is damage, but databases write TSV with no quoting at all.
    if separator != "\t":
        raise KblinkError(
            f"{source}, line {line + 1}: a quote opens a cell and is not closed at its end. "
            'Close it, and write each quote inside the cell twice ("").'
        )
    for number, text in enumerate(chain(taken, lines), line + 1):
        yield _Record(number, as_typed(text))


def _padded(record: _Record, width: int, source: str) -> list[str]:
    cells = record.cells
    if len(cells) > width and filled(cells[width:]):
        raise KblinkError(
            f"{source}, line {record.line}: {len(cells)} cells, but the header names {width} "
            "columns. Put quotes around text that holds the separator, or name every column."
        )
    return cells[:width] + [""] * (width - len(cells))


def _frames(rows: Iterator[list[str]], names: list[str], size: int) -> Iterator[pl.DataFrame]:
    schema = dict.fromkeys(names, pl.String)
    first = list(islice(rows, size))  # Even if it is empty, so that the columns are known.
    for batch in chain([first], iter(lambda: list(islice(rows, size)), [])):
        yield pl.DataFrame(batch, schema, orient="row").select(pl.all().replace("", None))
