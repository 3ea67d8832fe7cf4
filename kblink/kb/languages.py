"""Which languages a KB keeps, and which name an entity shows."""

from collections.abc import Sequence
from typing import get_args

import langcodes
import polars as pl

from kblink.errors import KblinkError
from kblink.kb.builder import Builder
from kblink.kb.model import NameKind

_NAME_KINDS = pl.Enum(get_args(NameKind))


def base(tag: str) -> str:
    """The language without its region or script: `en` for `en-US` and for `eng`."""
    language = tag.lower().replace("_", "-").partition("-")[0]
    return (
        langcodes.standardize_tag(language)
        if len(language) == 3 and language.isalpha()
        else language
    )


def choose_names(names: pl.DataFrame, builder: Builder) -> pl.DataFrame:
    """Keep the wanted languages, and leave each entity with exactly one `preferred` name."""
    counts = names["language"].value_counts().sort("count", "language", descending=[True, False])
    tags: list[str | None] = counts["language"].to_list()
    _check_present(builder.languages, tags, builder)
    # The sort is stable, so the commoner of two languages that nobody asked for comes first.
    tags.sort(key=lambda tag: language_rank(tag, builder.languages))
    if shown := builder.shown_language:
        own = [tag for tag in tags if tag and base(tag) == base(shown)]
        tags = list(dict.fromkeys(sorted(own, key=lambda tag: language_rank(tag, [shown])) + tags))
    ranks = pl.DataFrame({"language": pl.Series(tags, dtype=pl.String)}).with_row_index("rank")
    names = (
        names.join(ranks, on="language", nulls_equal=True, maintain_order="left")
        .with_columns(unwanted=~wanted(builder.languages), kind=pl.col("kind").cast(_NAME_KINDS))
        .sort("unwanted", "kind", "rank", maintain_order=True)
        .unique(["entity_id", "text", "language"], keep="first", maintain_order=True)
        .with_columns(shown=pl.col("entity_id").is_first_distinct())
    )
    if foreign := len(names.filter("shown", "unwanted")):
        builder.warn(f"{foreign:,} entities have no name in the chosen languages and show another.")
    names = builder.keep(names, pl.col("shown") | ~pl.col("unwanted"), "names in other languages")
    demoted = pl.col("kind").cast(pl.String).replace("preferred", "exact")
    kind = pl.when("shown").then(pl.lit("preferred")).otherwise(demoted)
    return names.select("entity_id", "text", kind.alias("kind"), "language").sort(
        "entity_id", pl.col("kind").cast(_NAME_KINDS), "text", "language"
    )


def wanted(languages: Sequence[str]) -> pl.Expr:
    """Whether a text is in one of the languages, in any region. Untagged text always is."""
    if not languages:
        return pl.lit(True)
    bases = [base(language) for language in languages]
    return pl.col("language").str.replace("-.*", "").str.to_lowercase().is_in(bases).fill_null(True)


def language_rank(tag: str | None, languages: Sequence[str]) -> tuple[int, int]:
    """A tag's sort key. For `en-GB`: `en-GB`, `en`, `en-US`, untagged text, then the rest."""
    languages = languages or ["en"]
    if tag is None:
        return len(languages), 0
    return min(
        (place, 0 if tag.lower() == language.lower() else 1 if "-" not in tag else 2)
        if base(tag) == base(language)
        else (len(languages), 1)
        for place, language in enumerate(languages)
    )


def _check_present(languages: Sequence[str], tags: list[str | None], builder: Builder) -> None:
    present = list(dict.fromkeys(base(tag) for tag in tags if tag))
    missing = [language for language in languages if base(language) not in present]
    if not missing or not present:
        return
    message = f"The KB has no names in {', '.join(missing)}; it has {', '.join(present[:20])}."
    if len(missing) == len(languages) and None not in tags:
        raise KblinkError(f"{message} Choose among those with --language.")
    builder.warn(message)
