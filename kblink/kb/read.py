"""Read a KB from its sources."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from kblink.errors import KblinkError
from kblink.kb.assemble import assemble
from kblink.kb.attributes import with_kinds
from kblink.kb.branches import keep_branches
from kblink.kb.builder import Builder
from kblink.kb.detect import choose_files
from kblink.kb.formats import FORMATS
from kblink.kb.model import KnowledgeBase
from kblink.settings.reading import Reading

_FILTERS = {"vocabularies": ("umls", "omop"), "domains": ("omop",)}


@dataclass(frozen=True)
class Ingested:
    kb: KnowledgeBase
    attributes: pl.DataFrame
    format: str
    skipped: dict[str, int]
    """How much of the source was left out, by reason."""
    warnings: list[str]
    notices: list[str]


def detect_format(sources: Sequence[Path], format: str | None = None) -> str:
    """Check the sources and name their format, reading only the start of each file."""
    with ExitStack() as archives:
        return choose_files(sources, format, archives)[0]


def read_kb(
    sources: Sequence[Path],
    *,
    format: str | None = None,
    roots: Sequence[str] = (),
    languages: Sequence[str] = (),
    shown_language: str | None = None,
    options: Reading | None = None,
    progress: Callable[[str], None] | None = None,
) -> Ingested:
    """Read files, folders or zip archives of one format into one KB."""
    tags = [language.strip().replace("_", "-") for language in languages]
    options, shown = options or Reading(), shown_language and shown_language.replace("_", "-")
    builder = Builder(options, tags, progress or (lambda message: None), shown)
    with ExitStack() as archives:
        # Whoever names the columns of OMOP's CONCEPT table means to read it as a plain one.
        is_plain = not format and (options.id_column, options.name_column) != ("id", "name")
        format, files, unused = choose_files(sources, format, archives)
        format = "table" if is_plain and format == "omop" else format
        if options.attributes and format != "table":
            raise KblinkError(
                f"Attributes are columns of a table, and this KB has the format {format}. "
                "Remove them with `--set reading.attributes=`."
            )
        for name, formats in _FILTERS.items():
            if getattr(options, name) and format not in formats:
                raise KblinkError(
                    f"Only {' and '.join(formats)} can be filtered by {name}, and this KB has the "
                    f"format {format}. Remove that with `--set reading.{name}=`."
                )
        builder.skip("files that the format has no use for", unused)
        builder.progress(f"Reading {len(files)} {format} file(s)")
        FORMATS[format].read(files, builder)
    builder.progress("Merging and sorting")
    kb = assemble(builder)
    if unread := ", ".join(f"{name} ({n:,})" for name, n in builder.unread.most_common(5)):
        builder.notices.append(
            f"The commonest predicates whose texts were not read are {unread}. To read one, set "
            "reading.name_predicates, reading.synonym_predicates or reading.description_predicates."
        )
    if not kb.entities["active"].any():
        commonest = builder.skipped.most_common(5)
        skipped = "".join(f"; skipped {count:,} {reason}" for reason, count in commonest)
        raise KblinkError(
            f"{', '.join(map(str, sources))} holds no active entity with a name (read as "
            f"{format}; {len(kb.entities):,} retired{skipped}). "
            + " ".join(["Check that it is the whole KB, and in that format.", *builder.notices])
        )
    if roots:
        whole, kb = kb, keep_branches(kb, roots)
        builder.skip("entities outside the roots", len(whole.entities) - len(kb.entities))
    counts = dict(sorted(builder.skipped.items()))
    values = builder.attributes.collect().join(kb.entities, "entity_id", "semi")
    attributes = with_kinds(values, options.attributes, options.attribute_kinds)
    for name in sorted({*options.attributes} - {*attributes["attribute"]}):
        builder.warn(f"The attribute {name!r} has no values, so it is not compared.")
    return Ingested(kb, attributes, format, counts, builder.warnings, builder.notices)
