"""SNOMED CT's Release Format 2: any mix of Snapshot, Full and Delta files, and of extensions."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.batches import numbered_lines, table_kind, text_batches
from kblink.kb.builder import Builder
from kblink.kb.languages import language_rank
from kblink.kb.model import IS_A
from kblink.kb.sources import SourceFile

ALIASES: tuple[str, ...] = ("snomed", "snomedct", "snomed-ct")

_VERSION = ("id", "effectiveTime", "active")
_MEMBER = ("refsetId", "referencedComponentId")
# The columns to read from each kind of file. A header that has them all tells the kind.
_TABLES = {
    "concepts": (*_VERSION, "definitionStatusId"),
    "descriptions": (*_VERSION, "conceptId", "languageCode", "typeId", "term"),
    "relationships": (*_VERSION, "sourceId", "destinationId", "typeId", "characteristicTypeId"),
    "language rows": (*_VERSION, *_MEMBER, "acceptabilityId"),
    "associations": (*_VERSION, *_MEMBER, "targetComponentId"),
}
_TEXT_COLUMNS = {"id", "languageCode", "term"}
_HEADER = re.compile(r"(?:#.*\n|\r?\n)*+(id\teffectiveTime\tactive\t[^\r\n]*)")

_IS_A = 116680003
_INFERRED = 900000000000011006
_FULLY_SPECIFIED_NAME = 900000000000003001
_SYNONYM = 900000000000013009
_DEFINITION = 900000000000550004
_PREFERRED = 900000000000548007
_US_ENGLISH, _GB_ENGLISH = 900000000000509007, 900000000000508004
_DIALECTS = {"en-us": [_US_ENGLISH, _GB_ENGLISH], "en-gb": [_GB_ENGLISH, _US_ENGLISH]}
_HISTORY = {
    900000000000527005: "replaced_by",  # SAME AS
    900000000000526001: "replaced_by",  # REPLACED BY
    900000000000523009: "consider",  # POSSIBLY EQUIVALENT TO
    1186921001: "consider",  # POSSIBLY REPLACED BY
    1186924009: "consider",  # PARTIALLY EQUIVALENT TO
    900000000000528000: "consider",  # WAS A
    900000000000530003: "consider",  # ALTERNATIVE
}
_SEMANTIC_TAG = r"\s\(([^()]+)\)\s*$"

_ACTIVE = pl.col("active") == 1


def recognises(file: SourceFile) -> bool:
    # By name too, so that an emptied file is refused rather than passed over.
    named = re.match(r"sct2_(Concept|Description|Relationship)_", file.path.name)
    return bool(named or _kind(file))


def read(files: Sequence[SourceFile], builder: Builder) -> None:
    _check_whole(files)
    files = _without_full_files(files, builder)

    def active(kind: str) -> pl.DataFrame:
        return builder.keep(_latest(kind, files, builder), _ACTIVE, f"inactive {kind}")

    concepts = _latest("concepts", files, builder).select(entity_id=_text("id"), active=_ACTIVE)
    if concepts.is_empty():
        raise KblinkError(
            f"The RF2 release around {files[0]} has no concepts of its own. If it is an extension "
            "or a translation, name also the edition that it builds on."
        )
    builder.entities.extend(concepts)
    descriptions = active("descriptions")
    preferences = _preferences(active("language rows"), descriptions, builder)
    _read_descriptions(descriptions, preferences, concepts, builder)
    _read_relationships(active("relationships"), builder)
    _read_history(active("associations"), builder)


def _header(file: SourceFile) -> list[str]:
    found = _HEADER.match(file.head)
    return found[1].split("\t") if found else []


def _kind(file: SourceFile) -> str | None:
    return table_kind(_header(file), _TABLES)


def _check_whole(files: Sequence[SourceFile]) -> None:
    for file in files:
        if not _kind(file):
            raise file.error("it lacks an RF2 header (id, effectiveTime, active, …, with tabs)")
    for kind in ("concepts", "descriptions"):
        found = [file for file in files if _kind(file) == kind]
        if not found:
            raise KblinkError(
                f"The RF2 release around {files[0]} has no file of {kind}. Name the whole "
                "release, and for an extension or a Delta also the edition that it builds on."
            )
        if all("delta" in file.path.name.lower() for file in found):
            raise KblinkError(
                f"{found[0]} is a Delta, which holds only changes. Name also the Snapshot or Full "
                "release that it updates."
            )


def _without_full_files(files: Sequence[SourceFile], builder: Builder) -> list[SourceFile]:
    """Leave out each Full file whose Snapshot is there, which holds its latest rows."""
    fulls = {f.path.name.replace("Snapshot", "Full") for f in files if "Snapshot" in f.path.name}
    kept = [file for file in files if file.path.name not in fulls]
    builder.skip("Full files whose Snapshot is read", len(files) - len(kept))
    return kept


def _latest(kind: str, files: Sequence[SourceFile], builder: Builder) -> pl.DataFrame:
    """The newest version of each component. Of two as new, the later source's wins."""
    schema = pl.Schema(
        {c: pl.String() if c in _TEXT_COLUMNS else pl.Int64() for c in _TABLES[kind]}
    )
    rows = pl.DataFrame(schema=schema)
    for file in files:
        if _kind(file) == kind:
            builder.progress(f"Reading {file}")
            rows = pl.concat([rows, *_batches(file, schema, builder)])
    # An unpublished row has no date yet, and is the newest.
    newest = (
        rows.select("id", "effectiveTime")
        .with_row_index()
        .sort("effectiveTime", nulls_last=True, maintain_order=True)
        .filter(pl.col("id").is_last_distinct())
    )
    builder.skip(f"earlier or repeated versions of {kind}", len(rows) - len(newest))
    return rows[newest["index"].sort()]


