"""Check labelled rows against a KB. A bad row is reported and does not stop the others."""

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.entities import Entities
from kblink.labels.model import NIL, PROBLEMS, TABLE, Labels
from kblink.tables.columns import as_lists, as_strings, find_column
from kblink.tables.texts import AttributeColumns, read_texts


def check_labels(table: pl.DataFrame, entities: Entities) -> Labels:
    """Resolve a table's ids to active ones, and list its problems."""
    rows = label_rows(table, attributes=entities.attribute_columns())
    labelled = rows.filter(pl.col("entity_ids").list.len() > 0)
    usable = labelled.filter(pl.col("refusal").is_null())
    answers = _resolved(usable, "entity_ids", entities)
    candidates = _resolved(usable, "candidates", entities)
    problems = pl.concat(
        [
            labelled.select("row", problem="refusal", kind=pl.lit("unusable row")),
            _differing_mentions(usable),
            _id_problems(answers, "label"),
            _id_problems(candidates, "candidate"),
        ]
    )
    nil_rows = answers.filter("nil")["row"].implode()
    checked = usable.with_columns(
        entity_ids=_lists(usable, answers),
        candidates=pl.when(pl.col("candidates").is_not_null()).then(_lists(usable, candidates)),
    ).with_columns(unknown=(pl.col("entity_ids").list.len() == 0) & ~pl.col("row").is_in(nil_rows))
    return Labels(
        checked.select(TABLE.names()).cast(TABLE),
        problems.drop_nulls("problem").sort("row", maintain_order=True).cast(PROBLEMS),
        unlabelled=rows.height - labelled.height,
    )


def label_rows(
    table: pl.DataFrame, column: str | None = None, attributes: AttributeColumns | None = None
) -> pl.DataFrame:
    """Every row of a labelled table, numbered, with its ids as they are written."""
    label = find_column(table, "entity_id")
    texts = table.drop(pl.selectors.by_name(label or []))
    if label is None or (column is None and texts.width != 1 and not find_column(texts, "text")):
        raise KblinkError(
            f"Labels need a column {'text' if label else 'entity_id'!r}. Add it, or rename one of "
            f"these: {', '.join(map(repr, table.columns))}."
        )
    mention = find_column(table, "mention")
    rows = read_texts(texts, column, attributes=attributes)
    is_empty = pl.col("text").str.strip_chars() == ""
    return rows.with_columns(
        row=pl.int_range(1, pl.len() + 1, dtype=pl.Int64),
        entity_ids=as_lists(table[label]),
        attributes=pl.when(pl.col("start").is_null()).then("attributes"),  # `link` reads none.
        mention=as_strings(table[mention], ids=False) if mention else pl.lit(None, pl.String),
        refusal=pl.when(is_empty).then(pl.lit("the text is missing")).otherwise("refusal"),
    )


def _resolved(rows: pl.DataFrame, column: str, entities: Entities) -> pl.DataFrame:
    """One row for each id as `written`, with the active ids that it stands for in `current`."""
    uses = rows.select("row", written=column).explode("written", empty_as_null=False).drop_nulls()
    resolved = []
    for written in uses["written"].unique():
        known = entities.find(written)
        current = entities.current(known) if known else []
        is_nil = known is None and written.upper() == NIL
        resolved.append((written, current, known in entities.retired, is_nil))
    schema = {"written": str, "current": list[str], "retired": bool, "nil": bool}
    known_ids = pl.DataFrame(resolved, schema, orient="row")
    return uses.join(known_ids, "written", maintain_order="left")


def _lists(rows: pl.DataFrame, resolved: pl.DataFrame) -> pl.Series:
    ids = resolved.select("row", "current").explode("current", empty_as_null=False)
    lists = ids.unique(maintain_order=True).group_by("row").agg("current")
    joined = rows.select("row").join(lists, "row", "left", maintain_order="left")
    return joined["current"].fill_null([])


def _id_problems(resolved: pl.DataFrame, role: str) -> pl.DataFrame:
    is_missing = pl.col("current").list.len() == 0
    state = (
        pl.when(~pl.col("retired"))
        .then(pl.lit("is not in the KB"))
        .when(is_missing)
        .then(pl.lit("is retired, with no replacement"))
        .otherwise("is retired, and replaced by " + pl.col("current").list.join(", "))
    )
    return resolved.filter(pl.col("retired") | (is_missing & ~pl.col("nil"))).select(
        "row",
        problem=pl.format(f"the {role} {{}} {{}}", pl.col("written").str.head(200), state),
        kind=pl.when("retired").then(pl.lit("retired id")).otherwise(pl.lit(f"unknown {role}")),
    )


def _differing_mentions(rows: pl.DataFrame) -> pl.DataFrame:
    span = pl.col("text").str.slice("start", pl.col("end") - pl.col("start"))
    return rows.filter(pl.col("start").is_not_null() & (span != pl.col("mention"))).select(
        "row",
        problem=pl.format("the span holds '{}', not its mention '{}'", span, "mention"),
        kind=pl.lit("differing mention"),
    )
