"""The `mentions` step: word vectors, and labelled or weak mentions with their candidates."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from kblink.engine.disambiguation.examples import collect_examples
from kblink.engine.spans import MentionFinder
from kblink.index.texts import TextIndex
from kblink.kb.entities import NIL, Entities
from kblink.kb.model import KnowledgeBase
from kblink.models.k_ned.batch import UNLABELLED, BatchBuilder
from kblink.models.k_ned.corpus import build_corpus, entity_texts, named_entities
from kblink.models.k_ned.data import MentionData
from kblink.models.k_ned.training_set import (
    MentionExample,
    Supervision,
    choose_training_set,
)
from kblink.text.tokens import tokenise
from kblink.workspace.step import Check, Step, Summary

_LEAST_RECALL = 0.8


def build_mentions(step: Step) -> Summary:
    settings, data = step.settings.linking, MentionData(step.output)
    kb = KnowledgeBase.load(step.inputs["entities"])
    entities = Entities(kb.entities, kb.edges)
    finder = MentionFinder(TextIndex.load(step.inputs, entities), settings)
    texts = entity_texts(kb, entities)
    pl.DataFrame({"text": texts}).write_parquet(step.output / "entity_texts.parquet")

    step.progress("collecting examples")
    examples = collect_examples(step, kb, entities, texts, finder)
    _write_corpus(step, entities, texts, finder, examples)

    step.progress(f"reading {len(examples):,} examples")
    counted = [e.answers[0] if e.source == Supervision.LABEL else UNLABELLED for e in examples]
    builder = BatchBuilder(data.vocabulary, data.corpus.idf, entities.names, finder.others)
    batch = builder.build([example.mention for example in examples], counted)
    batch.save(step.output / "batch.safetensors")
    training_set = choose_training_set(examples, batch, settings.max_mentions)
    training_set.save(step.output / "lessons.safetensors")
    spans = [(s.text, s.start, s.end) for s in (example.mention.span for example in examples)]
    schema = {"text": pl.String, "start": pl.Int32, "end": pl.Int32}
    pl.DataFrame(spans, schema, orient="row").write_parquet(step.output / "spans.parquet")
    return _summary(data, examples, entities)


def _write_corpus(
    step: Step,
    entities: Entities,
    texts: list[str],
    finder: MentionFinder,
    examples: Sequence[MentionExample],
) -> None:
    step.progress("reading descriptions")
    entity_words, named = [], []
    for entity, text in enumerate(texts):
        entity_words.append(tokenise(text).lemmas)
        named.append(named_entities(entity, finder.find(text, "")))
    together = defaultdict(list)
    for example in examples:
        if example.source in (Supervision.LABEL, Supervision.USAGE):
            together[example.mention.span.text, example.mention.span.context].append(example)
    sentences = entity_words + [tokenise(text).lemmas for text, _ in together]
    answers = (
        [e.answers[0] for e in group if e.source == Supervision.LABEL and NIL not in e.answers]
        for group in together.values()
    )
    labelled = [list(dict.fromkeys(each)) for each in answers]
    sequences = pl.Series(
        [each for each in named + labelled if len(each) > 1], dtype=pl.List(pl.Int32)
    )
    pl.DataFrame({"entities": sequences}).write_parquet(step.output / "sequences.parquet")

    step.progress("learning word vectors")
    counts = np.bincount([e for group in labelled for e in group], minlength=len(entities))
    vocabulary, corpus = build_corpus(entities, sentences, named, counts, step.settings)
    pl.DataFrame({"word": vocabulary}).write_parquet(step.output / "vocabulary.parquet")
    corpus.save(step.output / "corpus.safetensors")


def _summary(data: MentionData, examples: Sequence[MentionExample], entities: Entities) -> Summary:
    batch, training_set = data.batch, data.training_set
    linked = (training_set.source <= Supervision.DEV) & (training_set.answer >= 0)
    missed = int(np.sum(linked & (np.bincount(batch.row, training_set.right, len(batch)) == 0)))
    recall = 1 - missed / max(1, int(linked.sum()))
    names, rows = [*entities.names, "NIL"], training_set.train[:10]
    shown = [(examples[row].mention.span, training_set.answer[row]) for row in rows]
    return Summary(
        facts={
            "words": len(data.vocabulary),
            "labelled mentions": int(np.sum(training_set.source == Supervision.LABEL)),
            "weak mentions": int(np.sum(training_set.source >= Supervision.USAGE)),
            "training mentions": len(training_set.train),
            "dev mentions": len(training_set.dev),
        },
        preview=[
            {"text": span.text[:300], "mention": span.surface, "answer": names[answer]}
            for span, answer in shown
        ],
        checks={
            "candidate_recall": Check(
                recall >= _LEAST_RECALL,
                f"{missed:,} of {linked.sum():,} labelled mentions lack their entity among their "
                "candidates. Synonyms in the KB, or a `candidates` column, would supply it.",
                measured=bool(linked.any()),
            )
        },
    )
