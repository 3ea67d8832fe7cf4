"""The Global WordNet Association's WN-LMF XML. Its files may refer to each other."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from kblink.kb.builder import Builder
from kblink.kb.markup import xml_events
from kblink.kb.model import IS_A
from kblink.kb.sources import SourceFile

ALIASES: tuple[str, ...] = ("wordnet", "lmf", "wnlmf")

_ENTRIES = ("LexicalEntry", "ExternalLexicalEntry")
_SYNSETS = ("Synset", "ExternalSynset")
_UPWARD = ("hypernym", "instance_hypernym")
# A pair of inverse relations is stored in one direction.
_INVERSES = {
    "hyponym": IS_A,
    "instance_hyponym": IS_A,
    "mero_member": "holo_member",
    "mero_part": "holo_part",
    "mero_substance": "holo_substance",
    "has_domain_topic": "domain_topic",
    "has_domain_region": "domain_region",
    "is_exemplified_by": "exemplifies",
    "is_entailed_by": "entails",
    "is_caused_by": "causes",
}
_SENSE_KEY_IN_ID = re.compile(r".*__(\d)\.(\d\d)\.(\d\d)\.(.*)\.(\d*)")


class _Sense(NamedTuple):
    id: str
    entry_id: str
    language: str | None
    tagged: float | None


class _Lexicon:
    """The lemmas, senses and relations of all files, kept until every file is read."""

    def __init__(self) -> None:
        self.lemmas: dict[str, str] = {}
        self.senses: dict[str, list[_Sense]] = defaultdict(list)
        self.members: dict[str, list[str]] = {}
        self.relations: list[tuple[str, str, str]] = []


def recognises(file: SourceFile) -> bool:
    return file.head.startswith("<") and "<LexicalResource" in file.head


def read(files: Sequence[SourceFile], builder: Builder) -> None:
    lexicon = _Lexicon()
    for file in files:
        builder.progress(f"Reading {file}")
        for element, language in _elements(file):
            try:
                read_element = _read_entry if element.tag in _ENTRIES else _read_synset
                read_element(element, language, lexicon, builder)
            except (KeyError, ValueError) as error:
                problem = f"lacks {error}" if isinstance(error, KeyError) else "has a bad count"
                raise file.error(f"the {element.tag} {element.get('id', '')} {problem}") from None
    for synset_id in lexicon.senses:
        _read_members(synset_id, lexicon, builder)
    synset_of = {sense.id: key for key, senses in lexicon.senses.items() for sense in senses}
    for source, relation, target in lexicon.relations:
        source, target = synset_of.get(source, source), synset_of.get(target, target)
        if relation in _INVERSES:
            builder.edge(target, _INVERSES[relation], source)
        else:
            builder.edge(source, IS_A if relation in _UPWARD else relation, target)


def _elements(file: SourceFile) -> Iterator[tuple[Element, str | None]]:
    """Each entry and synset, with its lexicon's language."""
    language = None
    for event, element in xml_events(file):
        if event == "start" and element.tag in ("Lexicon", "LexiconExtension"):
            language = element.get("language")
        elif event == "end" and element.tag in _ENTRIES + _SYNSETS:
            yield element, language
            element.clear()


def _read_entry(entry: Element, language: str | None, lexicon: _Lexicon, builder: Builder) -> None:
    if (lemma := entry.find("Lemma")) is not None:
        lexicon.lemmas[entry.attrib["id"]] = lemma.attrib["writtenForm"]
    builder.skip("inflected and variant forms", len(entry.findall("Form")))
    for sense in entry.findall("Sense") + entry.findall("ExternalSense"):
        _read_relations(sense, lexicon)
    for sense in entry.findall("Sense"):
        sense_id, synset_id = sense.attrib["id"], sense.attrib["synset"]
        counts = [float(count.text or "") for count in sense.findall("Count")]
        tagged = sum(counts) if counts else None
        lexicon.senses[synset_id].append(_Sense(sense_id, entry.attrib["id"], language, tagged))
        key = _dublin_core(sense, "identifier") or _sense_key(sense_id, lemma)
        builder.add_to("alt_ids", synset_id, key or sense_id)
        _read_texts(sense, synset_id, language, builder)


def _read_synset(
    synset: Element, language: str | None, lexicon: _Lexicon, builder: Builder
) -> None:
    synset_id = synset.attrib["id"]
    if synset.tag == "Synset":
        builder.entity(synset_id)
        lexicon.members[synset_id] = synset.get("members", "").split()
        builder.add_to("types", synset_id, synset.get("lexfile") or _dublin_core(synset, "subject"))
    _read_texts(synset, synset_id, language, builder)
    _read_relations(synset, lexicon)


def _read_texts(element: Element, synset_id: str, language: str | None, builder: Builder) -> None:
    for child in element:
        text, tag = (child.text or "").strip(), child.get("language", language)
        if child.tag == "Definition":
            builder.description(synset_id, text, "definition", tag)
        elif child.tag == "ILIDefinition":
            builder.description(synset_id, text, "definition", "en")
        elif child.tag == "Example":
            builder.description(synset_id, re.sub(r'^"([^"]*)"$', r"\1", text), "example", tag)


def _read_relations(element: Element, lexicon: _Lexicon) -> None:
    lexicon.relations += [
        (element.attrib["id"], child.attrib["relType"], child.attrib["target"])
        for child in element
        if child.tag in ("SenseRelation", "SynsetRelation")
    ]


def _read_members(synset_id: str, lexicon: _Lexicon, builder: Builder) -> None:
    """Name a synset after its first member. Files list members by sense or by entry."""
    places = {member: place for place, member in enumerate(lexicon.members.get(synset_id, []))}
    senses = sorted(
        lexicon.senses[synset_id],
        key=lambda sense: places.get(sense.id, places.get(sense.entry_id, len(places))),
    )
    for sense in senses:
        builder.name(synset_id, lexicon.lemmas.get(sense.entry_id, ""), "preferred", sense.language)
    counts = [sense.tagged for sense in senses if sense.tagged is not None]
    if counts and synset_id in lexicon.members:
        builder.entity(synset_id, popularity=sum(counts))


def _dublin_core(element: Element, name: str) -> str:
    """A Dublin Core attribute's value. Its namespace differs between versions of the format."""
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), "")


def _sense_key(sense_id: str, lemma: Element | None) -> str | None:
    """The sense key in an Open English WordNet id: `dog%1:05:00::` for `oewn-dog__1.05.00..`."""
    if lemma is None or not (parts := _SENSE_KEY_IN_ID.fullmatch(sense_id)):
        return None
    return f"{lemma.attrib['writtenForm'].lower().replace(' ', '_')}%{':'.join(parts.groups())}"
