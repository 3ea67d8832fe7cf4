"""The languages of a KB's names and of its user's texts, which choose the models and word lists."""

from collections.abc import Sequence
from dataclasses import dataclass

import langcodes
import polars as pl

from kblink.errors import KblinkError
from kblink.kb.languages import base
from kblink.text.identification import identify_language

_LEAST_SHARE = 0.2
"""Of the entities, which must have a name in a language for it to be one of the KB's."""


@dataclass(frozen=True)
class Languages:
    """Tags without a region. The defaults are what a release that stored none was built with."""

    names: Sequence[str] = ("en",)
    """The commonest first."""
    texts: str = "en"

    @property
    def is_cross_lingual(self) -> bool:
        """Whether the texts are in a language in which the KB has no names."""
        return self.texts not in self.names

    @property
    def tags(self) -> tuple[str, ...]:
        """All of them. The first is the one in which words are compared."""
        first = [] if self.is_cross_lingual else [self.texts]
        return tuple(dict.fromkeys([*first, *self.names, self.texts]))


def choose_languages(
    names: pl.DataFrame, kept: Sequence[str], input_language: str | None
) -> tuple[Languages, str]:
    """The languages of a `names` table, and in words how they were found."""
    if input_language and not langcodes.tag_is_valid(base(input_language)):
        raise KblinkError(f"{input_language!r} is no language tag. Give one such as de or pt-BR.")
    least = _LEAST_SHARE * names["entity_id"].n_unique()
    names = names.with_columns(pl.col("language").str.replace("[-_].*", "").str.to_lowercase())
    counts = names.group_by("language").agg(pl.col("entity_id").n_unique())
    counts = counts.sort("entity_id", "language", descending=[True, False])
    tags, origins = [], []
    for tag in counts.filter(pl.col("entity_id") >= least)["language"]:
        if tag:
            found, origin = [base(tag)], "its tags"
        elif kept:
            found, origin = [base(kept[0])], "--language"
        else:
            untagged = names.filter(pl.col("language").is_null())
            parts = untagged.sort(pl.col("kind") != "preferred", maintain_order=True).partition_by(
                "kind"
            )
            large = [part for part in parts if part["entity_id"].n_unique() >= least]
            found = [identify_language(part["text"].to_list()) for part in large or [untagged]]
            origin = "its words"
        tags += found
        origins.append(origin)
    tags = list(dict.fromkeys(tags)) or [counts["language"].drop_nulls()[0]]
    usual = next((base(tag) for tag in [*kept, "en"] if base(tag) in tags), tags[0])
    languages = Languages(tags, base(input_language) if input_language else usual)
    return languages, " and ".join(dict.fromkeys(origins or ["its tags"]))
