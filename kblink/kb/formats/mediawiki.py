"""A MediaWiki XML dump: articles are entities, redirects their names, categories their types."""

import re
from collections import Counter
from collections.abc import Sequence

from kblink.kb.builder import Builder
from kblink.kb.sources import SourceFile
from kblink.kb.wikitext import Page, is_dump, pages

ALIASES: tuple[str, ...] = ("wikipedia",)

_QUALIFIER = re.compile(r"(?<=\S) \([^()]*\)$")
_SHORTEST_LEAD = 40
"""A shorter paragraph that is no sentence is what is left of a note or a template."""


def recognises(file: SourceFile) -> bool:
    return is_dump(file.head)


def read(files: Sequence[SourceFile], builder: Builder) -> None:
    """An entity's popularity is the number of links to it, from articles that are not held out."""
    articles: set[str] = set()
    redirects: dict[str, str] = {}
    linked, language = Counter[str](), None
    for file in files:
        for page in pages(file):
            language = page.language
            if page.redirect is not None:
                redirects[page.id] = page.redirect
                continue
            articles.add(page.id)
            _read_article(page, builder)
            if page.split == "labels":
                linked.update(link.target for each in page.paragraphs for link in each.links)
            builder.progress(f"Reading {file}, article {len(articles):,}")
    for source, target in redirects.items():
        target = redirects.get(target, target)  # A double redirect.
        linked[target] += linked.pop(source, 0)
        builder.name(target, source.replace("_", " "), "exact", language)
        builder.add_to("alt_ids", target, source)
    absent = sorted(linked.keys() - articles - redirects.keys() - {""})
    if not builder.options.linked_pages:
        builder.skip("linked pages that the dump lacks", len(absent))
    for entity_id in [*articles, *absent * builder.options.linked_pages]:
        title = entity_id.replace("_", " ")
        builder.entity(entity_id, popularity=linked[entity_id])
        builder.name(entity_id, title, "preferred", language)
        if (plain := _QUALIFIER.sub("", title)) != title:
            builder.name(entity_id, plain, "exact", language)


def _read_article(page: Page, builder: Builder) -> None:
    texts = (each.text for each in page.paragraphs)
    leads = (t for t in texts if len(t) >= _SHORTEST_LEAD or (t.endswith(".") and " " in t))
    if lead := next(leads, None):
        builder.description(page.id, lead, "definition", page.language)
    for category in page.categories:
        builder.add_to("types", page.id, category)
