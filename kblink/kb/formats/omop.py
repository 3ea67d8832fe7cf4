"""The OMOP standardised vocabularies, as Athena ships them. An id is a `concept_id`."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.batches import quoted_rows, table_kind, unquoted_rows
from kblink.kb.builder import Builder, is_among, require_present
from kblink.kb.language_names import BY_NAME
from kblink.kb.model import IS_A
from kblink.kb.sources import SourceFile

ALIASES: tuple[str, ...] = ("athena", "ohdsi")
VOCABULARY_TYPE = "vocabulary: "
"""How the type starts that names a concept's vocabulary."""

# The columns to read from each kind of file. A header that has them all tells the kind.
_TABLES = {
    "concepts": (
        *("concept_id", "concept_name", "domain_id", "vocabulary_id", "concept_class_id"),
        *("standard_concept", "invalid_reason"),
    ),
    "relationships": ("concept_id_1", "concept_id_2", "relationship_id", "invalid_reason"),
    "synonyms": ("concept_id", "concept_synonym_name", "language_concept_id"),
    "ancestors": ("ancestor_concept_id", "descendant_concept_id", "min_levels_of_separation"),
}
_FLAGS = {"standard": "S", "classification": "C", "non-standard": ""}
_SUCCESSIONS = ("Maps to", "Concept replaced by")
_ENGLISH = "4180186"

Rows = Callable[[str], Iterator[pl.DataFrame]]


def recognises(file: SourceFile) -> bool:
    return bool(_kind(file))


def read(files: Sequence[SourceFile], builder: Builder) -> None:
    if "concepts" not in map(_kind, files):
        raise KblinkError(f"There is no CONCEPT.csv beside {files[0]}. Name Athena's whole folder.")
    rows, options = partial(_rows, files, builder), builder.options
    is_chosen = is_among("vocabulary_id", options.vocabularies) & is_among(
        "domain_id", options.domains
    )
    is_answer = pl.col("standard_concept").is_in([_FLAGS[kind] for kind in options.concepts])
    is_answer &= (pl.col("invalid_reason") == "") & (pl.col("concept_id") != "0")
    batches, present, languages = [], set(), {_ENGLISH: "en"}
    for batch in rows("concepts"):
        present |= set(batch["vocabulary_id", "domain_id"].unique().iter_rows())
        spoken = batch.filter(
            pl.col("concept_name").is_in([f"{name} language" for name in BY_NAME])
        )
        languages |= {i: BY_NAME[name.split()[0]] for i, name, *_ in spoken.iter_rows()}
        batches.append(batch.filter(is_chosen).with_columns(active=is_answer))
    if not batches:
        raise KblinkError(f"The CONCEPT table of {files[0].path.parent} has no rows. Get it again.")
    require_present(options.vocabularies, (vocabulary for vocabulary, _ in present), "vocabulary")
    require_present(options.domains, (domain for _, domain in present), "domain")
    chosen = pl.concat(batches)
    answers = chosen.filter("active")["concept_id"].implode()
    successors = _read_relationships(rows, answers, builder)
    # A concept outside the filters is kept if it leads to one inside: its names then do so too.
    leads_in = pl.col("concept_id").is_in(successors["concept_id_1"].implode()) & ~is_chosen
    outer = []
    for batch in rows("concepts") if options.vocabularies or options.domains else ():
        kept = builder.keep(
            batch, is_chosen | leads_in, "concepts of other vocabularies or domains"
        )
        outer.append(kept.filter(leads_in).with_columns(active=False))
    concepts = pl.concat([chosen, *outer]).with_columns(entity_id="concept_id")
    builder.entities.extend(concepts)
    builder.names.extend(concepts, text="concept_name", kind=pl.lit("preferred"))
    prefixes = {
        "domain_id": "domain: ",
        "vocabulary_id": VOCABULARY_TYPE,
        "concept_class_id": "class: ",
    }
    for column, prefix in prefixes.items():
        builder.listed.extend(
            concepts.filter("active"), column=pl.lit("types"), value=prefix + pl.col(column)
        )
    builder.listed.extend(
        successors, entity_id="concept_id_1", column=pl.lit("replaced_by"), value="concept_id_2"
    )
    language = pl.col("language_concept_id").replace_strict(
        languages | {_ENGLISH: None}, default="und", return_dtype=pl.String
    )
    for batch in rows("synonyms"):
        is_kept = pl.col("concept_id").is_in(concepts["concept_id"].implode())
        batch = builder.keep(batch, is_kept, "synonyms of other concepts")
        builder.names.extend(
            batch,
            entity_id="concept_id",
            text="concept_synonym_name",
            kind=pl.lit("exact"),
            language=language,
        )
    for batch in rows("ancestors"):
        ends = pl.col("ancestor_concept_id", "descendant_concept_id").is_in(answers)
        parents = batch.filter(pl.all_horizontal(ends), min_levels_of_separation="1")
        builder.edges.extend(
            parents,
            subject_id="descendant_concept_id",
            predicate=pl.lit(IS_A),
            object_id="ancestor_concept_id",
        )


def _read_relationships(rows: Rows, answers: pl.Series, builder: Builder) -> pl.DataFrame:
    """Add the parents, and return the rows that lead from another concept to an answer."""
    kind, successors = (
        pl.col("relationship_id"),
        [pl.DataFrame(schema=dict.fromkeys(_TABLES["relationships"], pl.String))],
    )
    starts, ends = (pl.col(f"concept_id_{n}").is_in(answers) for n in (1, 2))
    for batch in rows("relationships"):
        batch = batch.filter(ends, invalid_reason="")
        parents = batch.filter(starts, kind == "Is a")
        builder.edges.extend(
            parents, subject_id="concept_id_1", predicate=pl.lit(IS_A), object_id="concept_id_2"
        )
        successors.append(batch.filter(~starts, kind.is_in(_SUCCESSIONS)))
    is_mapping = kind == _SUCCESSIONS[0]
    return pl.concat(successors).filter(is_mapping | ~is_mapping.any().over("concept_id_1"))


def _header(file: SourceFile) -> tuple[str, list[str]]:
    line = file.head.partition("\n")[0]
    separator = max("\t,;", key=line.count)
    return separator, [name.strip(' "\r').lower() for name in line.split(separator)]


def _kind(file: SourceFile) -> str | None:
    return table_kind(_header(file)[1], _TABLES)


def _rows(files: Sequence[SourceFile], builder: Builder, kind: str) -> Iterator[pl.DataFrame]:
    """The rows of one kind of table, a batch at a time.

    Athena separates by tabs, and quotes nothing. Other tools export CSV, with ids like 12.0.
    """
    numbers = pl.selectors.matches(r"concept_id(_\d)?$|levels").str.strip_suffix(".0")
    for file in files:
        if _kind(file) == kind:
            separator, header = _header(file)
            parse = unquoted_rows if separator == "\t" else quoted_rows
            for number, batch in enumerate(parse(file, separator, header, 1), 1):
                builder.progress(f"Reading {file}, part {number}")
                yield batch.select(_TABLES[kind]).with_columns(numbers)
