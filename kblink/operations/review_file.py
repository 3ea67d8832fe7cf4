"""Makes review files: answers as a table for a person to fill in."""

import json
from collections.abc import Mapping

import polars as pl

from kblink.engine.decisions import distinct_answers
from kblink.kb.details import Details
from kblink.tables.columns import find_column, without
from kblink.tables.own_output import ATTRIBUTE_COLUMNS, TEXT_COLUMN
from kblink.tables.texts import stored_queries

_REVIEW_ORDER = pl.Enum(["review", "none", "error", "accept"])
_CANDIDATES = 3
_LONGEST_DEFINITION = 1000


def distinct_with_candidates(
    output: pl.DataFrame, answers: pl.DataFrame, details: Details
) -> pl.DataFrame:
    """The first row of each distinct text, the commonest first, with its candidates spelt out.

    `answers` has the same rows as `output`, and what was asked in each.
    """
    firsts = distinct_answers(stored_queries(answers), answers)
    counts = pl.Series("first", firsts, pl.Int64).value_counts(name="rows")
    counts = counts.sort("rows", "first", descending=[True, False])
    table, added = output[counts["first"]], [counts["rows"].alias("match_rows")]
    for place in range(_CANDIDATES):
        ranked = table["match_ranking"].list.get(place, null_on_oob=True)
        ids, prefix = ranked.struct.field("id"), f"match_{place + 1}"
        texts = [(i and details.definition(i)[:_LONGEST_DEFINITION]) or None for i in ids]
        added += [ids.alias(f"{prefix}_id"), ranked.struct.field("name").alias(f"{prefix}_name")]
        added.append(pl.Series(f"{prefix}_definition", texts, pl.String))
    table = without(table, "match_ranking", *(column.name for column in added))
    split = table.columns.index("match_evidence") + 1
    return pl.DataFrame([*table.get_columns()[:split], *added, *table.get_columns()[split:]])


def for_review(answers: pl.DataFrame, column: str, paired: Mapping[str, str]) -> pl.DataFrame:
    """The answers with an empty `entity_id` column, and the rows that need a person first.

    `paired` are the attributes that were read from columns of other names.
    """
    if own := find_column(answers, "entity_id"):  # No reviewer wrote it, so it is no decision.
        renamed = f"input_{own}"
        while renamed in answers.columns:
            renamed = f"input_{renamed}"
        answers, column = answers.rename({own: renamed}), renamed if column == own else column
    answers = without(answers, TEXT_COLUMN).with_columns(pl.lit(column).alias(TEXT_COLUMN))
    answers = without(answers, ATTRIBUTE_COLUMNS)
    if paired:
        answers = answers.with_columns(
            pl.lit(json.dumps(paired, ensure_ascii=False)).alias(ATTRIBUTE_COLUMNS)
        )
    empty = pl.repeat(None, len(answers), dtype=pl.String, eager=True).alias("entity_id")
    answers = answers.insert_column(answers.columns.index("match_id"), empty)
    if "match_parts" in answers.columns:
        answers = answers.with_columns(_every_part("id", "|"), _every_part("name", " | "))
    return answers.sort(pl.col("match_status").cast(_REVIEW_ORDER), maintain_order=True)


def _every_part(field: str, separator: str) -> pl.Expr:
    """The ids or names of all of a row's parts, so that a copy of `match_id` confirms them all."""
    values = pl.col("match_parts").list.eval(pl.element().struct[field])
    joined = values.list.unique(maintain_order=True).list.join(separator)
    column = f"match_{field}"
    return pl.when(values.list.len() > 1).then(joined).otherwise(column).alias(column)
