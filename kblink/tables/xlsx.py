"""Reads one sheet of an XLSX workbook."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from kblink.errors import KblinkError
from kblink.system.compression import ALWAYS_ALLOWED_BYTES, MAX_EXPANSION, open_binary
from kblink.tables.columns import EXACT_DIGITS, column_key
from kblink.tables.header import HEAD, column_names, filled, find_header, matches, warn

MAX_CELLS = 50_000_000
"""Counted from A1 to a sheet's last row and column: the parser allocates the empty ones too."""

_FILLED_CELL = re.compile(
    rb'<(?:\w+:)?c\s[^<>]{0,99}?\br=["\']([A-Za-z]+)(\d{1,20})["\'][^<>]{0,99}(?<!/)>'
)


def read_xlsx(path: Path, expect: Sequence[str], sheet: str | None) -> pl.DataFrame:
    with _workbook(path) as book:
        name = _named_sheet(book, sheet, path) if sheet else _default_sheet(book, expect, path)
        return _table(book, name, expect, f"{path}, sheet {name!r}")


def sheets_of(path: Path, expect: Sequence[str]) -> tuple[list[str], str]:
    """A workbook's sheets, and the one that would be read, or else the longest."""
    with _workbook(path) as book:
        with suppress(KblinkError):
            return book.sheet_names, _default_sheet(book, expect, path)
        heights = {name: book.load_sheet(name, n_rows=1).total_height for name in book.sheet_names}
        return book.sheet_names, max(heights, key=heights.__getitem__)


@contextmanager
def _workbook(path: Path) -> Iterator[fastexcel.ExcelReader]:
    with open_binary(path) as stream:
        content = stream.read()
    try:
        _check_size(content, path)
        yield fastexcel.read_excel(content)
    except (
        fastexcel.FastExcelError,
        pl.exceptions.PanicException,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,  # zipfile's word for encrypted members and unknown compression.
        ValueError,
    ) as error:
        cause = str(error).partition("\n")[0]
        raise KblinkError(
            f"{path} is not a readable XLSX file ({cause}). Save it again, without a password."
        ) from None


