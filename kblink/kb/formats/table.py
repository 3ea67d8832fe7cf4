"""A plain table with one row for each entity. Rows that share an id merge."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.draft import Draft
from kblink.kb.model import IS_A
from kblink.kb.sources import SourceFile
from kblink.tables.columns import as_lists, as_strings, column_key, find_column
from kblink.tables.read import read_table

ALIASES: tuple[str, ...] = ("csv", "tsv", "xlsx", "parquet", "jsonl")

_COLUMNS = (
    "id",
    "name",
    "synonyms",
    "description",
    "parents",
    "types",
    "relations",
    "popularity",
    "active",
    "replaced_by",
)
_ACTIVE = dict.fromkeys(["true", "yes", "1", ""], True) | dict.fromkeys(["false", "no", "0"], False)
_SUFFIXES = {".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".parquet", ".jsonl", ".ndjson"}


def recognises(file: SourceFile) -> bool:
    if file.suffix in _SUFFIXES:
        return True
    return any(
        {"id", "name"} <= {column_key(cell) for cell in re.split(r'[\t,;|"]', line)}
        for line in file.head.splitlines()[:10]
    )


def read(files: Sequence[SourceFile], draft: Draft) -> None:
    options = draft.options
    for file in files:
        table = read_table(
            file.path, expect=_COLUMNS, sheet=options.sheet, encoding=options.encoding
        )
        columns = {name: found for name in _COLUMNS if (found := find_column(table, name))}
        if missing := [name for name in ("id", "name") if name not in columns]:
            raise KblinkError(
                f"{file} has no column {' or '.join(map(repr, missing))}; it has "
                f"{', '.join(table.columns)[:300]}. A KB needs id and name: rename its columns."
            )
        if unused := [column for column in table.columns if column not in columns.values()]:
            draft.skip("columns that a KB does not have", len(unused))
            draft.warn(
                f"{file}: did not read the columns {', '.join(unused)[:300]}. "
                f"Those of a KB are {', '.join(_COLUMNS)}."
            )
        table = pl.DataFrame({name: table[found] for name, found in columns.items()})
        table = table.with_columns(as_strings(table["id"]).str.strip_chars())
        _read_rows(draft.keep(table, pl.col("id") != "", "rows without an id"), file, draft)


def _read_rows(table: pl.DataFrame, file: SourceFile, draft: Draft) -> None:
    def cells(column: str, split: bool, ids: bool = False) -> pl.DataFrame:
        """One row of `id` and `value` for each value that the column holds."""
        given = table.get_column(column, default=pl.Series([None] * len(table), dtype=pl.String))
        if split or isinstance(given.dtype, pl.List):
            rows = table.select("id", value=as_lists(given, ids=ids)).explode("value")
        else:
            rows = table.select("id", value=as_strings(given, ids=ids))
        return rows.drop_nulls()

    def texts(column: str, split: bool, kind: str) -> pl.DataFrame:
        return cells(column, split).select(entity_id="id", text="value", kind=pl.lit(kind))

    names = texts("name", False, "preferred")
    clashes = names.unique().filter(pl.col("entity_id").is_duplicated())["entity_id"].unique()
    if len(clashes):
        draft.warn(
            f"{file}: {len(clashes):,} ids, such as {clashes.sort()[0]!r}, have several names. "
            "The first is shown, and the others are synonyms."
        )
    successors = cells("replaced_by", True, ids=True)
    active = _active(table, file) & ~pl.col("id").is_in(successors["id"].implode())
    draft.entities.extend(
        table.select(entity_id="id", active=active, popularity=_popularity(table, file))
    )
    draft.listed.extend(successors.select("value", entity_id="id", column=pl.lit("replaced_by")))
    draft.names.extend(names)
    draft.names.extend(texts("synonyms", True, "exact"))
    draft.descriptions.extend(texts("description", False, "definition"))
    draft.listed.extend(
        cells("types", True).select("value", entity_id="id", column=pl.lit("types"))
    )
    draft.edges.extend(
        cells("parents", True, ids=True).select(
            subject_id="id", predicate=pl.lit(IS_A), object_id="value"
        )
    )
    if "relations" in table.columns:
        for entity_id, cell in table.select("id", "relations").drop_nulls().iter_rows():
            try:
                for predicate, target in _relations(cell):
                    draft.edge(entity_id, predicate, target)
            except (ValueError, TypeError, KeyError, SyntaxError, RecursionError):
                raise KblinkError(
                    f"{file}: the relations of {entity_id!r} cannot be read. Write them as "
                    '[{"predicate": "part_of", "object": "ID"}].'
                ) from None


def _active(table: pl.DataFrame, file: SourceFile) -> pl.Expr:
    if "active" not in table.columns:
        return pl.lit(True)
    written = as_strings(table["active"], ids=False).fill_null("").str.strip_chars()
    flags = written.str.to_lowercase().replace_strict(
        _ACTIVE, default=None, return_dtype=pl.Boolean
    )
    if (wrong := flags.is_null()).any():
        raise KblinkError(
            f"{file}: the column active of {table['id'].filter(wrong)[0]!r} is "
            f"{written.filter(wrong)[0]!r}. Write true or false."
        )
    return pl.lit(flags)


def _popularity(table: pl.DataFrame, file: SourceFile) -> pl.Series | None:
    if "popularity" not in table.columns:
        return None
    written = as_strings(table["popularity"], ids=False).str.strip_chars().replace("", None)
    numbers = written.cast(pl.Float64, strict=False)
    wrong = written.is_not_null() & ~(numbers.is_finite() & (numbers >= 0)).fill_null(False)
    if wrong.any():
        raise KblinkError(
            f"{file}: the popularity of {table['id'].filter(wrong)[0]!r} is "
            f"{written.filter(wrong)[0]!r}. Write a number from 0 up, such as 1200 or 0.5."
        )
    return numbers


def _relations(cell: Any) -> Iterator[tuple[str, str]]:
    """A cell holds a list of objects, or in a flat file the same as JSON."""
    if isinstance(cell, str):
        text = cell.strip() or "[]"
        # pandas writes a list into a cell as Python would.
        cell = ast.literal_eval(text) if text.startswith("[{'") else json.loads(text)
    for relation in [cell] if isinstance(cell, dict) else cell:
        predicate, target = relation["predicate"], relation["object"]
        if not isinstance(predicate, str) or not isinstance(target, str | int):
            raise TypeError
        f"{predicate}{target}".encode()  # An escape may be half of a surrogate pair.
        yield predicate.strip(), str(target).strip()
