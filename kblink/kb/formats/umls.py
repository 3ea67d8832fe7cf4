"""The UMLS Metathesaurus in Rich Release Format. An entity is a concept, and its id the CUI."""

import re
from collections.abc import Iterator, Sequence

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.batches import unquoted_rows
from kblink.kb.builder import Builder, is_among, require_present
from kblink.kb.language_names import BY_CODE
from kblink.kb.languages import wanted
from kblink.kb.model import IS_A
from kblink.kb.sources import SourceFile

ALIASES: tuple[str, ...] = ("rrf",)

_COLUMNS = {
    "MRCONSO": "CUI LAT TS LUI STT SUI ISPREF AUI SAUI SCUI SDUI SAB TTY CODE STR SRL SUPPRESS CVF",
    "MRDEF": "CUI AUI ATUI SATUI SAB DEF SUPPRESS CVF",
    "MRREL": "CUI1 AUI1 STYPE1 REL CUI2 AUI2 STYPE2 RELA RUI SRUI SAB SL RG DIR SUPPRESS CVF",
    "MRSTY": "CUI TUI STN STY ATUI CVF",
    "MRCUI": "CUI1 VER REL RELA MAPREASON CUI2 MAPIN",
}
_NAME = re.compile(rf"({'|'.join(_COLUMNS)})\.RRF(\.gz|\.bz2)?", re.IGNORECASE)


def recognises(file: SourceFile) -> bool:
    return bool(_NAME.fullmatch(file.path.name))


def read(files: Sequence[SourceFile], builder: Builder) -> None:
    options = builder.options
    is_shown = pl.col("SUPPRESS").is_in(["N", "", *options.suppressed])
    is_chosen = is_among("SAB", options.vocabularies)

    def rows(table: str) -> Iterator[pl.DataFrame]:
        for file in files:
            if file.path.name.upper().startswith(f"{table}."):
                # Each row ends in a bar.
                for number, batch in enumerate(
                    unquoted_rows(file, "|", [*_COLUMNS[table].split(), ""]), 1
                ):
                    builder.progress(f"Reading {file}, part {number}")
                    yield batch

    languages: dict[str, str] = {}
    batches = []
    for atoms in rows("MRCONSO"):
        tag = pl.col("LAT").str.to_lowercase()
        atoms = atoms.with_columns(language=tag.replace(BY_CODE))
        languages |= dict(atoms["SAB", "language"].unique().iter_rows())
        atoms = builder.keep(atoms, is_chosen, "names from other sources")
        atoms = builder.keep(atoms, wanted(builder.languages), "names in other languages")
        rank = 4 * (pl.col("TS") != "P") + 2 * (pl.col("STT") != "PF") + (pl.col("ISPREF") != "Y")
        kept = atoms.select("language", entity_id="CUI", text="STR", rank=rank, shown=is_shown)
        batches.append(kept.unique(maintain_order=True))
    if not batches:
        raise KblinkError(f"There is no MRCONSO.RRF beside {files[0]}. Name the folder META.")
    require_present(options.vocabularies, languages, "source")
    concepts = _read_names(pl.concat(batches), builder)
    del batches

    def is_concept(column: str) -> pl.Expr:
        return pl.col(column).is_in(concepts.implode())

    for batch in rows("MRSTY"):
        types = batch.filter(is_concept("CUI"))
        builder.listed.extend(types, entity_id="CUI", column=pl.lit("types"), value="STY")
    for batch in rows("MRDEF"):
        batch = builder.keep(batch, is_chosen & is_shown & is_concept("CUI"), "other definitions")
        text = pl.col("DEF").str.replace_all(
            r"</?(?i:a|b|br|em|h\d|i|li|ol|p|strong|ul)\b[^<>]*>", " "
        )
        language = pl.col("SAB").replace_strict(languages, default=None, return_dtype=pl.String)
        text = text.str.replace_all(" {2,}", " ")
        builder.descriptions.extend(
            batch, entity_id="CUI", text=text, kind=pl.lit("definition"), language=language
        )
    for batch in rows("MRREL"):
        is_inside = is_concept("CUI1") & is_concept("CUI2") & (pl.col("CUI1") != pl.col("CUI2"))
        _read_relations(
            builder.keep(batch, is_chosen & is_shown & is_inside, "other relations"), builder
        )
    for batch in rows("MRCUI"):
        merged = batch.filter(is_concept("CUI2"), ~is_concept("CUI1"), REL="SY")
        builder.listed.extend(merged, entity_id="CUI2", column=pl.lit("alt_ids"), value="CUI1")


def _read_names(atoms: pl.DataFrame, builder: Builder) -> pl.Series:
    """Return the concepts' ids. One whose names are all suppressed is retired, and keeps them."""
    atoms = atoms.with_columns(active=pl.col("shown").any().over("entity_id"))
    atoms = builder.keep(atoms, pl.col("shown") | ~pl.col("active"), "suppressed names")
    concepts = atoms["entity_id", "active"].unique()
    builder.entities.extend(concepts)
    builder.names.extend(atoms.sort("rank", maintain_order=True), kind=pl.lit("preferred"))
    return concepts["entity_id"]


def _read_relations(rows: pl.DataFrame, builder: Builder) -> None:
    """`REL` and `RELA` say what the second concept is to the first. Each row has an inverse one."""
    relation = pl.col("REL")
    is_named = (relation == "RO") & (pl.col("RELA") != "") & (pl.col("DIR") != "N")
    rows = builder.keep(rows, relation.is_in(["PAR", "CHD", "RB"]) | is_named, "other relations")
    is_upward = relation.is_in(["PAR", "RB"])
    predicate = relation.replace_strict(
        {"PAR": IS_A, "CHD": IS_A, "RB": "broader"}, default=pl.col("RELA")
    )
    edges = rows.select(
        subject_id=pl.when(is_upward).then("CUI1").otherwise("CUI2"),
        predicate=predicate,
        object_id=pl.when(is_upward).then("CUI2").otherwise("CUI1"),
    )
    builder.edges.extend(edges.unique())
