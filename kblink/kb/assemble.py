"""Turn any reader's draft into the four tables: merged, closed under references, and sorted."""

from typing import get_args

import polars as pl

from kblink.kb.draft import GENUS, Draft, ListColumn
from kblink.kb.languages import choose_names, wanted
from kblink.kb.model import ENTITIES, IS_A, DescriptionKind, KnowledgeBase

MAX_NAME = 2_000
MAX_DESCRIPTION = 100_000

_SUSPECT_SHARE = 0.5
_ID = pl.col("entity_id")


def assemble(draft: Draft) -> KnowledgeBase:
    popularity = pl.col("popularity")
    declared = (
        draft.entities.collect()
        .group_by("entity_id")
        .agg(pl.col("active").all(), popularity.filter(popularity.is_finite()).max())
    )
    names = _texts(draft.names.collect(), declared, "names", MAX_NAME, draft)
    names = names.with_columns(pl.col("text").str.replace_all(r"\s+", " "))
    names = choose_names(names, draft)
    shown = names.filter(kind="preferred").select("entity_id", name="text")
    entities = declared.join(shown, on="entity_id")
    listed = _listed(draft, nameless=declared.join(shown, on="entity_id", how="anti"), named=shown)
    for column in get_args(ListColumn):
        values = listed.filter(column=column).group_by("entity_id").agg(pl.col("value").sort())
        entities = entities.join(values.rename({"value": column}), on="entity_id", how="left")
        entities = entities.with_columns(pl.col(column).fill_null([]))
    return KnowledgeBase(
        entities.select(ENTITIES.names()).sort("entity_id"),
        names,
        _descriptions(draft, entities),
        _edges(draft, entities),
    )


def _texts(
    texts: pl.DataFrame, entities: pl.DataFrame, what: str, limit: int, draft: Draft
) -> pl.DataFrame:
    text = pl.col("text")
    texts = texts.with_columns(
        text.str.strip_chars().str.replace_all("\r\n", "\n"), pl.col("language").replace("", None)
    )
    texts = draft.keep(texts, text != "", f"empty {what}")
    texts = draft.keep(texts, text.str.len_chars() <= limit, f"{what} over {limit:,} characters")
    known = _ID.is_in(entities["entity_id"].implode())
    return draft.keep(texts, known, f"{what} of something that is not an entity")


def _descriptions(draft: Draft, entities: pl.DataFrame) -> pl.DataFrame:
    texts = _texts(draft.descriptions.collect(), entities, "descriptions", MAX_DESCRIPTION, draft)
    return (
        draft.keep(texts, wanted(draft.languages), "descriptions in other languages")
        .sort(
            "entity_id", pl.col("kind").cast(pl.Enum(get_args(DescriptionKind))), "text", "language"
        )
        .unique(["entity_id", "text", "language"], keep="first", maintain_order=True)
    )


def _listed(draft: Draft, nameless: pl.DataFrame, named: pl.DataFrame) -> pl.DataFrame:
    """The values of the list columns. The nameless stub of a merge becomes an alternative id."""
    listed = draft.listed.collect().with_columns(pl.col("value").str.strip_chars())
    merged = (
        listed.filter(column="replaced_by")
        .join(nameless.filter(~pl.col("active")), on="entity_id", how="semi")
        .select(entity_id="value", column=pl.lit("alt_ids"), value="entity_id")
        .join(named, on="entity_id", how="semi")
    )
    draft.skip("entities without a name", len(nameless) - merged["value"].n_unique())
    says_something = (pl.col("value") != "") & (
        (pl.col("value") != _ID) | (pl.col("column") == "types")
    )
    return pl.concat([listed, merged]).filter(says_something).unique()


def _edges(draft: Draft, entities: pl.DataFrame) -> pl.DataFrame:
    ids = entities["entity_id"].implode()
    main_ids = (
        entities.select("entity_id", object_id="alt_ids")
        .explode("object_id")
        .filter(~pl.col("object_id").is_in(ids))
    )
    edges = draft.edges.collect()
    placed = pl.col("subject_id").is_in(edges.filter(predicate=IS_A)["subject_id"].implode())
    edges = (
        edges.filter((pl.col("predicate") != GENUS) | ~placed)
        .with_columns(pl.col("predicate").replace(GENUS, IS_A))
        .join(main_ids, on="object_id", how="left")
        .select("subject_id", "predicate", object_id=pl.coalesce("entity_id", "object_id"))
        .unique()
    )
    subject, target = pl.col("subject_id"), pl.col("object_id")
    parents = edges.filter(subject.is_in(ids), predicate=IS_A)
    if len(lost := parents.filter(~target.is_in(ids))) > _SUSPECT_SHARE * len(parents):
        draft.warn(
            f"{len(lost):,} of {len(parents):,} parents, such as {lost['object_id'].min()!r}, are "
            "not ids in the KB. Write parents as ids, and add any file that defines them."
        )
    edges = draft.keep(edges, subject.is_in(ids) & target.is_in(ids), "edges that leave the KB")
    return draft.keep(edges, subject != target, "edges from an entity to itself").sort(pl.all())
