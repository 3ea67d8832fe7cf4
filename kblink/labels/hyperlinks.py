"""The hyperlinks of a MediaWiki dump, as labelled mentions."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from kblink.kb.entities import Entities
from kblink.kb.sources import files_of
from kblink.kb.wikitext import Split, pages
from kblink.labels.corpora.annotation import Annotation
from kblink.labels.model import NIL

MAX_LINKS = 1_000_000


def read_hyperlinks(path: Path, entities: Entities, split: Split) -> Iterator[Annotation]:
    """The links of one split's articles, each in its paragraph. One that leaves the KB is NIL."""
    with ExitStack() as archives:
        (file,) = files_of(path, archives)
        paragraphs = (p for page in pages(file) if page.split == split for p in page.paragraphs)
        links = ((paragraph.text, *link) for paragraph in paragraphs for link in paragraph.links)
        for text, start, end, target in islice(links, MAX_LINKS):
            yield Annotation(text, entities.current(target) or [NIL], str(start), str(end))
        if next(links, None):
            logging.getLogger(__name__).warning("Only %s links of %s are read.", MAX_LINKS, path)
