"""The `texts` step: each entity's names, definitions and labels, split into train and held-out."""

import polars as pl

from kblink.kb.entities import Entities
from kblink.kb.model import KnowledgeBase
from kblink.kb.texts import (
    GRAPH_SEEN,
    HELD_OUT,
    LABEL,
    REPORT,
    SEEN,
    SYNONYMS,
    TRAIN,
    TUNE,
    inherited_names,
    own_texts,
)
from kblink.labels.model import Labels
from kblink.settings.mapping import Holdout
from kblink.text.abbreviations import expand_abbreviations
from kblink.training.splits import stable_fraction
from kblink.workspace.step import Check, Step, Summary

_TUNING_PART = 5 / 12
_SEEN_SAMPLE = 500
_LABEL_FOLD = 0.25
# A context that more of the labels share is a tag, such as "triage note", and no document.
_MAX_DOCUMENT = 0.05
# From fewer texts, a held-out handful would measure nothing and be missed in training.
_MIN_TO_HOLD_OUT = 50


def build_texts(step: Step) -> Summary:
    kb = KnowledgeBase.load(step.inputs["entities"])
    entities = Entities(kb.entities, kb.edges)
    labels = phrase_labels(Labels.load(step.inputs["labels"]))
    # A label of one namesake, by its attributes, says nothing of what the name alone means.
    is_name = pl.col("text").str.to_lowercase().is_in(kb.names["text"].str.to_lowercase().implode())
    labels = labels.filter(pl.col("attributes").is_null() | ~is_name)
    spellings = [
        sorted({text, expand_abbreviations(text, context or "")})
        for text, context in labels["text", "context"].iter_rows()
    ]
    labelled = (
        labels.select("split", entity_id="entity_ids", kind=pl.lit(LABEL))
        .with_columns(text=pl.Series(spellings, dtype=pl.List(pl.String)))
        .explode("text")
        .explode("entity_id")
    )
    texts = pl.concat(
        [
            hold_out(own_texts(kb, entities), step.settings.holdout),
            inherited_names(kb, entities).with_columns(split=pl.lit(TRAIN)),
            entities.numbered(labelled),
        ],
        how="diagonal",
    ).sort("entity", "kind", "text", "split")
    texts.write_parquet(step.output / "texts.parquet")
    counts = dict(texts["split"].value_counts().sort("split").iter_rows())
    reported = counts.get(REPORT, 0)
    return Summary(
        facts={"texts": len(texts)} | {f"{split} texts": n for split, n in counts.items()},
        preview=texts.drop("entity").head(10).to_dicts(),
        checks={
            "has_held_out_texts": Check(
                reported > 0,
                f"{reported:,} texts are held out for the report."
                if reported
                else "The KB has too few synonyms and definitions to hold any out, so only "
                "`--dev` or `--test` can measure accuracy.",
            )
        },
    )


def held_out(texts: pl.DataFrame, split: str) -> pl.DataFrame:
    """The KB's texts of a split, less those that training saw in another letter case or kind."""
    folded = texts.with_columns(folded=pl.col("text").str.to_lowercase())
    unseen = folded.filter(split=split).join(
        folded.filter(split=TRAIN), on=["entity", "folded"], how="anti", maintain_order="left"
    )
    return unseen.filter(pl.col("kind") != LABEL).drop("folded")


def protocol_definitions(texts: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The definitions on which each protocol is measured."""
    definitions = pl.col("kind") == "definition"
    seen = texts.filter(definitions, split=TRAIN)
    return {
        HELD_OUT: held_out(texts, REPORT).filter(definitions),
        GRAPH_SEEN: texts.filter(definitions, split=GRAPH_SEEN),
        SEEN: seen.sample(min(len(seen), _SEEN_SAMPLE), seed=0),
    }


def phrase_labels(labels: Labels) -> pl.DataFrame:
    """The labels that train `map`, with a `split`: `tune` is the fold kept for the ranker.

    Phrases of one document repeat each other, so they stay together. Repeats of a text without a
    document fall on both sides, as they will in use.
    """
    table = labels.table.filter(pl.col("start").is_null() & ~pl.col("unknown"))
    is_document = pl.len().over("context") <= pl.len() * _MAX_DOCUMENT
    is_document |= pl.col("context").is_in(labels.complete["text"].implode()).fill_null(False)
    repeats = table.select(
        "text", pl.when(is_document).then("context"), pl.int_range(pl.len()).over("text").alias("n")
    )
    splits = [
        TUNE if is_tuning_text(document or f"{text}\0{repeat}") else TRAIN
        for text, document, repeat in repeats.iter_rows()
    ]
    return table.with_columns(split=pl.Series(splits, dtype=pl.String))


def is_tuning_text(text: str) -> bool:
    """Whether a labelled document is in the fold that the channels don't train on."""
    return stable_fraction(text) < _LABEL_FOLD


def mention_labels(labels: Labels) -> pl.DataFrame:
    """The labels that train `link`: those with a span. Of two on one mention, the later holds."""
    table = labels.table.filter(pl.col("start").is_not_null() & ~pl.col("unknown"))
    mention = ["text", "context", "start", "end", "candidates"]
    return table.unique(mention, keep="last", maintain_order=True)


def hold_out(texts: pl.DataFrame, settings: Holdout) -> pl.DataFrame:
    """Give each text its `split`, by a hash of entity and text. An entity keeps its name."""
    hashes = [stable_fraction(*row) for row in texts.select("entity_id", "text").iter_rows()]
    fraction, kind = pl.col("hash"), pl.col("kind")
    definition = kind == "definition"
    # A text that an entity has under two kinds would still be seen under the other.
    eligible = (definition | kind.is_in(SYNONYMS)) & (pl.len().over("entity_id", "text") == 1)
    eligible &= eligible.sum() >= _MIN_TO_HOLD_OUT
    split = (
        pl.when(eligible & (fraction < settings.share * _TUNING_PART))
        .then(pl.lit(TUNE))
        .when(eligible & (fraction < settings.share))
        .then(pl.lit(REPORT))
        .when(eligible & definition & (fraction < settings.share + settings.graph_seen))
        .then(pl.lit(GRAPH_SEEN))
        .otherwise(pl.lit(TRAIN))
    )
    within_limit = fraction.rank("ordinal").over("split", definition) <= settings.limit
    return (
        texts.with_columns(hash=pl.Series(hashes, dtype=pl.Float64))
        .with_columns(split=split)
        .with_columns(split=pl.when(within_limit).then("split").otherwise(pl.lit(TRAIN)))
        .drop("hash")
    )
