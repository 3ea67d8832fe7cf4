"""The step that turns a KB's source, and the user's own synonyms, into its tables."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from kblink.errors import KblinkError
from kblink.kb.language_choice import choose_languages
from kblink.kb.read import Ingested, read_kb
from kblink.kb.synonyms import read_synonyms, with_own_names
from kblink.settings import Settings
from kblink.workspace.step import Check, Step, Summary
from kblink.workspace.vocabulary import Vocabulary


def ingest(
    sources: Sequence[Path], settings: Settings, progress: Callable[[str], None] | None = None
) -> Ingested:
    ingested = read_kb(
        sources,
        format=settings.format,
        roots=settings.roots,
        languages=settings.languages,
        shown_language=settings.input_language,
        options=settings.reading,
        progress=progress,
    )
    for notice in ingested.notices:
        logging.getLogger(__name__).warning("%s", notice)
    return ingested


def with_vocabulary(
    ingested: Ingested, synonyms: Path | None, settings: Settings
) -> tuple[Ingested, Vocabulary, dict[str, str]]:
    """The KB with the user's own names, its vocabulary, and what was chosen, in words."""
    kb, warnings, shorthand = ingested.kb, ingested.warnings, {}
    languages, origin = choose_languages(kb.names, settings.languages, settings.input_language)
    chosen = {"languages": f"names in {', '.join(languages.names)}, by {origin}"}
    chosen["languages"] += f"; texts in {languages.texts}"
    if synonyms:
        own = read_synonyms(synonyms, settings.reading.encoding)
        (kb, unknown), shorthand = with_own_names(kb, own), own.shorthand
        usable = sum(written not in unknown for _, written in own.names)
        chosen["synonyms of your own"] = f"{usable:,} names and {len(shorthand):,} of shorthand"
        if unknown:
            problem = f"{synonyms.name}: the KB lacks {len(unknown):,} ids, such as {unknown[0]!r}."
            if not usable:
                raise KblinkError(f"{problem} Write them as the KB does: {kb.entities[0, 0]!r}.")
            chosen["synonyms of your own"] += f", without {len(unknown):,} ids that the KB lacks"
            warnings = [*warnings, problem]
    if kinds := dict(ingested.attributes["attribute", "kind"].unique(maintain_order=True).rows()):
        chosen["attributes"] = ", ".join(f"{name} ({kind})" for name, kind in kinds.items())
    return replace(ingested, kb=kb, warnings=warnings), Vocabulary(languages, shorthand), chosen


def build_tables(step: Step) -> Summary:
    sources, synonyms = (
        (step.files[:-1], step.files[-1]) if step.settings.synonyms else (step.files, None)
    )
    read = ingest(sources, step.settings, step.progress)
    ingested, vocabulary, chosen = with_vocabulary(read, synonyms, step.settings)
    kb, warnings = ingested.kb, ingested.warnings
    kb.save(step.output)
    vocabulary.save(step.output)
    if step.settings.reading.attributes:
        ingested.attributes.write_parquet(step.output / "attributes.parquet")
    active = kb.entities.filter("active")
    more = f" (and {len(warnings) - 3} more in the metadata)" if len(warnings) > 3 else ""
    return Summary(
        facts={
            "format": ingested.format,
            "active entities": len(active),
            "retired entities": len(kb.entities) - len(active),
            "names": len(kb.names),
            "descriptions": len(kb.descriptions),
            "edges": len(kb.edges),
            **chosen,
            "skipped": ingested.skipped,
            "warnings": warnings,
            "notices": ingested.notices,
        },
        preview=active.select("entity_id", "name").head(10).to_dicts(),
        checks={
            "read_cleanly": Check(
                not warnings,
                "; ".join(warnings[:3]) + more if warnings else "The source has no malformed part.",
            )
        },
        notice="; ".join(map(": ".join, chosen.items())),
    )
