"""The Python API: the `KB` object that `kblink.open` returns."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import polars as pl

from kblink.engine.answerer import DEFAULT_TOP, Answerer
from kblink.errors import KblinkError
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
from kblink.serving.arrow_frames import ArrowTexts, is_arrow
from kblink.system.extras import needing
from kblink.tables.results import MAP_COLUMNS, link_table, match_table, with_links, with_matches
from kblink.workspace.config import Workspace

if TYPE_CHECKING:
    import duckdb
    import pandas as pd


class KB:
    """One release of a knowledge base."""

    def __init__(self, answerer: Answerer) -> None:
        self._answerer = answerer
        self.name, self.release = answerer.store.kb, answerer.release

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

        A string gives a `Match`, a list gives a list, and a frame gives the same frame with
        the result columns added: pandas, Polars, Arrow or a DuckDB relation.
        `context` serves the rows that have none.
        For a frame, `attributes` names the column of each attribute whose name is not the KB's.
        For strings, it gives each attribute's value.
        """
        if is_arrow(texts):
            read = [*self._answerer.entities.attribute_kinds, *as_pairs(attributes).values()]
            own = ArrowTexts(texts, as_column(texts, column), read)
            asked = {"context": context, "top": top, "under": under, "model": model}
            answered = self.map(own.read, column=column, attributes=attributes, **asked)
            return own.assign(answered.select(*MAP_COLUMNS))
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
        arrow = ArrowTexts(texts, column, []) if is_arrow(texts) else None
        texts = arrow.read if arrow else texts
        queries = as_queries(texts, context, column, spans=True)
        links = self._answerer.link(queries, top=top, under=as_name(under, "under"), nested=nested)
        if isinstance(texts, pl.DataFrame) and not arrow:
            return with_links(texts, link_table(links))
        if arrow or is_pandas(texts):
            table, own = link_table(links), as_polars(texts, column, spans=True)
            joined = with_links(own, table)
            added = [c for c in joined.columns if c not in own.columns or c in table.columns]
            added = [c for c in added if c not in ("row", "mention") or c not in own.columns]
            rows, results = table["row"].to_numpy() - 1, joined.select(added)
            return arrow.assign(results, rows) if arrow else _assign(texts.iloc[rows], results)
        return links[0] if is_one(texts) else links

    def register(self, connection: "duckdb.DuckDBPyConnection", prefix: str = "kblink") -> None:
        """Add the SQL functions `kblink_map(text)` and `kblink_link(text)` to a DuckDB connection.

        The first gives a struct of the result columns, and the second a list of them. Give each
        KB of one connection a `prefix` of its own.
        """
        with needing("the extra kblink-answer[duckdb]"):
            from kblink.serving.sql_functions import register

        register(self._answerer, connection, prefix)


def open_kb(place: str | os.PathLike[str] | None, name: str | None) -> KB:
    file = Path(place or ".").expanduser()
    if file.suffix == ".kblink" and not file.exists():
        raise KblinkError(f"There is no file {file}.")
    if not file.is_file():
        workspace = Workspace.find(place)
        if name is None and len(workspace.kbs) != 1:
            raise KblinkError(
                f"Give the name of a KB. The workspace has: {', '.join(workspace.kbs) or 'none'}."
            )
        return KB(Answerer(workspace, workspace.kbs[0] if name is None else name))
    from kblink.workspace.exports import unpack_export

    def unpacked(folder: Path) -> Answerer:
        workspace, own = unpack_export(file, folder)
        if name not in (None, own):
            raise KblinkError(f"{file} holds the KB {own!r}, not {name!r}. Leave out the name.")
        return Answerer(workspace, own)

    return KB(in_temporary_folder(unpacked))


def in_temporary_folder(make: Callable[[Path], Answerer]) -> Answerer:
    """An answerer whose files lie in a new folder, which is removed with it."""
    folder, owner = Path(tempfile.mkdtemp(prefix="kblink-")).resolve(), os.getpid()

    def remove() -> None:
        if os.getpid() == owner:  # A forked worker may end first.
            shutil.rmtree(folder, ignore_errors=True)

    try:
        answerer = make(folder)
    except BaseException:
        remove()
        raise
    weakref.finalize(answerer, remove)
    return answerer


def _assign(frame: "pd.DataFrame", added: pl.DataFrame) -> "pd.DataFrame":
    columns = added.to_pandas().set_axis(frame.index)
    for nested in {"match_ranking", "match_parts"}.intersection(added.columns):
        columns[nested] = added[nested].to_list()
    return frame.assign(**{name: columns[name].array for name in added.columns})
