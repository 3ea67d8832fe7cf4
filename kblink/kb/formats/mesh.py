"""MeSH XML: descriptors, and supplementary concept records beneath their headings."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element

from kblink.kb.builder import Builder
from kblink.kb.language_names import BY_CODE
from kblink.kb.markup import xml_events
from kblink.kb.model import IS_A, NameKind
from kblink.kb.sources import SourceFile

ALIASES: tuple[str, ...] = ()

# Each kind of record, with how the elements of its id and its name start.
_RECORDS = {"DescriptorRecord": "Descriptor", "SupplementalRecord": "SupplementalRecord"}
_SCOPES: dict[str, NameKind] = {"NRW": "narrow", "BRD": "broad"}
_LINKS = {
    "HeadingMappedToList": IS_A,
    "PharmacologicalActionList": "pharmacological_action",
    "SeeRelatedList": "see_also",
}


def recognises(file: SourceFile) -> bool:
    return file.head.startswith("<") and any(f"<{kind}Set" in file.head for kind in _RECORDS)


def read(files: Sequence[SourceFile], builder: Builder) -> None:
    by_tree_number: dict[str, str] = {}
    for file in files:
        language, count = None, 0
        for event, element in xml_events(file):
            if event == "start" and element.tag.endswith("RecordSet"):
                language = BY_CODE.get(element.get("LanguageCode", ""))
            elif event == "end" and element.tag in _RECORDS:
                if not (entity_id := _text(element, f"{_RECORDS[element.tag]}UI")):
                    raise file.error(f"record {count + 1:,} has no id")
                _read_record(element, entity_id, language, builder)
                numbers = element.iterfind("TreeNumberList/TreeNumber")
                by_tree_number |= {_text(number, "."): entity_id for number in numbers}
                element.clear()
                builder.progress(f"Reading {file}, record {(count := count + 1):,}")
    for number, entity_id in by_tree_number.items():
        while number := number.rpartition(".")[0]:  # A subset may lack the nearest parent.
            if number in by_tree_number:
                builder.edge(entity_id, IS_A, by_tree_number[number])
                break


def _read_record(record: Element, entity_id: str, language: str | None, builder: Builder) -> None:
    builder.entity(entity_id)
    builder.name(
        entity_id, _text(record, f"{_RECORDS[record.tag]}Name/String"), "preferred", language
    )
    concepts = record.findall("ConceptList/Concept")
    main = next((each for each in concepts if each.get("PreferredConceptYN") == "Y"), None)
    main_id = None if main is None else _text(main, "ConceptUI")
    # A relation says what its second concept is to its first.
    scopes = {
        _text(relation, "Concept2UI"): _SCOPES.get(relation.get("RelationName", ""), "related")
        for relation in record.iter("ConceptRelation")
        if _text(relation, "Concept1UI") == main_id
    }
    for concept in concepts:
        kind = "exact" if concept is main else scopes.get(_text(concept, "ConceptUI"), "related")
        for term in concept.iterfind("TermList/Term"):
            if term.get("IsPermutedTermYN") == "Y":
                builder.skip("permuted terms")
            else:
                builder.name(entity_id, _text(term, "String"), kind, language)
        if note := _text(concept, "ScopeNote"):
            builder.description(
                entity_id, note, "definition" if concept is main else "comment", language
            )
    if note := _text(record, "Note"):
        builder.description(entity_id, note, "comment", language)
    for links, predicate in _LINKS.items():
        for other in record.iterfind(f"{links}/*/DescriptorReferredTo/DescriptorUI"):
            builder.edge(entity_id, predicate, _text(other, ".").lstrip("*"))


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()
