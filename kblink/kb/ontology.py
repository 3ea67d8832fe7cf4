"""From triples to entities, names, descriptions and edges."""

from collections.abc import Mapping, Sequence

import polars as pl

from kblink.errors import KblinkError
from kblink.kb import vocabulary
from kblink.kb.axioms import read_axioms
from kblink.kb.draft import Draft
from kblink.kb.iris import compact, curie
from kblink.kb.model import IS_A
from kblink.kb.triples import BLANK, Triples

_ITEMISED_PREDICATES = 12

_SUBJECT, _PREDICATE, _OBJECT = pl.col("subject"), pl.col("predicate"), pl.col("object")
_LITERAL = pl.col("literal")


def read_ontology(parsed: Triples, draft: Draft) -> None:
    triples, spellings = _with_ids(parsed, draft)
    options = draft.options

    def given(predicates: Sequence[str]) -> list[str]:
        return [_find_predicate(written, triples, spellings) for written in predicates]

    shown_first = dict.fromkeys(given(options.name_predicates), "preferred")
    # Twice, so that the user's predicates come first and also keep their kind.
    names = shown_first | vocabulary.NAMES | shown_first
    names |= dict.fromkeys(given(options.synonym_predicates), "exact")
    descriptions = vocabulary.DESCRIPTIONS | dict.fromkeys(
        given(options.description_predicates), "definition"
    )
    parents = vocabulary.PARENTS + given(options.parent_predicates)

    _name_missing_imports(triples, draft)
    rest = _about_entities(triples, draft)
    retired = (_PREDICATE == "owl:deprecated") & _OBJECT.str.to_lowercase().is_in(["true", "1"])
    draft.entities.extend(rest.group_by(entity_id=_SUBJECT).agg(active=~retired.any()))
    draft.listed.extend(spellings.with_columns(column=pl.lit("alt_ids")))
    draft.names.extend(_texts(rest, triples, names, draft))
    draft.descriptions.extend(_texts(rest, triples, descriptions, draft))
    _read_lists(rest, draft)
    read = [*names, *descriptions, *vocabulary.LISTS, "owl:deprecated"]
    _read_edges(read_axioms(triples, rest.filter(~_PREDICATE.is_in(read)), draft), parents, draft)


