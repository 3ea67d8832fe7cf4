"""The user's labels: what this very phrase has meant before, and how often each entity is meant."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from kblink.mapping.channels.base import Feature
from kblink.mapping.channels.exact import Exact, highest
from kblink.mapping.pairs import Pairs, Phrase
from kblink.space.texts import LABEL
from kblink.workspace.step import Step


class Labelled(Exact):
    name = "labels"
    features: ClassVar = {
        "label_share": Feature(5.0, 5.0, about_use=True),
        "label_repeats": Feature(0.7, 0.7, about_use=True),
        "label_share_bag": Feature(2.0, 2.0, about_use=True),
        "label_share_unexpanded": Feature(1.5, 1.5, about_use=True),
        "label_frequency": Feature(0.4, 0.4, about_use=True),
        "ever_labelled": Feature(0.3, 0.3, about_use=True),
    }

    @classmethod
    def store(cls, step: Step, rows: pl.DataFrame) -> None:
        """The exact channel has stored the forms of the labels too."""

    def _is_mine(self) -> pl.Expr:
        return pl.col("kind") == LABEL

    @cached_property
    def _frequency(self) -> np.ndarray:
        return self.view.membership("labels") @ self.view.count

    def read(self, phrases: Sequence[Phrase]) -> pl.DataFrame:
        unexpanded = self._hits([p.written if p.written != p.text else "" for p in phrases])
        unexpanded = unexpanded.filter(form="text").with_columns(form=pl.lit("unexpanded"))
        return pl.concat([super().read(phrases), unexpanded])

    def describe(self, read: pl.DataFrame, pairs: Pairs) -> dict[str, np.ndarray]:
        count = pl.col("count").sum().over("position", "form", "entity")
        share, form = count / pl.col("count").sum().over("position", "form"), pl.col("form")
        frequency = self._frequency[pairs.entity]
        values = {
            "label_share": share * (form == "text"),
            "label_repeats": count.log1p() * (form == "text"),
            "label_share_bag": share * (form == "bag"),
            "label_share_unexpanded": share * (form == "unexpanded"),
        }
        return highest(read, pairs, values) | {
            "label_frequency": np.log1p(frequency),
            "ever_labelled": frequency > 0,
        }
