"""Making a release's index: in a build, or again from its tables when the code has changed."""

import logging
import shutil
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import polars as pl
from filelock import FileLock

from kblink.errors import KblinkError
from kblink.index import VERSION
from kblink.index.aliases import MENTION, NIL_LABEL, OBSOLETE, OtherAlias, write_aliases
from kblink.index.roots import write_roots
from kblink.index.scanning import write_scan_keys
from kblink.index.spelling import write_spellings
from kblink.index.texts import ROWS_FILE, TextIndex, index_rows
from kblink.index.words import WordIndex
from kblink.kb.attributes import load_attributes
from kblink.kb.entities import NIL, Entities
from kblink.kb.model import KnowledgeBase
from kblink.kb.texts import NAMES, TRAIN, inherited_names, load_texts, own_texts, retired_names
from kblink.labels.model import Labels
from kblink.system.atomic import replacing
from kblink.text.abbreviations import expand_abbreviations
from kblink.text.normal_forms import same_letters, without_qualifier
from kblink.text.tokens import normal_words
from kblink.training.holdout import is_tuning_text, mention_labels, phrase_labels
from kblink.workspace.files import Damaged, file_digests, read_record, write_record
from kblink.workspace.step import Step, Summary

_RECORD, _REMADE = "index.json", f"index-v{VERSION}"


def build_index(step: Step) -> Summary:
    step.progress("indexing names and texts")
    rows = write_index(step.inputs, step.output, "link" in step.settings.tasks).rows
    return Summary({"indexed texts": len(rows)}, rows.drop("entity").head(10).to_dicts())


def current_index(outputs: Mapping[str, Path], cache: Path | None, user: object) -> Path:
    """The folder of an index that this version of the code can read.

    One that is missing or has another version is made again from the release's tables, into
    `cache`. Where that cannot be written, it goes to a folder that lasts as long as `user`.
    """
    if "index" in outputs and read_record(outputs["index"] / _RECORD)["version"] == VERSION:
        return outputs["index"]
    if cache and (folder := cache / _REMADE).exists():
        return folder
    logging.getLogger(__name__).warning("Indexing the release again, for this version of kblink.")
    if cache:
        try:
            with FileLock(cache / "index.lock"):
                for abandoned in cache.glob(".*.draft"):
                    shutil.rmtree(abandoned)
                if not folder.exists():
                    with replacing(folder) as draft:
                        write_index(outputs, draft, "k_ned" in outputs)
            return folder
        except OSError:
            pass  # It is read-only or full. Any other cause shows again below.
    folder = Path(mkdtemp(prefix="kblink-index-"))
    weakref.finalize(user, shutil.rmtree, folder, ignore_errors=True)
    write_index(outputs, folder, "k_ned" in outputs)
    return folder


def discard_if_damaged(cache: Path | None) -> None:
    """Remove an index that was made again and is no longer as it was written, and say so."""
    if cache and (folder := cache / _REMADE).exists():
        with suppress(Damaged):
            if read_record(folder / _RECORD)["files"] == file_digests(folder, skip=[_RECORD]):
                return
        shutil.rmtree(folder, ignore_errors=True)
        raise KblinkError(f"The index in {folder} was damaged. Ask again, and it is made anew.")


def write_index(tables: Mapping[str, Path], folder: Path, for_link: bool) -> TextIndex:
    """Index the names and labels and, given `texts` for `map`, what the channels search."""
    folder.mkdir(exist_ok=True)
    kb = KnowledgeBase.load(tables["entities"])
    entities = Entities(kb.entities, kb.edges, load_attributes(tables["entities"]))
    if "texts" in tables:
        rows = index_rows(load_texts(tables["texts"]))
    else:
        is_name = pl.col("kind").is_in(NAMES)
        names = pl.concat([own_texts(kb, entities), inherited_names(kb, entities)])
        rows = index_rows(names.filter(is_name).with_columns(split=pl.lit(TRAIN)))
    rows.write_parquet(folder / ROWS_FILE)
    index = TextIndex({**tables, "index": folder}, entities, rows)
    labels = Labels.load(tables["labels"]) if "labels" in tables else Labels.empty()
    mentions = list(_labelled_mentions(labels, entities)) if for_link else []
    write_aliases(index, [*mentions, *_nil_aliases(kb, entities, labels)], for_link)
    if for_link:
        written = index.text.gather(index.groups["names"]).to_list()
        scanned = {*written, *map(without_qualifier, written), *(alias[2] for alias in mentions)}
        write_scan_keys(scanned, folder)
        write_roots(index)
    write_spellings(index)
    if "texts" in tables:
        from kblink.engine.channels import CHANNELS

        WordIndex.store(index)
        for channel in CHANNELS.values():
            if channel.runs_on(index):
                channel.write_index(index)
    write_record(folder / _RECORD, {"version": VERSION, "files": file_digests(folder)})
    return index


def _labelled_mentions(labels: Labels, entities: Entities) -> Iterator[OtherAlias]:
    """Each labelled mention with its entity, and in how many texts it has that label."""
    first: dict[tuple[str, str, int, str], tuple[int, str]] = {}
    rows = mention_labels(labels)["text", "context", "start", "end", "entity_ids"]
    for text, context, start, end, ids in rows.iter_rows():
        entity, surface = entities.number[ids[0]] if ids else NIL, text[start:end]
        key = text, context, entity, same_letters(normal_words(surface))
        first.setdefault(key, (entity, surface))
    trained = Counter(alias for (text, *_), alias in first.items() if not is_tuning_text(text))
    for alias, count in Counter(first.values()).items():
        yield alias[0], MENTION, alias[1], count, "", trained[alias]


def _nil_aliases(kb: KnowledgeBase, entities: Entities, labels: Labels) -> Iterator[OtherAlias]:
    """The phrases that are known to mean no active entity."""
    # With candidates or attributes, NIL only says that no entity with those is meant.
    is_nil = (pl.col("entity_ids").list.len() == 0) & pl.col("candidates").is_null()
    nil = phrase_labels(labels).filter(is_nil, pl.col("attributes").is_null())
    texts = (expand_abbreviations(text, context) for text, context in nil["text", "context"].rows())
    yield from ((NIL, NIL_LABEL, text, count, "", count) for text, count in Counter(texts).items())
    for entity_id, text, consider in retired_names(kb)["entity_id", "text", "consider"].rows():
        if not entities.current(entity_id):
            note = f"the text names {entity_id}, which is retired with no replacement"
            note += f" (consider {', '.join(consider)})" if consider else ""
            yield from ((NIL, OBSOLETE, name, 1, note, 1) for name in (text, f"obsolete {text}"))
