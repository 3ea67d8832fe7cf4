"""Names and labels that equal the phrase, as written or in a normal form."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from kblink.mapping.channels.base import Channel, Feature, Proposal
from kblink.mapping.pairs import Pairs, Phrase
from kblink.space.texts import DESCRIPTIONS, LABEL
from kblink.text.normal_forms import plain_words, same_bag, same_text, same_words
from kblink.workspace.step import Step

SCOPES = {
    "preferred": 1.0,
    "exact": 1.0,
    "narrow": 0.7,
    "related": 0.5,
    "broad": 0.4,
    "retired": 0.6,
}
FORMS = ("text", "words", "bag")
_REASONS = {"text": "equals {}", "words": "a spelling of {}", "bag": "has the words of {}"}


def forms(texts: Sequence[str]) -> pl.DataFrame:
    """A row for each text and form, with the text's position."""
    keys = []
    for text in texts:
        words = plain_words(text)
        keys.append((same_text(text), same_words(words), same_bag(words)))
    table = pl.DataFrame(keys, schema=dict.fromkeys(FORMS, pl.String), orient="row")
    table = table.with_row_index("position").unpivot(index="position", variable_name="form")
    return table.filter(pl.col("value") != "")


class Exact(Channel):
    name = "exact"
    features: ClassVar = {
        "same_text": Feature(0.5, 0.5),
        "same_words": Feature(1.5, 1.5),
        "same_bag": Feature(2.0, 2.0),
        "same_as_preferred": Feature(0.3, 0.3),
        "same_case": Feature(0.3, 0.3),
    }

    @classmethod
    def store(cls, step: Step, rows: pl.DataFrame) -> None:
        short = rows.with_row_index("row").filter(~pl.col("kind").is_in(DESCRIPTIONS))
        keys = forms(short["text"].to_list())
        keys = keys.select("form", "value", row=short["row"].gather(keys["position"]))
        keys.write_parquet(step.output / "forms.parquet")

    @cached_property
    def _keys(self) -> pl.DataFrame:
        keys = pl.read_parquet(self.view.outputs["mapper"] / "forms.parquet", glob=False)
        rows = self.view.rows.select("entity", "kind", "text", count=self.view.count)[keys["row"]]
        return keys.hstack(rows).filter(self._is_mine(), pl.col("count") > 0)

    def _is_mine(self) -> pl.Expr:
        return pl.col("kind") != LABEL

    def read(self, phrases: Sequence[Phrase]) -> pl.DataFrame:
        return self._hits([phrase.text for phrase in phrases])

    def _hits(self, texts: list[str]) -> pl.DataFrame:
        wanted = forms(texts)
        near = self._keys.filter(pl.col("value").is_in(wanted["value"].implode()))
        hits = wanted.join(near, on=["form", "value"])
        return hits.with_columns(phrase=pl.Series(texts, dtype=pl.String).gather(hits["position"]))

    def propose(self, read: pl.DataFrame, k: int) -> Iterator[Proposal]:
        yield read["position"].to_numpy(), read["entity"].to_numpy()

    def describe(self, read: pl.DataFrame, pairs: Pairs) -> dict[str, np.ndarray]:
        scope = pl.col("kind").replace_strict(SCOPES, return_dtype=pl.Float64)
        values = {f"same_{form}": scope * (pl.col("form") == form) for form in FORMS} | {
            "same_as_preferred": pl.col("kind") == "preferred",
            "same_case": scope * (pl.col("text") == pl.col("phrase")),
        }
        return highest(read, pairs, values)

    def explain(self, read: pl.DataFrame, pairs: Pairs) -> Iterator[tuple[int, str]]:
        at = pairs.find(read["position"].to_numpy(), read["entity"].to_numpy())
        hits = read.with_columns(at=at).filter(pl.col("at") >= 0, pl.col("form").is_in(FORMS))
        best = hits.sort(pl.col("form").cast(pl.Enum(FORMS)), pl.col("kind") != "preferred", "row")
        for at, form, row in best.unique("at", keep="first")["at", "form", "row"].iter_rows():
            yield at, _REASONS[form].format(self.view.quote(row))


def highest(hits: pl.DataFrame, pairs: Pairs, values: dict[str, pl.Expr]) -> dict[str, np.ndarray]:
    """For each pair, the highest of each value over its hits."""
    at = pairs.find(hits["position"].to_numpy(), hits["entity"].to_numpy())
    described = {}
    for column in hits.select(**values):
        best = np.zeros(len(pairs) + 1)  # The last takes the hits that are not candidates.
        np.maximum.at(best, at, column.cast(pl.Float64).to_numpy())
        described[column.name] = best[:-1]
    return described
