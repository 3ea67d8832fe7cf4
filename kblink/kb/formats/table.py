"""A plain table with one row for each entity. Rows that share an id merge."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.builder import Builder
from kblink.kb.model import IS_A
from kblink.kb.sources import SourceFile
from kblink.settings.reading import Reading
from kblink.tables.columns import as_lists, as_strings, column_key, find_column
from kblink.tables.read import TYPED, read_table

ALIASES: tuple[str, ...] = ("csv", "tsv", "xlsx", "parquet", "jsonl", "duckdb")

_COLUMNS = (
    *("id", "name", "synonyms", "description", "parents", "types"),
    *("relations", "popularity", "active", "replaced_by"),
)
_ACTIVE = dict.fromkeys(["true", "yes", "1", ""], True) | dict.fromkeys(["false", "no", "0"], False)
_SUFFIXES = {".csv", ".tsv", ".tab", ".jsonl", ".ndjson", *TYPED}


def recognises(file: SourceFile) -> bool:
    if file.suffix == ".db":  # Many programs leave such files in a folder.
        return "DUCK" in file.head[:12]
    if file.suffix in _SUFFIXES:
        return True
    return any(
        {"id", "name"} <= {column_key(cell) for cell in re.split(r'[\t,;|"]', line)}
        for line in file.head.splitlines()[:10]
    )


def read(files: Sequence[SourceFile], builder: Builder) -> None:
    options, named = builder.options, _named_columns(builder.options)
    lacking = [*options.synonym_columns, *options.description_columns, *options.attributes]
    for file in files:
        expect = tuple(column for columns in named.values() for column in columns)
        table = read_table(file.path, expect=expect, sheet=options.sheet, encoding=options.encoding)
        found = {role: [c for n in named[role] if (c := find_column(table, n))] for role in named}
        _require_columns(table, named, file)
        lacking = [name for name in lacking if not find_column(table, name)]
        if unused := [c for c in table.columns if all(c not in each for each in found.values())]:
            builder.skip("columns that a KB does not have", len(unused))
            builder.warn(
                f"{file}: did not read the columns {', '.join(unused)[:300]}. Those of a KB are "
                f"{', '.join(_COLUMNS)}. To read another, name it with --synonym-column, "
                "--description-column or --attribute."
            )
        ids = as_strings(table[found["id"][0]]).str.strip_chars()
        table = builder.keep(table, pl.lit(ids != ""), "rows without an id")
        _read_rows(table, found, file, builder)
    if lacking:
        raise KblinkError(
            f"{file} has no column {lacking[0]!r}; it has {', '.join(table.columns)[:300]}."
        )


def _named_columns(options: Reading) -> dict[str, list[str]]:
    """The columns to read for each role."""
    return {role: [role] for role in _COLUMNS} | {
        "id": [options.id_column],
        "name": [options.name_column],
        "synonyms": options.synonym_columns or ["synonyms"],
        "description": options.description_columns or ["description"],
        "attributes": options.attributes,
    }


def _require_columns(table: pl.DataFrame, named: dict[str, list[str]], file: SourceFile) -> None:
    if roles := [role for role in ("id", "name") if not find_column(table, named[role][0])]:
        raise KblinkError(
            f"{file} has no column {' or '.join(repr(named[role][0]) for role in roles)}; it has "
            f"{', '.join(table.columns)[:300]}. A KB needs id and name: say which columns hold "
            f"them with {' and '.join(f'--{role}-column' for role in roles)}."
        )


def _cells(owners: pl.Series, column: pl.Series, split: bool, ids: bool = False) -> pl.DataFrame:
    """One row of `entity_id` and `value` for each value that a column holds."""
    if split or isinstance(column.dtype, pl.List):
        lists = pl.DataFrame({"entity_id": owners, "value": as_lists(column, ids=ids)})
        return lists.explode("value").drop_nulls()
    return pl.DataFrame({"entity_id": owners, "value": as_strings(column, ids=ids)}).drop_nulls()


def _read_rows(
    source: pl.DataFrame, found: dict[str, list[str]], file: SourceFile, builder: Builder
) -> None:
    absent = pl.repeat(None, len(source), dtype=pl.String, eager=True)
    table = pl.DataFrame({r: source[found[r][0]] if found[r] else absent for r in _COLUMNS})
    table = table.with_columns(as_strings(table["id"]).str.strip_chars())

    def cells(role: str, split: bool = True, ids: bool = False) -> pl.DataFrame:
        columns = [source[column] for column in found[role]] or [absent]
        return pl.concat(_cells(table["id"], column, split, ids) for column in columns)

    for name in builder.options.attributes:
        if column := find_column(source, name):
            values = _cells(table["id"], source[column], split=True)
            builder.attributes.extend(values, attribute=pl.lit(name))
    names = cells("name", split=False)
    clashes = names.unique().filter(pl.col("entity_id").is_duplicated())["entity_id"].unique()
    if len(clashes):
        builder.warn(
            f"{file}: {len(clashes):,} ids, such as {clashes.sort()[0]!r}, have several names. "
            "The first is shown, and the others are synonyms."
        )
    successors = cells("replaced_by", ids=True)
    active = _active(table, file) & ~table["id"].is_in(successors["entity_id"].implode())
    builder.entities.extend(
        table, entity_id="id", active=active, popularity=_popularity(table, file)
    )
    builder.listed.extend(successors, column=pl.lit("replaced_by"))
    builder.names.extend(names, text="value", kind=pl.lit("preferred"))
    builder.names.extend(cells("synonyms"), text="value", kind=pl.lit("exact"))
    definitions = cells("description", split=False)
    builder.descriptions.extend(definitions, text="value", kind=pl.lit("definition"))
    builder.listed.extend(cells("types"), column=pl.lit("types"))
    parents = cells("parents", ids=True)
    builder.edges.extend(parents, subject_id="entity_id", predicate=pl.lit(IS_A), object_id="value")
    for entity_id, cell in table.select("id", "relations").drop_nulls().iter_rows():
        try:
            for predicate, target in _relations(cell):
                builder.edge(entity_id, predicate, target)
        except (ValueError, TypeError, KeyError, SyntaxError, RecursionError):
            raise KblinkError(
                f"{file}: the relations of {entity_id!r} cannot be read. Write them as "
                '[{"predicate": "part_of", "object": "ID"}].'
            ) from None


def _active(table: pl.DataFrame, file: SourceFile) -> pl.Series:
    written = as_strings(table["active"], ids=False).fill_null("").str.strip_chars()
    flags = written.str.to_lowercase().replace_strict(_ACTIVE, default=None)
    if (wrong := flags.is_null()).any():
        raise KblinkError(
            f"{file}: the column active of {table['id'].filter(wrong)[0]!r} is "
            f"{written.filter(wrong)[0]!r}. Write true or false."
        )
    return flags


def _popularity(table: pl.DataFrame, file: SourceFile) -> pl.Series:
    """The numbers, written as `1,200.5` or as `1.200,5` throughout the column."""
    written = as_strings(table["popularity"], ids=False).str.strip_chars().replace("", None)
    point, comma = _numbers(written, ".", ","), _numbers(written, ",", ".")
    numbers = min(point, comma, key=pl.Series.null_count)
    wrong = written.is_not_null() & ~(numbers.is_finite() & (numbers >= 0)).fill_null(False)
    advice = "Write a number from 0 up, such as 1200 or 0.5, with one decimal mark throughout."
    if not wrong.any() and point.null_count() == comma.null_count():
        wrong = (written.str.contains(",") & (point != comma)).fill_null(False)
        advice = "Its comma may group thousands or mark decimals. Write it as 1200 or as 1.2."
    if wrong.any():
        raise KblinkError(
            f"{file}: the popularity of {table['id'].filter(wrong)[0]!r} is "
            f"{written.filter(wrong)[0]!r}. {advice}"
        )
    return numbers


def _numbers(written: pl.Series, decimal: str, thousands: str) -> pl.Series:
    """The cells as numbers with these two marks, or null where they do not fit."""
    mark = rf"[{thousands}\s'’]"
    fits = written.str.contains(
        rf"^[+-]?([1-9]\d?\d?({mark}\d{{3}})+|\d*)([{decimal}]\d*)?([eE].*)?$"
    )
    plain = written.str.replace_all(mark, "").str.replace(",", ".").set(~fits, None)
    return plain.cast(pl.Float64, strict=False)


def _relations(cell: Any) -> Iterator[tuple[str, str]]:
    """Each predicate and object in a cell: a list of objects, or the same as JSON text."""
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
