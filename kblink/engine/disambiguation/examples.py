"""What K-NED learns from: labelled mentions, or weak ones that the KB itself offers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from kblink.engine.candidates.names import NameMatcher
from kblink.engine.spans import MentionFinder, marked_span
from kblink.kb.entities import NIL, Entities
from kblink.kb.model import KnowledgeBase
from kblink.labels.model import Labels, query_of
from kblink.models.k_ned.training_set import ENOUGH_LABELS, MentionExample, Supervision
from kblink.text.normal_forms import without_qualifier
from kblink.text.spans import Span
from kblink.text.tokens import Shape, lemmas, tokenise
from kblink.training.holdout import mention_labels
from kblink.training.splits import stable_fraction
from kblink.workspace.step import Step

_FRAGMENT_WORDS = 6
_FRAGMENTS = 3
_MOST_MADE_UP = 4000


def collect_examples(
    step: Step, kb: KnowledgeBase, entities: Entities, texts: Sequence[str], finder: MentionFinder
) -> list[MentionExample]:
    """The training and dev labels, the KB's usage examples and, with few labels, made-up ones."""
    labels = mention_labels(Labels.load(step.inputs["labels"]))
    dev = Labels.load(step.inputs["dev_labels"]).table.filter(pl.col("start").is_not_null())
    place = ["text", "context", "start", "end"]
    dev = dev.join(labels, place, "anti", nulls_equal=True, maintain_order="left")
    examples = []
    for source, table in ((Supervision.LABEL, labels), (Supervision.DEV, dev)):
        for row in table.iter_rows(named=True):
            answers, span = answers_of(row, entities), marked_span(query_of(row), entities)
            own_label = answers[0] if source == Supervision.LABEL else None
            examples.append(MentionExample(finder.names.marked(span, own_label), answers, source))
    examples += _usage_examples(entities.numbered(kb.descriptions), finder)
    if len(labels) < ENOUGH_LABELS:
        names = kb.names if step.settings.linking.synonyms else kb.names.filter(kind="preferred")
        examples += _description_examples(entities.numbered(names), texts, finder.names)
    return examples


def answers_of(row: Mapping[str, Any], entities: Entities) -> list[int]:
    """A labelled row's `MentionExample.answers`."""
    return [] if row["unknown"] else [entities.number[i] for i in row["entity_ids"]] or [NIL]


def _usage_examples(descriptions: pl.DataFrame, finder: MentionFinder) -> Iterator[MentionExample]:
    """The ambiguous names that stand in their own entity's usage examples."""
    for entity, text in descriptions.filter(kind="example").select("entity", "text").iter_rows():
        for mention in finder.find(text, ""):
            meant = [candidate.entity for candidate in mention.candidates]
            if len(meant) > 1 and entity in meant:
                yield MentionExample(mention, [entity], Supervision.USAGE)
                break


def _description_examples(
    kb_names: pl.DataFrame, texts: Sequence[str], names: NameMatcher
) -> list[MentionExample]:
    """Short texts made of an ambiguous name and a run of words from its entity's text."""
    ambiguous = defaultdict(list)
    for entity, name in kb_names.select("entity", "text").iter_rows():
        if len(names.matches(bare := without_qualifier(name)).whole) > 1:
            ambiguous[" ".join(lemmas(bare))].append((entity, bare))
    examples: list[MentionExample] = []
    for key in sorted(ambiguous, key=stable_fraction):
        if len(examples) >= _MOST_MADE_UP:
            break
        for entity, name in dict(ambiguous[key]).items():
            for before, after in _fragments(texts[entity], key.split()):
                span = Span.of(before + name + after, "", len(before), len(before + name))
                examples.append(
                    MentionExample(names.marked(span), [entity], Supervision.DESCRIPTION)
                )
    return examples


def _fragments(text: str, left_out: list[str]) -> Iterator[tuple[str, str]]:
    """A few runs of the text's words, each cut in two."""
    words = [
        text[start:end]
        for lemma, shape, _, start, end in zip(*tokenise(text), strict=True)
        if shape != Shape.MARK and lemma not in left_out
    ]
    for start in range(0, len(words), _FRAGMENT_WORDS)[:_FRAGMENTS]:
        run = words[start : start + _FRAGMENT_WORDS]
        cut = int(stable_fraction(text, str(start)) * (len(run) + 1))
        yield " ".join([*run[:cut], ""]), " ".join(["", *run[cut:]])
