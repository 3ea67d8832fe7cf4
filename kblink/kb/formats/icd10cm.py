"""The Tabular List of ICD-10-CM, in XML. An id is a code, or the range of a chapter or section."""

import re
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

from kblink.kb.builder import Builder
from kblink.kb.markup import xml_events
from kblink.kb.model import IS_A
from kblink.kb.sources import SourceFile

ALIASES: tuple[str, ...] = ("icd-10-cm", "icd10", "icd")

_RANGE = re.compile(r"\s*\((\w{3})(?:\s*-\s*(\w{3}))?\)\s*$")
# The list says this only in a note: after a death, there is no later encounter and no sequela.
_NO_SUCH_CODE = re.compile(r"S06\...[78][DS]")


def recognises(file: SourceFile) -> bool:
    return file.head.startswith("<") and "<ICD10CM.tabular" in file.head


def read(files: Sequence[SourceFile], builder: Builder) -> None:
    for file in files:
        for event, element in xml_events(file):
            if event == "end" and element.tag == "chapter":
                builder.progress(f"Reading {file}, chapter {element.findtext('name')}")
                chapter = _read_range(element, None, builder)
                for section in element.iterfind("section"):
                    parent = _read_range(section, chapter, builder)
                    for category in section.iterfind("diag"):
                        _read_code(category, parent, {}, builder)
                element.clear()


def _read_range(element: Element, parent: str | None, builder: Builder) -> str:
    """A section of one category is written as a range too, so that it differs from that code."""
    title = element.findtext("desc", "")
    found = _RANGE.search(title)
    ends = (
        element.get("id", "").split("-")
        if parent or not found
        else [found[1], found[2] or found[1]]
    )
    entity_id = f"{ends[0]}-{ends[-1]}" if ends[0] else f"chapter-{element.findtext('name')}"
    _add(entity_id, _RANGE.sub("", title), element.tag, parent, builder)
    return entity_id


def _read_code(diag: Element, parent: str, extensions: Mapping[str, str], builder: Builder) -> None:
    code, name = (diag.findtext(part, "").strip() for part in ("name", "desc"))
    own = {e.get("char", ""): e.text or "" for e in diag.iterfind("sevenChrDef/extension")}
    extensions, children = own or extensions, diag.findall("diag")
    if diag.get("placeholder") == "true" and children:  # It only repeats its parent.
        builder.entity(code, active=False)
        builder.name(code, name, "preferred", "en")
        builder.add_to("replaced_by", code, parent)
        code = parent
    else:
        _add(
            code,
            name,
            "billable" if not children and not extensions else "not billable",
            parent,
            builder,
        )
    for note in diag.iterfind("inclusionTerm/note"):
        builder.name(code, note.text or "", "exact", "en")
    for note in diag.iterfind("includes/note"):
        builder.description(code, note.text or "", "comment", "en")
    for child in children:
        _read_code(child, code, extensions, builder)
    for character, meaning in (
        extensions.items() if builder.options.seventh_characters and not children else ()
    ):
        whole = (code if "." in code else f"{code}.").ljust(7, "X") + character
        if not _NO_SUCH_CODE.fullmatch(whole):
            _add(whole, f"{name}, {meaning}", "billable", code, builder)


def _add(entity_id: str, name: str, kind: str, parent: str | None, builder: Builder) -> None:
    builder.entity(entity_id)
    builder.name(entity_id, name, "preferred", "en")
    builder.add_to("types", entity_id, kind)
    builder.add_to("alt_ids", entity_id, entity_id.replace(".", ""))
    if parent and parent != entity_id:
        builder.edge(entity_id, IS_A, parent)
