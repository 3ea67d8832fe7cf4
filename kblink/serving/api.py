"""The Python API: the `KB` object that `kblink.open` returns."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, overload

import polars as pl

from kblink.engine.answerer import DEFAULT_TOP, Answerer
from kblink.results import Link, Match
from kblink.serving.arguments import (
    as_column,
    as_name,
    as_pairs,
    as_polars,
    as_queries,
    is_one,
    is_pandas,
)
from kblink.tables.results import link_table, match_table, with_links, with_matches
from kblink.workspace.config import Workspace

if TYPE_CHECKING:
    import pandas as pd


class KB:
    """One release of a knowledge base."""

    def __init__(self, workspace: Workspace, name: str) -> None:
        self._answerer = Answerer(workspace, name)
        self.name = name
        self.release = self._answerer.release

    def __repr__(self) -> str:
        return f"<KB {self.name}, release {self.release}>"

    @overload
    def map(self, texts: str, **options: Any) -> Match: ...
    @overload
    def map(self, texts: pl.DataFrame, **options: Any) -> pl.DataFrame: ...
    @overload
    def map(self, texts: Iterable[str | None], **options: Any) -> list[Match]: ...
    @overload
    def map(self, texts: "pd.DataFrame", **options: Any) -> "pd.DataFrame": ...
    def map(  # type: ignore[misc]
        self,
        texts: Any,
        *,
        context: str | None = None,
        column: str | int | None = None,
        top: int = DEFAULT_TOP,
        under: str | int | None = None,
        model: str = "hybrid",
        attributes: Mapping[str, Any] | None = None,
    ) -> Any:
        """Which entity does each whole phrase mean?

        A string gives a `Match`, a list gives a list, and a pandas or Polars frame gives the
        same frame with the result columns added. `context` serves the rows that have none.
        For a frame, `attributes` names the column of each attribute whose name is not the KB's.
        For strings, it gives each attribute's value.
        """
        under, model = as_name(under, "under"), str(as_name(model, "model"))
        paired = self._answerer.entities.attribute_columns(as_pairs(attributes))
        queries = as_queries(texts, context, as_column(texts, column), False, paired)
        matches = self._answerer.map(queries, top=top, under=under, model=model)
        if isinstance(texts, pl.DataFrame):
            return with_matches(texts, match_table(matches))
        if is_pandas(texts):
            return _assign(texts, match_table(matches))
        return matches[0] if is_one(texts) else matches

    @overload
    def link(self, texts: str, **options: Any) -> list[Link]: ...
    @overload
    def link(self, texts: pl.DataFrame, **options: Any) -> pl.DataFrame: ...
    @overload
    def link(self, texts: Iterable[str | None], **options: Any) -> list[list[Link]]: ...
    @overload
    def link(self, texts: "pd.DataFrame", **options: Any) -> "pd.DataFrame": ...
    def link(  # type: ignore[misc]
        self,
        texts: Any,
        *,
        context: str | None = None,
        column: str | int | None = None,
        top: int = DEFAULT_TOP,
        under: str | int | None = None,
        nested: bool = False,
    ) -> Any:
        """Which entity does each mention refer to?

        A string gives a list with a `Link` for each mention, and a list gives a list of those.
        A frame gives a frame with a row for each mention. `nested` also gives the mentions that lie
        inside longer ones.
        """
        column = as_column(texts, column)
        queries = as_queries(texts, context, column, spans=True)
        links = self._answerer.link(queries, top=top, under=as_name(under, "under"), nested=nested)
        if isinstance(texts, pl.DataFrame):
            return with_links(texts, link_table(links))
        if is_pandas(texts):
            table, own = link_table(links), as_polars(texts, column, spans=True)
            joined = with_links(own, table)
            added = [c for c in joined.columns if c not in own.columns or c in table.columns]
            added = [c for c in added if c not in ("row", "mention") or c not in own.columns]
            return _assign(texts.iloc[table["row"].to_numpy() - 1], joined.select(added))
        return links[0] if is_one(texts) else links


def _assign(frame: "pd.DataFrame", added: pl.DataFrame) -> "pd.DataFrame":
    columns = added.to_pandas().set_axis(frame.index)
    for nested in {"match_ranking", "match_parts"}.intersection(added.columns):
        columns[nested] = added[nested].to_list()
    return frame.assign(**{name: columns[name].array for name in added.columns})