def _batches(file: SourceFile, schema: pl.Schema, builder: Builder) -> Iterator[pl.DataFrame]:
    """The rows, a batch at a time, so that only the wanted columns of a large file are held."""
    header, first_line = _header(file), 1
    line = pl.col("line")
    for text in text_batches(file):
        if re.match(r"[^\r\n]*\r(?!\r*\n|\Z)", text):
            raise file.error("its lines end in CR alone, where RF2 has CR LF")
        lines = numbered_lines(text, first_line)
        first_line += len(lines) - 1
        lines = lines.filter(~line.str.contains(r"^(#|id\t|\s*$)"))
        rows = _parse(lines, header, schema)
        if (rows["at"] == first_line).any() and not (
            rows["valid"][-1] and _ends_whole(text, header)
        ):
            raise file.cut_short(first_line)
        for number in rows.filter(~pl.col("valid"))["at"]:
            builder.warn(f"{file.at(number)}: skipped a row that does not fit the header.")
        yield builder.keep(rows, pl.col("valid"), "malformed rows").select(schema.names())


def _ends_whole(text: str, header: list[str]) -> bool:
    """Whether a last row with no line break is whole. Most rows end in an id of 18 digits."""
    return header[-1] == "targetComponentId" or len(text.rpartition("\t")[2].strip()) >= 18


def _parse(lines: pl.DataFrame, header: list[str], schema: pl.Schema) -> pl.DataFrame:
    """Split lines into typed columns. RF2 has no quoting, so every tab separates."""
    line = pl.col("line").str.strip_chars_end()
    places = {header.index(name): name for name in schema}
    cells = line.str.split_exact("\t", len(header) - 1).struct.rename_fields(
        [places.get(place, str(place)) for place in range(len(header))]
    )
    required = [name for name in schema if name != "effectiveTime"]
    rows = lines.select("at", tabs=line.str.count_matches("\t", literal=True), cells=cells)
    for column in sorted({"id", "conceptId", "sourceId"} & set(schema)):
        ids = rows["cells"].struct.field(column)
        if len(rounded := ids.filter(ids.str.contains(r"^\d[.,]\d+[eE]\+\d+$"))):
            raise KblinkError(
                f"A spreadsheet has rounded the id {rounded[0]} of an RF2 file. Use the original."
            )
    valid = (pl.col("tabs") == len(header) - 1) & pl.all_horizontal(pl.col(required).is_not_null())
    return rows.unnest("cells").cast(schema, strict=False).with_columns(valid=valid)


def _text(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String)


def _preferences(
    members: pl.DataFrame, descriptions: pl.DataFrame, builder: Builder
) -> pl.DataFrame:
    """Rank each preferred description by the best language reference set that prefers it."""
    members = members.filter(acceptabilityId=_PREFERRED)
    members = members.select("refsetId", id=_text("referencedComponentId"))
    order = _refset_order(members, descriptions, builder)
    rank = pl.col("refsetId").replace_strict(order, range(len(order)), default=None)
    return members.group_by("id").agg(rank=rank.min())