def _with_ids(parsed: Triples, draft: Draft) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The triples with ids for IRIs; and how else each id may be written, in full or as a CURIE."""
    triples = parsed.rows.collect()
    is_id = ~_LITERAL | _PREDICATE.is_in(
        [
            predicate
            for predicate in triples["predicate"].unique()
            if compact(predicate) in vocabulary.LISTS
        ]
    )
    iris = pl.concat([triples["subject"], triples["predicate"], triples.filter(is_id)["object"]])
    ids = {
        iri: compact(iri, draft.options.prefixes)
        for iri in iris.filter(~iris.str.starts_with(BLANK)).unique()
    }
    # Everyone writes an OBO PURL as its CURIE, and ontologies have hundreds of thousands.
    spellings = [
        (known, spelling)
        for iri, known in ids.items()
        if "//purl.obolibrary.org/" not in iri or known == iri
        for spelling in {iri, curie(iri, parsed.prefixes) or iri} - {known}
    ]
    triples = triples.with_columns(
        _SUBJECT.replace(ids),
        _PREDICATE.replace(ids),
        pl.when(is_id).then(_OBJECT.replace(ids)).otherwise(_OBJECT),
    )
    schema = {"entity_id": pl.String, "value": pl.String}
    return triples, pl.DataFrame(spellings, schema, orient="row")


def _find_predicate(written: str, triples: pl.DataFrame, spellings: pl.DataFrame) -> str:
    meanings = [compact(written), *spellings.filter(value=written)["entity_id"]]
    if len(found := triples.filter(_PREDICATE.is_in(meanings))):
        return str(found["predicate"][0])
    common = ", ".join(predicate for predicate, _ in _by_frequency(triples)[:_ITEMISED_PREDICATES])
    raise KblinkError(f"The KB has no predicate {written!r}. Its commonest are {common}.")


def _name_missing_imports(triples: pl.DataFrame, draft: Draft) -> None:
    present = {
        *triples.filter(predicate="rdf:type", object="owl:Ontology")["subject"],
        *triples.filter(predicate="owl:versionIRI")["object"],
    }
    for address in sorted(set(triples.filter(predicate="owl:imports")["object"]) - present):
        draft.warn(f"The import {address} is not fetched. To include it, add its file as a source.")


def _about_entities(triples: pl.DataFrame, draft: Draft) -> pl.DataFrame:
    typed = _PREDICATE == "rdf:type"
    scaffolding = triples.filter(
        (typed & _OBJECT.is_in(vocabulary.SCAFFOLDING)) | (_PREDICATE == "skosxl:literalForm")
    )["subject"]
    about_property = _PREDICATE.is_in(vocabulary.ABOUT_PROPERTIES) | (
        typed & _OBJECT.str.contains(vocabulary.PROPERTY_CLASSES)
    )
    properties = pl.concat(
        [triples.filter(about_property)["subject"], triples["predicate"].unique()]
    )
    subjects = triples.select(_SUBJECT.unique()).filter(~_SUBJECT.str.starts_with(BLANK))
    is_content = ~_SUBJECT.is_in(scaffolding.implode()) & ~_SUBJECT.str.contains(
        vocabulary.LANGUAGE_TERMS
    )
    subjects = draft.keep(subjects, is_content, "schemes, collections, labels and built-in terms")
    if not draft.options.properties:
        subjects = draft.keep(subjects, ~_SUBJECT.is_in(properties.implode()), "properties")
    return triples.join(subjects, on="subject", how="semi")


def _texts(
    about_entities: pl.DataFrame, triples: pl.DataFrame, kinds: Mapping[str, str], draft: Draft
) -> pl.DataFrame:
    rows = about_entities.filter(_PREDICATE.is_in(list(kinds)))
    nodes = triples.filter(_PREDICATE.is_in(vocabulary.TEXT_OF_NODE), _LITERAL).select(
        "object", "language", node="subject"
    )
    indirect = rows.filter(~_LITERAL).select("subject", "predicate", node="object")
    indirect = draft.keep(
        indirect.join(nodes, on="node", how="left"), _OBJECT.is_not_null(), "labels without text"
    )
    # A graph has no order, and its syntaxes must agree on which name is shown.
    return (
        pl.concat([rows.filter(_LITERAL), indirect], how="diagonal")
        .sort(_PREDICATE.cast(pl.Enum(list(kinds))), "object")
        .select(
            "language",
            entity_id="subject",
            text="object",
            kind=_PREDICATE.replace_strict(kinds, return_dtype=pl.String),
        )
    )


def _read_lists(rows: pl.DataFrame, draft: Draft) -> None:
    columns = vocabulary.LISTS | {"rdf:type": "types"}
    built_in = (_PREDICATE == "rdf:type") & _OBJECT.str.contains(vocabulary.LANGUAGE_TERMS)
    rows = rows.filter(_PREDICATE.is_in(list(columns)), ~built_in, ~_OBJECT.str.starts_with(BLANK))
    draft.listed.extend(
        rows.select(entity_id="subject", column=_PREDICATE.replace(columns), value="object")
    )


def _read_edges(rows: pl.DataFrame, parents: list[str], draft: Draft) -> None:
    is_edge = ~_LITERAL & ~_PREDICATE.is_in(vocabulary.NOT_EDGES)
    # Itemised, since among them may be the user's own predicate for names.
    for place, (predicate, count) in enumerate(_by_frequency(rows.filter(~is_edge))):
        itemised = place < _ITEMISED_PREDICATES
        draft.skip(f"values of {predicate if itemised else 'other predicates'}", count)
    downward = _PREDICATE.is_in(vocabulary.CHILDREN)
    draft.edges.extend(
        rows.filter(is_edge, ~_OBJECT.str.contains(vocabulary.LANGUAGE_TERMS)).select(
            subject_id=pl.when(downward).then(_OBJECT).otherwise(_SUBJECT),
            predicate=_PREDICATE.replace(dict.fromkeys(parents + vocabulary.CHILDREN, IS_A)),
            object_id=pl.when(downward).then(_SUBJECT).otherwise(_OBJECT),
        )
    )


def _by_frequency(triples: pl.DataFrame) -> list[tuple[str, int]]:
    counts = triples["predicate"].value_counts()
    return counts.sort("count", "predicate", descending=[True, False]).rows()
