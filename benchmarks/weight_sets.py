"""The phrases on which the ranker's default weights are fitted, each on a KB without labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import harness
from kblink.engine.candidates.retriever import Retriever
from kblink.engine.channels import CHANNELS
from kblink.engine.channels.base import Inclusion
from kblink.engine.ranking.correction import LabelledBatch
from kblink.engine.ranking.examples import (
    PhraseExample,
    labelled_batch,
    labelled_examples,
    text_examples,
)
from kblink.index.texts import TextIndex
from kblink.kb.entities import Entities
from kblink.kb.texts import DESCRIPTIONS, LABEL, NAMES, TUNE, load_texts
from kblink.labels.model import Labels
from kblink.results import Query
from kblink.training.holdout import held_out
from kblink.workspace.config import Workspace

_BARE = {"ncbi_disease": "train", "askapatient": "train", "hpo_lay": "dev", "jobs_en": ""}
_WITH_DEV = ("hpo_lay", "ncbi_disease", "affiliations", "walmart_amazon", "abt_buy")
_PHRASES = 800
_BARE_SHARE = 2.0
"""These count more, since no correction is learnt on such a KB."""
_UNDESCRIBED = 0.3
"""The share of entities whose descriptions are hidden, be they right or wrong."""


@dataclass(frozen=True)
class TuningSet:
    name: str
    index: TextIndex
    channels: list[str]
    labelled: LabelledBatch
    share: float


def tuning_sets(runs: Path, data: Path) -> Iterator[TuningSet]:
    for task in _WITH_DEV:
        index = unlabelled_index(runs / "mapping" / task, task)
        yield scored(task, index, _dev_examples(index))
    yield from phenotypes(unlabelled_index(runs / "mapping" / "hpo_lay", "hpo_lay"), data)
    yield from described_words(
        unlabelled_index(runs / "mapping" / "reverse_dictionary", "reverse_dictionary")
    )
    for task in _BARE:
        yield from bare_names(runs, data, task)


def cross_lingual_sets(runs: Path, data: Path) -> Iterator[TuningSet]:
    """A KB's German names, as phrases for the same KB in English."""
    index = unlabelled_index(runs / "mapping" / "jobs_de_en", "jobs_de_en")
    german = pl.read_ndjson(data / "tasks" / "jobs_de" / "kb.jsonl.gz", infer_schema_length=None)
    names = german.select(
        entity_id="id", text=pl.concat_list("name", pl.col("synonyms").fill_null([]))
    )
    examples = text_examples(index.entities.numbered(names.explode("text")), 2 * _PHRASES)
    yield scored("German names", index, examples)


def unlabelled_index(folder: Path, task: str) -> TextIndex:
    """A build's index, with its labels hidden."""
    assets = ["entities", "texts", "index", "encoder", "dev_labels", "mapper"]
    store = Workspace.find(folder).store(task)
    outputs = {name: o.folder for name in assets if (o := store.recorded(name))}
    index = TextIndex.load(outputs, Entities.load(outputs["entities"]))
    return hiding(index, pl.col("kind") == LABEL)


def phenotypes(index: TextIndex, data: Path) -> Iterator[TuningSet]:
    """Held-out definitions, and the mentions in some articles."""
    definitions = held_out(load_texts(index.outputs["texts"]), TUNE).filter(kind="definition")
    hidden = pl.col("entity").is_in([*definitions["entity"], *_some_entities(index)])
    undefined = hiding(index, hidden & pl.col("kind").is_in(DESCRIPTIONS))
    defined = scored("definitions", undefined, text_examples(definitions, _PHRASES), 0.3)
    defined.labelled.batch.features["undescribed"][:] = 0  # Here it would give the answer away.
    yield defined
    rows = pl.read_ndjson(data / "tasks" / "hpo_articles" / "dev.jsonl.gz").drop_nulls("start")
    mention = pl.col("text").str.slice("start", pl.col("end") - pl.col("start"))
    mentions = rows.select("entity_id", text=mention).unique(maintain_order=True)
    yield scored("articles", index, text_examples(index.entities.numbered(mentions), _PHRASES))


def described_words(index: TextIndex) -> Iterator[TuningSet]:
    """Any synset of the word is right."""
    table = pl.read_csv(Path(__file__).with_name("descriptions.tsv"), separator="\t")
    names = index.rows.filter(pl.col("kind").is_in(NAMES))
    examples = [
        PhraseExample(Query(description), frozenset(names.filter(text=word)["entity"]))
        for word, description in table.rows()
    ]
    yield scored("descriptions", index, examples, 2.0)
    hidden = pl.col("entity").is_in(_some_entities(index)) & pl.col("kind").is_in(DESCRIPTIONS)
    yield scored("descriptions, some undescribed", hiding(index, hidden), examples)


def bare_names(runs: Path, data: Path, task: str) -> Iterator[TuningSet]:
    """The task's KB with one name for each entity: such a KB has only the default weights."""
    workspace, file = runs / "bare" / task, runs / "bare" / task / "kb.jsonl"
    kb = pl.read_ndjson(data / "tasks" / task / "kb.jsonl.gz", infer_schema_length=None)
    harness.new_workspace(workspace)
    kb.select(column for column in ("id", "name", "parents") if column in kb).write_ndjson(file)
    dev = ["--dev", harness.task_file(data, task, _BARE[task])] if _BARE[task] else []
    harness.kblink(
        workspace, "add", task, file, "--task", "map", "--set", "ms_lstm.enabled=false", *dev
    )
    harness.kblink(workspace, "build", "--until", "mapper")
    yield from bare_sets(unlabelled_index(workspace, task), kb, task)


def bare_sets(index: TextIndex, kb: pl.DataFrame, task: str) -> Iterator[TuningSet]:
    if examples := _dev_examples(index):
        yield scored(f"bare {task}", index, examples, _BARE_SHARE)
    if "synonyms" in kb:
        synonyms = kb.select(entity_id="id", text="synonyms").explode("text").drop_nulls()
        examples = text_examples(index.entities.numbered(synonyms), _PHRASES)
        yield scored(f"bare {task}, synonyms", index, examples, _BARE_SHARE)


def hiding(index: TextIndex, rows: pl.Expr) -> TextIndex:
    seen = pl.when(rows).then(0).otherwise("trained" if index.hide_held_out else "count")
    return replace(index, rows=index.rows.with_columns(trained=seen), hide_held_out=True)


def _some_entities(index: TextIndex) -> list[int]:
    return np.flatnonzero(
        np.random.default_rng(0).random(len(index.entities)) < _UNDESCRIBED
    ).tolist()


def _dev_examples(index: TextIndex) -> list[PhraseExample]:
    table = Labels.load(index.outputs["dev_labels"]).table.unique("text", maintain_order=True)
    return labelled_examples(table, index.entities, _PHRASES)


def scored(
    name: str, index: TextIndex, examples: list[PhraseExample], share: float = 1.0
) -> TuningSet:
    usual = (n for n, kind in CHANNELS.items() if kind.inclusion is not Inclusion.OPTIONAL)
    channels = [
        n
        for n in usual
        if CHANNELS[n].needs in (None, *index.outputs) and CHANNELS[n].runs_on(index)
    ]
    labelled = labelled_batch(examples, Retriever(index, channels), True, lambda news: None)
    return TuningSet(name, index, channels, labelled, share)
