"""Write answers as an SSSOM mapping set."""

import hashlib
import re
from itertools import count
from pathlib import Path
from urllib.parse import quote

import polars as pl
import yaml

from kblink.results import DECIDED_BY
from kblink.system.atomic import writing
from kblink.tables.columns import as_strings
from kblink.tables.destination import output_file
from kblink.tables.formulas import escape_formulas
from kblink.tables.iris import NAMESPACES

OWN_NAMESPACE = "urn:kblink:"
"""The start of the namespace for ids that have none of their own, such as `193462001`."""

_BUILT_IN = ("owl", "rdf", "rdfs", "semapv", "skos", "sssom")
_LOCAL = r"[A-Za-z0-9_.~%-]+"
_CURIE = re.compile(rf"([A-Za-z][A-Za-z0-9_.-]*):({_LOCAL})")
_IRI = re.compile(rf"(https?://[A-Za-z0-9_.~%/:-]+[/#])({_LOCAL})")
_BY_A_REVIEWER = pl.col("match_evidence").str.starts_with(DECIDED_BY)


def write_sssom(path: Path, answers: pl.DataFrame, *, kb: str, escape: bool = False) -> int:
    """Write one mapping for each concept of each distinct text, and return how many.

    Rows without an answer are left out: `sssom:NoTermFound` would assert that no term exists.
    `escape` keeps a spreadsheet from running a label as a formula.
    """
    answered = answers.filter(pl.col("match_id").is_not_null() & (pl.col("match_id") != ""))
    mapping = ["text", "match_id", "predicate", "match_assertion"]
    answered = _concepts(answered).unique(mapping, keep="first", maintain_order=True)
    ids = answered["match_id"].unique(maintain_order=True).to_list()
    curies, prefixes = _curies(ids, f"{OWN_NAMESPACE}{quote(kb, safe='')}:")
    is_decided = (pl.col("match_status") == "accept") & _BY_A_REVIEWER
    said = pl.col("match_assertion").replace("affirmed", None)
    status = pl.concat_str("match_status", said, separator=", ", ignore_nulls=True)
    table = answered.select(
        subject_id=pl.lit(None, pl.String),
        subject_label=as_strings(answered["text"], ids=False),
        subject_type=pl.lit("rdfs literal"),
        predicate_id="predicate",
        object_id=pl.col("match_id").replace(curies),
        object_label="match_name",
        mapping_justification=pl.when(is_decided)
        .then(pl.lit("semapv:ManualMappingCuration"))
        .otherwise(pl.lit("semapv:CompositeMatching")),
        confidence=pl.col("match_confidence").round(4),
        object_source_version="match_release",
        comment=pl.format("{}: {}", status, pl.col("match_evidence").fill_null("")),
    )
    body = (escape_formulas(table) if escape else table).write_csv(separator="\t")
    digest = hashlib.sha256(body.encode()).hexdigest()[:16]
    metadata = {
        "curie_map": prefixes,
        "mapping_set_id": f"{OWN_NAMESPACE}mappings:{digest}",
        "license": "https://w3id.org/sssom/license/unspecified",
        "mapping_tool": "kblink",
    }
    header = "".join(f"#{line}\n" for line in yaml.safe_dump(metadata).splitlines())
    with output_file(path) as file, writing(path):
        file.write((header + body).encode())
    return answered.height


def _concepts(answers: pl.DataFrame) -> pl.DataFrame:
    """A row for each part of each answer, with the `predicate` that relates the text to it."""
    is_one_of_several = pl.lit(False)
    if "match_parts" in answers.columns:
        fields = ("id", "name", "confidence", "assertion")
        part = pl.col("match_parts").struct
        # The model's evidence is about the part that leads.
        evidence = (
            pl.when(part["id"] != pl.col("match_id"), ~_BY_A_REVIEWER)
            .then(pl.format("one of the text's {} concepts", "parts"))
            .otherwise("match_evidence")
        )
        answers = (
            answers.with_columns(parts=pl.col("match_parts").list.len())
            .explode("match_parts", empty_as_null=True)
            .with_columns(match_evidence=evidence)
            .with_columns(pl.coalesce(part[f], f"match_{f}").alias(f"match_{f}") for f in fields)
        )
        is_one_of_several = pl.col("parts") > 1
    return answers.with_columns(
        predicate=pl.when(pl.col("match_assertion") != "affirmed")
        .then(pl.lit("skos:relatedMatch"))
        .when(is_one_of_several)  # "Cough and fever" is a narrower concept than either.
        .then(pl.lit("skos:broadMatch"))
        .otherwise(pl.lit("skos:exactMatch"))
    )


def _curies(ids: list[str], own_namespace: str) -> tuple[dict[str, str], dict[str, str]]:
    """Each id as a CURIE, which SSSOM requires, and the namespace of each prefix."""
    from curies import Converter
    from prefixmaps import load_context

    curies = {entity_id: entity_id for entity_id in ids if _CURIE.fullmatch(entity_id)}
    # A KB's tables keep no namespaces, so an unknown prefix goes to the Bioregistry's resolver.
    prefixes = {name: f"https://bioregistry.io/{name}:" for name in _prefixes(curies)}
    prefixes |= load_context("obo").as_dict()
    prefixes |= {name[:-1]: namespace for namespace, name in NAMESPACES.items() if name}
    converter = Converter.from_prefix_map(prefixes)
    for entity_id in [entity_id for entity_id in ids if entity_id not in curies]:
        iri = _IRI.fullmatch(entity_id)
        full = entity_id if iri else own_namespace + quote(entity_id, safe="")
        if not _CURIE.fullmatch(converter.compress(full) or ""):
            names = (f"{'ns' if iri else 'kb'}{n if n > 1 else ''}" for n in count(1))
            name = next(name for name in names if not converter.has_prefix(name))
            converter.add_prefix(name, iri[1] if iri else own_namespace, merge=True)
        curies[entity_id] = converter.compress_strict(full)
    return curies, dict(converter.get_subconverter([*_BUILT_IN, *_prefixes(curies)]).bimap)


def _prefixes(curies: dict[str, str]) -> set[str]:
    return {curie.partition(":")[0] for curie in curies.values()}
