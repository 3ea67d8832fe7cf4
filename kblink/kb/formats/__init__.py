"""The KB formats. A new one is a module that satisfies `Format`, and a line in `FORMATS`."""

from collections.abc import Sequence
from typing import Protocol

from kblink.kb.builder import Builder
from kblink.kb.formats import (
    duel,
    icd10cm,
    mediawiki,
    mesh,
    obo,
    obographs,
    omop,
    rdf,
    rf2,
    table,
    umls,
    wikidata,
    wn_lmf,
    wordnet,
)
from kblink.kb.sources import SourceFile


class Format(Protocol):
    ALIASES: tuple[str, ...]
    """Other names for the format. Two formats may share a name; the content then decides."""

    def recognises(self, file: SourceFile) -> bool:
        """Whether the file is one to read, judged by its head and name alone."""

    def read(self, files: Sequence[SourceFile], builder: Builder) -> None:
        """Add the facts of these files, which together make one KB, to the builder."""


# A file belongs to the first format that recognises it, so the least specific come last.
FORMATS: dict[str, Format] = {
    "rf2": rf2,
    "umls": umls,
    "omop": omop,
    "mesh": mesh,
    "icd10cm": icd10cm,
    "mediawiki": mediawiki,
    "wordnet": wordnet,
    "wn-lmf": wn_lmf,
    "obographs": obographs,
    "wikidata": wikidata,
    "duel": duel,
    "obo": obo,
    "rdf": rdf,
    "table": table,
}
