"""Textual features: the words and two-word compounds of each entity's texts, weighted by TF-IDF."""

from itertools import pairwise
from pathlib import Path

import polars as pl

from kblink.kb.texts import IN_GRAPH, load_texts
from kblink.settings.mapping import Features
from kblink.text.tokens import lemmas
from kblink.workspace.files import read_parquet
from kblink.workspace.step import Check, Step, Summary

_TFIDF = """
WITH occurrences AS (
    SELECT entity_id, unnest(terms) AS feature, false AS compound FROM texts
    UNION ALL
    SELECT entity_id, terms[position] || ' ' || terms[position + 1], true
    FROM (SELECT entity_id, terms, unnest(range(1, len(terms))) AS position FROM texts)
    WHERE $compounds
), counts AS (
    SELECT entity_id, feature, compound, count(*) AS tf FROM occurrences GROUP BY ALL
), kept AS (
    SELECT feature, count(*) AS df FROM counts
    GROUP BY feature, compound HAVING NOT compound OR df >= 2
    ORDER BY compound, df DESC, feature LIMIT $limit
)
SELECT entity_id, feature, tf * ln(($entities + 1) / df) AS tfidf
FROM counts JOIN kept USING (feature)
ORDER BY entity_id, feature
"""


def terms(text: str) -> list[str]:
    """The words of a text, as the graph and MS-LSTM know them."""
    return lemmas(text, segmented=True)


def features_of(text: str) -> list[str]:
    words = terms(text)
    return words + [" ".join(pair) for pair in pairwise(words)]


def tfidf(texts: pl.DataFrame, settings: Features, threads: int = 1) -> pl.DataFrame:
    """An entity's texts are one document. The weight is tf · ln((N + 1) / df)."""
    import duckdb
    import pyarrow as pa

    split = pa.array(map(terms, texts["text"]), pa.list_(pa.string()))
    table = pa.table({"entity_id": texts["entity_id"].to_arrow(), "terms": split})
    parameters = settings.model_dump() | {"entities": texts["entity_id"].n_unique()}
    with duckdb.connect(config={"threads": threads}) as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.register("texts", table)
        return connection.sql(_TFIDF, params=parameters).pl()


def load_text_features(folder: Path) -> pl.DataFrame:
    return read_parquet(folder / "text_features.parquet")


def build_text_features(step: Step) -> Summary:
    texts = load_texts(step.inputs["texts"]).filter(IN_GRAPH)
    table = tfidf(texts, step.settings.features, step.threads)
    table.write_parquet(step.output / "text_features.parquet")
    features = table["feature"].unique()
    compounds = int(features.str.contains(" ").sum())
    bare = texts["entity_id"].n_unique() - table["entity_id"].n_unique()
    return Summary(
        facts={"rows": len(table), "words": len(features) - compounds, "compounds": compounds},
        preview=table.head(10).with_columns(pl.col("tfidf").round(3)).to_dicts(),
        checks={"covers_entities": Check(bare == 0, f"{bare:,} entities have no textual feature.")},
    )
