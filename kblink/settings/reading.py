"""How a KB's source is read."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints

from kblink.settings.section import Section

_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)
_Strings = Annotated[list[str], _ONE_OR_MANY]
_Prefix = Annotated[str, StringConstraints(pattern=r"^[\w.-]+=\S+$")]
_Concepts = Literal["standard", "classification", "non-standard"]
_Kind = Annotated[str, StringConstraints(pattern=r"^.+=(code|number|text)$")]


class Reading(Section):
    """Options of the readers, beyond format, roots and languages."""

    encoding: str = "utf-8"
    """The encoding of a KB that is a text table, and of labelled files."""
    sheet: str | None = None
    """The sheet of a KB that is an XLSX file, or the table or query of a DuckDB file."""
    id_column: str = "id"
    """The column of a table KB that holds the ids."""
    name_column: str = "name"
    """The one that holds the shown names."""
    synonym_columns: _Strings = Field(default_factory=list)
    """Those that hold synonyms, if not `synonyms`."""
    description_columns: _Strings = Field(default_factory=list)
    """Those that hold descriptions, if not `description`."""
    attributes: _Strings = Field(default_factory=list)
    """The columns of a table KB that the input may have too, such as a brand or a price."""
    attribute_kinds: Annotated[list[_Kind], _ONE_OR_MANY] = Field(default_factory=list)
    """Entries such as `zip=code`, where an attribute is taken for the wrong kind."""
    name_predicates: _Strings = Field(default_factory=list)
    """RDF predicates, as IRIs or CURIEs, that give the shown name, ahead of the usual ones."""
    synonym_predicates: _Strings = Field(default_factory=list)
    """Further RDF predicates that give exact synonyms."""
    description_predicates: _Strings = Field(default_factory=list)
    """Further RDF predicates that give definitions."""
    parent_predicates: _Strings = Field(default_factory=list)
    """Further RDF predicates that lead from an entity to its parent."""
    prefixes: Annotated[list[_Prefix], _ONE_OR_MANY] = Field(default_factory=list)
    """Entries such as `ex=http://example.org/`, which write those IRIs as CURIEs."""
    properties: bool = False
    """Also make entities of the properties of an ontology or of Wikidata."""
    language_refsets: Annotated[list[int], _ONE_OR_MANY] = Field(default_factory=list)
    """The ids of the SNOMED CT language reference sets that give the shown name, best first."""
    vocabularies: _Strings = Field(default_factory=list)
    """The sources of UMLS, or the vocabularies of OMOP, to keep. By default, all."""
    suppressed: Annotated[list[Literal["O", "E", "Y"]], _ONE_OR_MANY] = Field(default_factory=list)
    """The `SUPPRESS` flags of UMLS whose rows are kept too: O, E or Y."""
    domains: _Strings = Field(default_factory=list)
    """The domains of OMOP to keep. By default, all."""
    concepts: Annotated[list[_Concepts], _ONE_OR_MANY] = Field(["standard"], min_length=1)
    """Which concepts of OMOP are answers: `standard`, `classification` or `non-standard`."""
    seventh_characters: bool = False
    """Also make the codes of ICD-10-CM that end in a seventh character, such as S06.0X0A."""
    linked_pages: bool = False
    """Also make entities of the pages that a partial MediaWiki dump links to, and lacks."""
    mention_types: _Strings = Field(default_factory=list)
    """The types of mention to read from PubTator labels. By default, those whose ids the KB has."""
