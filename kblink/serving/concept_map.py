"""Writes answers as OMOP's SOURCE_TO_CONCEPT_MAP."""

import logging
from pathlib import Path

import polars as pl

from kblink.engine.decide import LABELLED_NIL
from kblink.errors import KblinkError
from kblink.kb.entities import Entities
from kblink.kb.formats.omop import VOCABULARY_TYPE
from kblink.results import DECIDED_BY
from kblink.tables.columns import as_strings, find_column

_LONGEST_CODE, _LONGEST_VOCABULARY, _LONGEST_DESCRIPTION = 50, 20, 255


def is_concept_map(path: Path, entities: Entities) -> bool:
    """Whether the file is named for that table, and the KB is OMOP's."""
    is_named = path.name.lower().partition(".")[0].endswith("source_to_concept_map")
    return is_named and any(kind.startswith(VOCABULARY_TYPE) for kind in entities.table["types"][0])


def concept_map(output: pl.DataFrame, answers: pl.DataFrame, entities: Entities) -> pl.DataFrame:
    """A row for each source code and affirmed concept that is accepted, or decided as absent.

    `output` is the user's table with its answers, and `answers` has each row's text.
    """

    def own(name: str, otherwise: pl.Series | str) -> pl.Series | pl.Expr:
        column = find_column(output, name)
        return as_strings(output[column], ids=False) if column else pl.lit(otherwise)

    if "match_parts" not in answers:
        raise KblinkError("SOURCE_TO_CONCEPT_MAP is written by `map`, not by `link`.")
    text, code = answers["text"].str.strip_chars(), pl.col("source_code")
    rows = answers.with_columns(
        source_code=own("source_code", text),
        source_vocabulary_id=own("source_vocabulary_id", "kblink"),
        source_code_description=text.str.head(_LONGEST_DESCRIPTION),
    ).with_columns(source_code=pl.coalesce(code.str.strip_chars().replace("", None), pl.lit(text)))
    rows = rows.filter(code != "")
    parts = pl.col("match_parts").list.filter(pl.element().struct["assertion"] == "affirmed")
    is_said = pl.col("match_evidence").str.contains(f"^({DECIDED_BY}|{LABELLED_NIL})")
    is_absent = (pl.col("match_status") == "none") & is_said
    settled = rows.filter(
        is_absent | ((pl.col("match_status") == "accept") & (parts.list.len() > 0))
    )
    for column, longest in (
        ("source_code", _LONGEST_CODE),
        ("source_vocabulary_id", _LONGEST_VOCABULARY),
    ):
        if len(long := settled.filter(pl.col(column).str.len_chars() > longest)):
            raise KblinkError(
                f"OMOP's {column} has at most {longest} characters, unlike "
                f"{long[column][0][:80]!r}. Give the input a column {column} with shorter ones."
            )
    if left := rows["source_code"].n_unique() - settled["source_code"].n_unique():
        logging.getLogger(__name__).warning(
            "%s source codes are left out, as they are not accepted, or not affirmed.", f"{left:,}"
        )
    vocabulary = pl.col("types").list.filter(pl.element().str.starts_with(VOCABULARY_TYPE))
    vocabularies = entities.table.select(
        target="entity_id", vocabulary=vocabulary.list.first().str.strip_prefix(VOCABULARY_TYPE)
    )
    targets = settled.with_columns(target=parts.list.eval(pl.element().struct["id"]))
    return (
        targets.explode("target", empty_as_null=True)
        .join(vocabularies, "target", "left", maintain_order="left")
        .select(
            code,
            pl.lit(0).alias("source_concept_id"),
            "source_vocabulary_id",
            "source_code_description",
            target_concept_id=pl.col("target").fill_null("0").cast(pl.Int64),
            target_vocabulary_id=pl.col("vocabulary").fill_null("None"),
            valid_start_date=pl.date(1970, 1, 1),
            valid_end_date=pl.date(2099, 12, 31),
            invalid_reason=pl.lit(None, pl.String),
        )
        .unique(["source_code", "source_vocabulary_id", "target_concept_id"], maintain_order=True)
    )