def _refset_order(members: pl.DataFrame, descriptions: pl.DataFrame, builder: Builder) -> list[int]:
    """The language reference sets, best first: the user's, national ones by size, US, then GB."""
    chosen, languages = builder.options.language_refsets, builder.languages
    english = next((tag.lower() for tag in languages if tag.lower().startswith("en")), "en")
    # None stands for the national sets, whose terms are what an edition's users expect.
    places = [*chosen, *_DIALECTS.get(english, []), None, *_DIALECTS["en-us"]]
    synonyms = members.join(descriptions.filter(typeId=_SYNONYM), on="id")
    ranked = sorted(
        (language_rank(tag, languages), places.index(id if id in places else None), -n, id, tag)
        for id, tag, n in synonyms.group_by("refsetId", "languageCode").len().iter_rows()
    )
    order = list(dict.fromkeys(refset for *_, refset, _ in ranked))
    named = descriptions.filter(pl.col("conceptId").is_in(order), typeId=_FULLY_SPECIFIED_NAME)
    names = dict(named.select("conceptId", pl.col("term").str.replace(_SEMANTIC_TAG, "")).rows())
    listing = ", ".join(f"{id} ({names[id]})" if id in names else str(id) for id in order) or "none"
    if missing := [refset for refset in chosen if refset not in order]:
        raise KblinkError(f"The release lacks the reference set {missing[0]}. It has {listing}.")
    if chosen and order[0] != chosen[0]:
        tag = next(tag for *_, refset, tag in ranked if refset == chosen[0])
        raise KblinkError(f"Reference set {chosen[0]} is in {tag}. Give --language {tag} first.")
    if len(order) > 1:
        builder.notices.append(
            "An entity shows the preferred term of the first language reference set that has one: "
            f"{listing}. To change the order, set reading.language_refsets."
        )
    return order


def _read_descriptions(
    rows: pl.DataFrame, preferences: pl.DataFrame, concepts: pl.DataFrame, builder: Builder
) -> None:
    term, kind = pl.col("term"), pl.col("typeId")
    rows = rows.with_columns(entity_id=_text("conceptId"), language="languageCode")
    builder.descriptions.extend(
        rows.filter(kind == _DEFINITION), text=term, kind=pl.lit("definition")
    )
    full, tag = kind == _FULLY_SPECIFIED_NAME, term.str.extract(_SEMANTIC_TAG)
    builder.listed.extend(rows.filter(full), column=pl.lit("types"), value=tag)
    # The fully specified name is shown only where no synonym is marked as preferred.
    names = rows.filter(kind != _DEFINITION).join(preferences, on="id", how="left")
    rank = pl.when(full).then(len(preferences)).otherwise("rank")
    builder.names.extend(
        names.sort(rank, "id", nulls_last=True),
        text=pl.when(full).then(term.str.replace(_SEMANTIC_TAG, "")).otherwise(term),
        kind=pl.when(rank.is_null()).then(pl.lit("exact")).otherwise(pl.lit("preferred")),
    )
    # Unlike a bare reference in an ontology, a concept row is a concept, and its children need it.
    nameless = concepts.join(names, on="entity_id", how="anti")
    builder.names.extend(nameless, text="entity_id", kind=pl.lit("preferred"))
    if len(nameless):
        builder.warn(
            f"{len(nameless):,} concepts, such as {nameless['entity_id'].sort()[0]}, have no "
            "active description and are named by their id. Is a part of the release missing?"
        )


def _read_relationships(rows: pl.DataFrame, builder: Builder) -> None:
    inferred = pl.col("characteristicTypeId") == _INFERRED
    rows = builder.keep(rows, inferred, "stated and additional relationships")
    if rows.is_empty():
        builder.warn("The release has no inferred relationships, so the KB has no hierarchy.")
    subject, target = _text("sourceId"), _text("destinationId")
    predicate = _text("typeId").replace(str(_IS_A), IS_A)
    builder.edges.extend(rows, subject_id=subject, predicate=predicate, object_id=target)


def _read_history(rows: pl.DataFrame, builder: Builder) -> None:
    refset = pl.col("refsetId")
    rows = builder.keep(
        rows, refset.is_in(list(_HISTORY)), "associations that are not replacements"
    )
    source, target = _text("referencedComponentId"), _text("targetComponentId")
    column = refset.replace_strict(_HISTORY, return_dtype=pl.String)
    builder.listed.extend(rows, entity_id=source, column=column, value=target)
