"""The `mapper` step: train the phrase ranker, and calibrate it."""

from dataclasses import replace

import numpy as np
import polars as pl

from kblink.engine.candidates.retriever import Retriever
from kblink.engine.channels import CHANNELS
from kblink.engine.channels.ms_lstm import MsLstm
from kblink.engine.ranking.ablation import ablate
from kblink.engine.ranking.examples import (
    PhraseExample,
    labelled_batch,
    labelled_examples,
    text_examples,
)
from kblink.engine.ranking.reranking import DEFAULT_WEIGHT, Reranker
from kblink.engine.ranking.stored import MapperModel
from kblink.engine.ranking.thresholds import (
    accept_threshold,
    needless_reasons,
    nil_threshold,
)
from kblink.engine.ranking.trainer import Outcomes, ScoredBatch, Trainer
from kblink.engine.spans import phrase_span
from kblink.index.texts import TextIndex
from kblink.kb.entities import Entities
from kblink.kb.texts import SYNONYMS, TRAIN, TUNE, load_texts
from kblink.labels.model import Labels
from kblink.results import HYBRID, MS_LSTM
from kblink.training.calibration import NEVER, Calibration
from kblink.training.holdout import held_out, phrase_labels
from kblink.training.warm_start import evaluation_texts, warm_start
from kblink.workspace.step import Check, Step, Summary

_LEAST_EXAMPLES, _AMPLE_LABELS, _MOST_EXAMPLES = 30, 500, 4000
_LABELS, _DEV = "the user's labels", "the user's dev labels"
_RERANKER_WEIGHTS = 0.0, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1.0
_NAMES_PER_SYNONYM = 0.15
_FITTED_TO = ("labels", "dev_labels", "entity_vectors", "ms_lstm", "encoder", "reranker")


def build_mapper(step: Step) -> Summary:
    entities = Entities.load(step.inputs["entities"])
    whole = TextIndex.load({**step.inputs, "mapper": step.output}, entities)
    available = {
        name: kind for name, kind in CHANNELS.items() if kind.needs in (None, *step.inputs)
    }
    channels = [name for name, kind in available.items() if kind.runs_on(whole)]
    for name in channels:
        CHANNELS[name].store(step, whole)
    old = warm_start(step, "mapper", fitted_to=_FITTED_TO)
    if old and set((model := MapperModel.load(old.previous.folder)).channels) <= set(channels):
        model.save(step.output)
        return old.finish()

    labels = phrase_labels(Labels.load(step.inputs["labels"]))
    fold = labelled_examples(labels.filter(split=TUNE), entities, _MOST_EXAMPLES)
    dev = labelled_examples(Labels.load(step.inputs["dev_labels"]).table, entities, _MOST_EXAMPLES)
    dev = dev if len(dev) >= _LEAST_EXAMPLES else []
    trainer, trained_on = _trainer(step, whole, channels, fold, dev)
    ablation, dropped = ablate(trainer, step.threads, step.progress)
    trainer = trainer.without(dropped)
    model, basis = _calibrated(step, trainer, bool(dev))
    if MsLstm.name in channels:
        texts = held_out(load_texts(step.inputs["texts"]), TUNE)
        examples = dev or _without_repeats(fold) or text_examples(texts, _MOST_EXAMPLES)
        model.calibrations[MS_LSTM] = _calibrate_ms_lstm(whole, examples, model.precision)
    model.save(step.output)
    threshold = model.calibrations[HYBRID].threshold
    facts = {
        "channels": ", ".join(model.channels),
        "trained on": " and ".join(trained_on) or "nothing: there are too few examples",
        "calibrated on": basis,
        "accepts from": round(threshold, 4),
        "says none from": round(model.nil_threshold, 4),
        "reasons for review that are waived": "; ".join(model.waived_reasons) or "none",
    }
    if "reranker" in step.inputs:
        facts["weight of the reranker"] = model.reranker_weight
    finding = (
        f"Answers are accepted from a confidence of {threshold:.3f}."
        if threshold <= 1
        else f"No answers are shown to meet the precision target of {model.precision}, so only "
        "exact matches are accepted. Add labels, or lower `precision`."
    )
    is_measured = threshold > 1 or bool(dev or trainer.training_sets)
    check = Check(threshold <= 1, finding, is_measured)
    return Summary(facts, ablation, checks={"meets_precision": check})


def _trainer(
    step: Step,
    whole: TextIndex,
    channels: list[str],
    fold: list[PhraseExample],
    dev: list[PhraseExample],
) -> tuple[Trainer, list[str]]:
    """The trainer, and what it trains on in words. Where labels are few, dev teaches too."""
    has_few = len(fold) < _AMPLE_LABELS
    # Synonyms in the KB's language would teach the ranker to trust shared letters.
    uses_synonyms = has_few and not whole.vocabulary.languages.is_cross_lingual
    synonyms = _synonym_examples(evaluation_texts(step.inputs)) if uses_synonyms else []
    fold = _without_repeats(fold)
    hiding, training = Retriever(replace(whole, hide_held_out=True), channels), {}
    for name, examples in (("the KB's synonyms", synonyms), (_LABELS, fold)):
        if len(examples) >= _LEAST_EXAMPLES:
            training[name] = labelled_batch(examples, hiding, examples is fold, step.progress)
    if not dev:
        return Trainer(hiding.index, channels, [*training.values()], None, step.settings.seed), [
            *training
        ]
    del hiding
    tuning = labelled_batch(dev, Retriever(whole, channels), True, step.progress)
    if not has_few:
        return Trainer(whole, channels, [*training.values()], tuning, step.settings.seed), [
            *training
        ]
    names, own = [*training, _DEV], training.pop(_LABELS, None)
    sets = [*training.values(), own.followed_by(tuning) if own else tuning]
    return Trainer(whole, channels, sets, None, step.settings.seed, len(own or ())), names


