"""Reads the pages of a MediaWiki dump: their prose, hyperlinks and categories."""

import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from kblink.kb.markup import xml_events
from kblink.kb.sources import SourceFile

Split = Literal["labels", "dev", "test"]

_CATEGORY = 14
_CANONICAL = {"category": _CATEGORY, "file": 6, "image": 6, "media": -2, "project": 4, "wp": 4}
"""Namespaces that every wiki understands, whatever its language."""
_INLINE = {"b", "i", "em", "strong", "u", "span", "small", "big", "sub", "sup", "nowiki", "code"}
_LINK_TRAIL = re.compile(r"[a-zß-öø-ÿа-я]*")
_SWITCH = re.compile(r"__[A-Z]+__|'{2,}")


class Hyperlink(NamedTuple):
    start: int
    end: int
    target: str


@dataclass
class Paragraph:
    text: str = ""
    links: list[Hyperlink] = field(default_factory=list)

    def append(self, words: str) -> None:
        is_spaced = not self.text or self.text.endswith(" ")
        words = re.sub(r"\s+", " ", _SWITCH.sub("", words))
        self.text += words.lstrip() if is_spaced else words


class Page(NamedTuple):
    id: str
    """Its title as an address writes it, with underscores."""
    language: str | None
    redirect: str | None
    paragraphs: list[Paragraph]
    categories: list[str]

    @property
    def split(self) -> Split:
        """A tenth of the articles are held out for dev, and a tenth for test."""
        splits: list[Split] = ["dev", "test"]
        tenth = zlib.crc32(self.id.encode()) % 10
        return splits[tenth] if tenth < len(splits) else "labels"


def is_dump(head: str) -> bool:
    return bool(re.match(r"\s*(<\?xml[^>]*>\s*)?<mediawiki\b", head))


def pages(file: SourceFile) -> Iterator[Page]:
    """The articles and redirects, each in its last revision."""
    events = xml_events(file)
    _, root = next(events)
    language = root.get("{http://www.w3.org/XML/1998/namespace}lang")
    wiki, text = _Wiki(dict(_CANONICAL)), ""
    for event, element in events:
        match element.tag.rpartition("}")[2] if event == "end" else "":
            case "case":
                wiki.is_capitalised = element.text == "first-letter"
            case "namespace" if element.text:
                wiki.namespaces[element.text.casefold()] = int(element.get("key", -1))
            case "revision":
                text = element.findtext("{*}text", "")
                element.clear()
            case "page":
                title, redirect = element.findtext("{*}title", ""), element.find("{*}redirect")
                if element.findtext("{*}ns", "0") == "0" and (page_id := wiki.id_of(title)):
                    if redirect is None:
                        yield Page(page_id, language, None, *wiki.parse(text))
                    else:
                        yield Page(page_id, language, wiki.id_of(redirect.get("title", "")), [], [])
                text = ""
                root.clear()


@dataclass
class _Wiki:
    namespaces: dict[str, int]
    is_capitalised: bool = True

    def id_of(self, title: str) -> str:
        title = "_".join(title.partition("#")[0].replace("_", " ").split())
        return title[:1].upper() + title[1:] if self.is_capitalised else title

    def parse(self, wikitext: str) -> tuple[list[Paragraph], list[str]]:
        """Templates, tables, references, headings and images are no prose."""
        import mwparserfromhell

        paragraphs, categories = [Paragraph()], list[str]()
        self._read(mwparserfromhell.parse(wikitext, skip_style_tags=True), paragraphs, categories)
        for paragraph in paragraphs:
            paragraph.text = paragraph.text.rstrip()
            # A link takes in the letters that follow it, as in [[cat]]s.
            paragraph.links = [_with_trail(link, paragraph.text) for link in paragraph.links]
        return [paragraph for paragraph in paragraphs if paragraph.text], categories

    def _read(self, code: Any, paragraphs: list[Paragraph], categories: list[str]) -> None:
        for node in code.nodes:
            match type(node).__name__:
                case "Text":
                    first, *others = re.split(r"\n\s*\n", node.value)
                    paragraphs[-1].append(first)
                    for words in others:
                        paragraphs.append(Paragraph())
                        paragraphs[-1].append(words)
                case "Wikilink":
                    self._read_link(node, paragraphs[-1], categories)
                case "HTMLEntity":
                    paragraphs[-1].append(node.normalize())
                case "ExternalLink" if node.title:
                    self._read(node.title, paragraphs, categories)
                case "Tag" if str(node.tag).lower() in _INLINE:
                    self._read(node.contents, paragraphs, categories)
                case "Tag" if str(node.tag).lower() in ("ref", "math"):
                    paragraphs[-1].append(" " * paragraphs[-1].text[-1:].isalnum())
                case "Heading" | "Tag":
                    paragraphs.append(Paragraph())

    def _read_link(self, link: Any, paragraph: Paragraph, categories: list[str]) -> None:
        title = link.title.strip_code().strip()
        is_shown, title = title.startswith(":"), title.removeprefix(":")  # As [[:Category:Birds]].
        prefix, colon, rest = title.partition(":")
        namespace = _namespace(prefix.strip(), self.namespaces) if colon else 0
        if namespace == _CATEGORY and not is_shown:
            categories.append(self.id_of(rest).replace("_", " "))
        elif namespace == 0 or (link.text and namespace != _CANONICAL["file"]):
            shown, start = link.text.strip_code() if link.text else title, len(paragraph.text)
            paragraph.append(shown.strip())
            if namespace == 0 and (target := self.id_of(title)) and len(paragraph.text) > start:
                paragraph.links.append(Hyperlink(start, len(paragraph.text), target))


def _namespace(prefix: str, known: Mapping[str, int]) -> int:
    """0 for an article's title that has a colon. A prefix in lower case is another wiki's."""
    return known.get(prefix.casefold(), -1 if re.fullmatch("[a-z-]*", prefix) else 0)


def _with_trail(link: Hyperlink, text: str) -> Hyperlink:
    trail = _LINK_TRAIL.match(text, link.end)
    return link._replace(end=trail.end() if trail else link.end)
