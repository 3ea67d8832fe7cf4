"""A team's own names for entities and its shorthand, from a table."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.assemble import MAX_NAME
from kblink.kb.entities import Entities
from kblink.kb.model import TEXTS, KnowledgeBase
from kblink.tables.columns import as_lists, as_strings, find_column
from kblink.tables.read import read_table
from kblink.text.normal_forms import same_text

_COLUMNS = ("text", "entity_id", "expansion")


class Synonyms(NamedTuple):
    names: list[tuple[str, str]]
    """Each text with an id as it was written."""
    shorthand: dict[str, str]
    """Each text with its expansion."""


def read_synonyms(path: Path, encoding: str = "utf-8") -> Synonyms:
    """Read a table with the column `text`, and `entity_id`, `expansion` or both."""
    table = read_table(path, expect=_COLUMNS, encoding=encoding)
    text, entity, expansion = (find_column(table, name) for name in _COLUMNS)
    if not text or not (entity or expansion):
        raise KblinkError(
            f"{path.name} has the columns {', '.join(map(repr, table.columns))}. A table of "
            "synonyms has text, and entity_id for names or expansion for shorthand."
        )

    def cells(column: str | None) -> list[str]:
        values = as_strings(table[column], ids=False) if column else [None] * len(table)
        return [" ".join((value or "").split()) for value in values]

    ids = as_lists(table[entity]).to_list() if entity else [None] * len(table)
    synonyms, meanings = Synonyms([], {}), dict[str, str]()
    for short, meant, long in filter(any, zip(cells(text), ids, cells(expansion), strict=True)):
        if not short or not (meant or long):
            lacks = "neither entity_id nor expansion" if short else "no text"
            raise KblinkError(f"{path.name}: the row of {short or long or meant!r} has {lacks}.")
        if max(len(short), len(long)) > MAX_NAME:
            raise KblinkError(f"{path.name}: {short[:60]!r} has over {MAX_NAME:,} characters.")
        synonyms.names.extend((short, written) for written in meant or ())
        if long and same_text(meanings.setdefault(same_text(short), long)) != same_text(long):
            raise KblinkError(
                f"{path.name} expands {short!r} both as {meanings[same_text(short)]!r} and as "
                f"{long!r}. Keep one, or give it a row with an entity_id for each meaning."
            )
        if long:
            synonyms.shorthand.setdefault(short, long)
    if not any(synonyms):
        raise KblinkError(f"{path.name} has no rows. Add some, or remove it: `--set synonyms=`.")
    return synonyms


def with_own_names(kb: KnowledgeBase, synonyms: Synonyms) -> tuple[KnowledgeBase, list[str]]:
    """The KB with the user's names, each under its entity or its successors; and unusable ids.

    Shorthand for a whole name is a name too, so that `link` finds it.
    """
    entities, names = Entities(kb.entities, kb.edges), list(synonyms.names)
    shorthand = pl.DataFrame(list(synonyms.shorthand.items()), ["short", "text"], orient="row")
    whole = kb.names.filter(pl.col("kind").is_in(["preferred", "exact"]))
    if synonyms.shorthand:
        folded = pl.col("text").str.to_lowercase()
        named = shorthand.with_columns(folded).join(whole.with_columns(folded), "text")
        names += [row for row in named["short", "entity_id"].rows() if row[1] in entities.number]
    meant = {written: entities.meant_by(written) for _, written in names}
    rows = [(entity, text, "own", None) for text, written in names for entity in meant[written]]
    own = pl.DataFrame(sorted(set(rows)), TEXTS, orient="row")
    merged = pl.concat([kb.names, own]).sort("entity_id", maintain_order=True)
    return replace(kb, names=merged), [written for written in meant if not meant[written]]
