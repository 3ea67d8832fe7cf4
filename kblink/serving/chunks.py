"""Answers one chunk of a table. Worker processes import this, so it imports no file format."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import polars as pl

from kblink.engine.answerer import Answerer
from kblink.kb.candidates import candidate_problems
from kblink.settings.resolve import Task
from kblink.tables.results import link_table, match_table, with_links, with_matches
from kblink.tables.texts import queries_of, read_texts, text_column


class Columns(NamedTuple):
    """Which columns hold the text, the attributes that have other names, and the context."""

    text: str | None = None
    attributes: Mapping[str, str] | None = None
    context: str | None = "context"


class AnsweredChunk(NamedTuple):
    output: pl.DataFrame
    """The user's table with its answers."""
    answers: pl.DataFrame
    """The answers, with only their row and text."""
    stale: list[str]
    """A problem for each row that gave a retired or unknown candidate."""
    last_row: int
    column: str
    """The name of the text column."""
    paired: dict[str, str]
    """The column of each attribute that the user paired with one."""


def answer_chunk(
    task: Task,
    columns: Columns,
    options: dict[str, Any],
    answerer: Answerer,
    first_row: int,
    table: pl.DataFrame,
) -> AnsweredChunk:
    """Map or link the rows of `table`, which are numbered from `first_row`."""
    column = text_column(table, columns.text)
    attributes = answerer.entities.attribute_columns(columns.attributes) if task == "map" else {}
    texts = read_texts(
        table, column, spans=task == "link", attributes=attributes, context=columns.context
    )
    inputs = texts.select("text", "context", "candidates", "attributes")
    if task == "map":
        matches = match_table(answerer.map(queries_of(texts), **options))
        output = with_matches(table, matches)
        answers = inputs.with_row_index("row", first_row).hstack(matches)
    else:
        links = link_table(answerer.link(queries_of(texts), **options), first_row)
        output = with_links(table, links, first_row)
        answers = inputs[links["row"] - first_row].hstack(links)
    stale = [
        f"row {row:,}: {problems[0]}"
        for row, ids in enumerate(texts["candidates"].to_list(), first_row)
        if ids and (problems := candidate_problems(ids, answerer.entities))
    ]
    named = {name: own for name, own in attributes.items() if own}
    return AnsweredChunk(output, answers, stale, first_row + len(table) - 1, column, named)