def _calibrated(step: Step, trainer: Trainer, has_dev: bool) -> tuple[MapperModel, str]:
    """The trained ranker with its thresholds, and what those rest on in words."""
    precision, reranks = step.settings.precision, "reranker" in step.inputs
    untested = {HYBRID: Calibration.untested(precision)}
    if trainer.index.vocabulary.languages.is_cross_lingual:
        # Its weights come from translated names, which are easier than real texts, so only labels
        # can show what to accept.
        untested = {HYBRID: Calibration(1.0, -1.5, NEVER)}
    model = MapperModel(list(trainer.channels), trainer.train(), precision, untested)
    model = replace(model, reranker_weight=DEFAULT_WEIGHT * reranks)
    if not has_dev and not trainer.training_sets:
        return model, "nothing: the default weights give the confidence"
    parts = list(trainer.held_out())
    from_labels = parts[0][0].from_labels
    present = [ScoredBatch(part, ranker(part.batch)) for part, ranker in parts]
    if reranks:
        step.progress("weighing the reranker")
        present, weight = _reranked(present, Reranker(trainer.index))
        model = replace(model, reranker_weight=weight)
    found = Outcomes.of(present)
    calibration = Calibration.fit(found.logits, found.right, precision)
    if not from_labels:
        # The sure answers among these texts say nothing of unsure ones among real texts.
        calibration = replace(calibration, threshold=max(precision, calibration.threshold))
        basis = "the KB's own text, which is easier than real use"
        return replace(model, calibrations={HYBRID: calibration}), basis

    answered = [part.batch.highest(part.right) for part, _ in parts]
    emptied = (
        part.take(has).with_answers_removed(1)
        for (part, _), has in zip(parts, answered, strict=True)
    )
    absent = Outcomes.of(
        [ScoredBatch(e, ranker(e.batch)) for e, (_, ranker) in zip(emptied, parts, strict=True)]
    )
    calibration = replace(
        calibration, threshold=accept_threshold(calibration, found, absent, precision)
    )
    is_sure = calibration.confidence(found.logits) >= calibration.threshold
    model = replace(
        model,
        calibrations={HYBRID: calibration},
        nil_threshold=nil_threshold(found, absent),
        waived_reasons=needless_reasons(present, is_sure, found.right, precision),
    )
    return model, _DEV if has_dev else _LABELS


def _reranked(parts: list[ScoredBatch], reranker: Reranker) -> tuple[list[ScoredBatch], float]:
    """The parts as the reranker's best weight leaves them, and that weight."""
    scores = [reranker.scores(part.phrases, part.batch, logits) for part, logits in parts]

    def with_weight(weight: float) -> list[ScoredBatch]:
        both = zip(parts, scores, strict=True)
        return [
            ScoredBatch(part, own.applied(part.batch, logits, weight))
            for (part, logits), own in both
        ]

    best = min(_RERANKER_WEIGHTS, key=lambda weight: Outcomes.of(with_weight(weight)).loss.mean())
    return with_weight(best), best


def _without_repeats(examples: list[PhraseExample]) -> list[PhraseExample]:
    """The distinct examples. A phrase that is labelled alike ten times must not outweigh nine."""
    distinct = {(e.query.text.lower(), *e.query[4:], e.answers): e for e in examples}
    return list(distinct.values())


def _synonym_examples(texts: pl.DataFrame) -> list[PhraseExample]:
    """Held-out synonyms, and a few names as they stand, to show what an exact match is worth.

    Held-out definitions would teach that the right entity is the one without a definition.
    """
    synonyms = text_examples(held_out(texts, TUNE).filter(pl.col("kind").is_in(SYNONYMS)))
    names = texts.filter(pl.col("kind").is_in(["preferred", *SYNONYMS]), split=TRAIN)
    return synonyms + text_examples(names, int(len(synonyms) * _NAMES_PER_SYNONYM))


def _calibrate_ms_lstm(
    index: TextIndex, examples: list[PhraseExample], precision: float
) -> Calibration:
    channel, phrases = MsLstm(index), [phrase_span(e.query, index) for e in examples]
    rankings = zip(examples, channel.rankings(phrases, 2), strict=True)
    answers = [
        (channel.top_logit(c), found[0] in e.answers) for e, (found, c) in rankings if len(found)
    ]
    logits, right = np.array(answers).reshape(-1, 2).T
    return Calibration.fit(logits, right, precision)
