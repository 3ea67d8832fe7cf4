"""How well a build maps: each model, under each protocol."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from kblink.engine.engine import Engine, load_engine
from kblink.engine.ranking.examples import PhraseExample, labelled_examples, text_examples
from kblink.engine.ranking.predictor import STABLE_DEPTH
from kblink.engine.spans import given_candidates
from kblink.evaluation.metrics import Metric, rank_metrics, rank_of
from kblink.index.postings import Postings, by_term
from kblink.index.texts import TextIndex
from kblink.index.words import WordIndex, word_matrix
from kblink.kb.texts import HELD_OUT, REPORT, SEEN, SYNONYMS
from kblink.labels.model import Labels
from kblink.results import HYBRID, Query
from kblink.tables.results import match_table
from kblink.text.normal_forms import same_text
from kblink.training.holdout import held_out, protocol_definitions
from kblink.training.warm_start import evaluation_texts
from kblink.workspace.step import Step

TFIDF = "tf-idf"
_DEPTH = 100


@dataclass
class Findings:
    metrics: list[Metric] = field(default_factory=list)
    answers: dict[str, pl.DataFrame] = field(default_factory=dict)
    """The hybrid's answers, by protocol, for the report's charts and its list of errors."""


def evaluate_mapping(step: Step) -> Findings:
    outputs, progress = step.inputs, step.progress
    findings, texts = Findings(), evaluation_texts(outputs)
    definitions = protocol_definitions(texts)
    synonyms = text_examples(held_out(texts, REPORT).filter(pl.col("kind").is_in(SYNONYMS)))
    hiding = load_engine(outputs, step.kb, hide_held_out=True)
    for protocol, rows in definitions.items():
        progress(f"mapping the {protocol} definitions")
        _measure(findings, hiding, protocol, text_examples(rows), hybrid=protocol != SEEN)
    _measure(findings, hiding, HELD_OUT, synonyms, "/synonyms" * bool(len(definitions[HELD_OUT])))

    del hiding
    whole = load_engine(outputs, step.kb)
    trained = {same_text(text) for text in Labels.load(outputs["labels"]).table["text"].unique()}
    for protocol in ("dev", "test"):
        if folder := outputs.get(f"{protocol}_labels"):
            progress(f"mapping the {protocol} labels")
            table = Labels.load(folder).table.filter(pl.col("start").is_null())
            examples = labelled_examples(table, whole.entities)
            is_nil = (table["entity_ids"].list.len() == 0) & ~table["unknown"]
            _measure(findings, whole, protocol, examples, is_nil=is_nil.to_numpy(), trained=trained)
    return findings


def _measure(
    findings: Findings,
    engine: Engine,
    protocol: str,
    examples: Sequence[PhraseExample],
    suffix: str = "",
    *,
    hybrid: bool = True,
    is_nil: np.ndarray | None = None,
    trained: set[str] | None = None,
) -> None:
    if not examples:
        return
    entities, queries = engine.entities, [example.query for example in examples]
    answers = [{entities.ids[entity] for entity in example.answers} for example in examples]
    wanted = [{entities.names[entity] for entity in example.answers} for example in examples]

    def record(model: str, values: Mapping[str, float], n: int) -> None:
        for name, value in values.items():
            findings.metrics.append(Metric("map", model, protocol, name + suffix, value, n))

    for model in [*engine.phrases.model.calibrations, TFIDF]:
        if model == HYBRID and not hybrid:
            continue
        depth = STABLE_DEPTH if model == HYBRID else _DEPTH
        matches = [] if model == TFIDF else engine.map(queries, top=depth, model=model)
        rankings = (
            _plain_tfidf(engine.index, queries)
            if model == TFIDF
            else [[entry["id"] for entry in match.match_ranking] for match in matches]
        )
        ranks = np.array([rank_of(*both) for both in zip(rankings, answers, strict=True)])
        if is_nil is not None and matches:
            ranks[is_nil & np.array([match.match_status == "none" for match in matches])] = 1
        record(model, rank_metrics(ranks, depth), len(ranks))
        if trained:
            unseen = ranks[[same_text(query.text) not in trained for query in queries]]
            if len(unseen):
                record(model, {"top-1/unseen": float(np.mean(unseen == 1))}, len(unseen))
        if model == HYBRID:
            table = findings.answers[protocol + suffix] = match_table(matches).select(
                text=pl.Series([query.text for query in queries]),
                wanted=pl.Series([" | ".join(sorted(names)) for names in wanted]),
                answer="match_name",
                confidence="match_confidence",
                status="match_status",
                evidence="match_evidence",
                right=pl.Series(ranks == 1),
                is_nil=pl.Series([not names for names in wanted]),
            )
            accepted = table.filter(status="accept")["right"]
            record(model, {"accept coverage": len(accepted) / len(table)}, len(table))
            if len(accepted):
                record(model, {"accept precision": accepted.to_numpy().mean()}, len(accepted))


def _plain_tfidf(index: TextIndex, queries: Sequence[Query]) -> Iterator[list[str]]:
    """The baseline: word TF-IDF cosine with each entity's texts, taken as one document."""
    words = index.shared(WordIndex)
    documents = word_matrix(index, "entity_tfidf")
    vectors = words.read([query.text for query in queries]).vectors
    phrase, found = Postings(by_term(documents)).top(vectors, _DEPTH)
    for at, ranking in enumerate(np.split(found, np.searchsorted(phrase, range(1, len(queries))))):
        if (given := given_candidates(queries[at].candidates, index.entities)) is not None:
            cosines = (documents[list(given)] @ vectors[[at]].T).toarray().ravel()
            ranking = np.array(given)[np.argsort(-cosines, kind="stable")]
        yield [index.entities.ids[entity] for entity in ranking]