def _check_size(content: bytes, path: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        limit = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * len(content))
        if sum(member.file_size for member in members) > limit:
            raise KblinkError(
                f"{path} expands to more than {MAX_EXPANSION} times its size. Save it as CSV."
            )
        for member in members:
            columns, last_row = set(), 0
            for cell in _FILLED_CELL.finditer(archive.read(member)):
                columns.add(cell[1])
                last_row = max(last_row, int(cell[2]))
            if last_row * max(map(_column_number, columns), default=0) > MAX_CELLS:
                raise KblinkError(
                    f"{path} has a sheet that spans over {MAX_CELLS:,} cells, down to row "
                    f"{last_row:,}. Delete stray cells outside the table, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[:-9:-1]))


def _named_sheet(book: fastexcel.ExcelReader, sheet: str, path: Path) -> str:
    if sheet in book.sheet_names:
        return sheet
    alike = [name for name in book.sheet_names if column_key(name) == column_key(sheet)]
    if len(alike) != 1:
        raise KblinkError(f"{path} has no sheet {sheet!r}. Name one of {book.sheet_names}.")
    return alike[0]


def _default_sheet(book: fastexcel.ExcelReader, expect: Sequence[str], path: Path) -> str:
    """The only visible sheet with any cells, or else the only one with an expected column."""
    if len(book.sheet_names) == 1:
        return book.sheet_names[0]
    named = {}
    for name in book.sheet_names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string", n_rows=HEAD)
        rows = sheet.to_polars().fill_null("").rows()
        position = find_header(rows, expect)
        if sheet.visible == "visible" and position is not None:
            named[name] = matches(rows[position], expect)
    choices = [name for name in named if named[name]] or list(named)
    if len(choices) != 1:
        raise KblinkError(f"Which sheet of {path}? Give --sheet one of {book.sheet_names}.")
    return choices[0]


def _table(
    book: fastexcel.ExcelReader, sheet: str, expect: Sequence[str], source: str
) -> pl.DataFrame:
    @cache
    def cells(dtype: Any, skip: int | None = None, rows: int | None = None) -> pl.DataFrame:
        read = book.load_sheet(sheet, header_row=None, dtypes=dtype, skip_rows=skip, n_rows=rows)
        return read.to_polars()

    def durations(n: int) -> pl.Series | None:
        """The column as durations, if that is the format of its first date or time."""
        moment, number = cells("datetime").to_series(n), cells("float").to_series(n)
        # Each look parses the sheet again, and a duration of 70 years would be a date in 1970.
        early = ((moment.dt.year() < 1970) & number.is_null() & is_data).arg_true()
        if early.is_empty():
            return None
        row = early[0] + cells("string", 0).height - texts.height  # With the empty rows on top.
        is_duration = cells(None, row, 1).dtypes[n] == pl.Duration
        return cells("duration").to_series(n).filter(is_data) if is_duration else None

    texts = cells("string")
    rows = texts.head(HEAD).fill_null("").rows()
    position = find_header(rows, expect)
    if position is None:
        return pl.DataFrame(schema={"text": pl.String})
    warn(rows[position], source, any(map(filled, rows[:position])), expect)
    is_filled = texts.select(pl.all().str.contains(r"\S").fill_null(False))
    is_data = pl.Series(is_filled.max_horizontal()).scatter(range(position + 1), False)
    used = [n for n, column in enumerate(is_filled.slice(position)) if column.any()]
    names = column_names([rows[position][n] for n in used], expect, f"{source},")
    # fastexcel's guessed types turn "NA" into null, and its strings round numbers. Reading the
    # cells as each type in turn shows what each one really holds.
    typed = (texts, cells("boolean"), cells("float"), cells("datetime"))
    columns = (
        _column(durations(n), *(t.to_series(n).filter(is_data) for t in typed)) for n in used
    )
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def _column(
    duration: pl.Series | None,
    text: pl.Series,
    flag: pl.Series,
    number: pl.Series,
    moment: pl.Series,
) -> pl.Series:
    """One column: numbers, dates, durations or booleans if every cell is one, and else text."""
    is_flag = flag.is_not_null() & text.is_in(["true", "false"])
    is_number = flag.is_not_null() & ~is_flag
    is_moment = moment.is_not_null() & number.is_null()
    count = text.count()
    if count and is_flag.sum() == count:
        return flag
    if count and is_moment.sum() == count:
        if duration is not None:
            return duration
        if (moment.dt.year() < 1900).all():  # A time of day is stored as one on day zero.
            return moment.dt.time()
        return moment.dt.date() if (moment.dt.truncate("1d") == moment).all() else moment
    if count and is_number.sum() == count:
        is_whole = (number == number.floor()) & (number.abs() < 10**EXACT_DIGITS)
        return number.cast(pl.Int64) if is_whole.all() else number
    if is_number.any():
        # As a spreadsheet shows them, so that an id that lost digits reads 4.5E+17.
        text = text.scatter(is_number.arg_true(), [f"{n:.15G}" for n in number.filter(is_number)])
    if duration is not None:
        text = text.scatter(is_moment.arg_true(), list(map(_hours, duration.filter(is_moment))))
    elif is_moment.any():
        shown = text.str.strip_prefix("1899-12-31 ").str.strip_suffix(" 00:00:00")
        text = shown.zip_with(is_moment, text)
    return text.replace("", None)


def _hours(duration: timedelta | None) -> str:
    """A duration as `[h]:mm:ss` shows it."""
    seconds = round(duration.total_seconds()) if duration else 0
    minutes, second = divmod(abs(seconds), 60)
    return f"{'-' * (seconds < 0)}{minutes // 60}:{minutes % 60:02}:{second:02}"
