"""The `detector` step: the default weights, trained further where labels are complete."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np
import regex

from kblink.engine.ranking.predictor import PhrasePredictor
from kblink.engine.recognition.detector import Detector
from kblink.engine.recognition.proposals import Document, Proposal
from kblink.engine.recognition.recogniser import TAGGER_FILE, Recogniser, in_groups
from kblink.engine.recognition.scorer import Scorer
from kblink.engine.recognition.selection import select_mentions
from kblink.engine.recognition.tagger import Tagger
from kblink.engine.recognition.training import (
    LabelledProposals,
    LabelledText,
    count,
    labelled_texts,
    train,
)
from kblink.engine.spans import MentionFinder
from kblink.index.texts import TextIndex
from kblink.kb.entities import Entities
from kblink.labels.model import Labels
from kblink.text.assertion import AssertionReader
from kblink.training.calibration import Calibration, logit
from kblink.training.holdout import is_tuning_text
from kblink.workspace.step import Check, Step, Summary
from kblink.workspace.vocabulary import Vocabulary

_PENALTY = 40.0
_LEAST_MENTIONS = 30
_LEAST_CALIBRATED = 0.36
"""Under half of a usual F1: from there, a calibrated mention adds to it."""
_FROM_COUNTS = {"pair_right": 1.0, "pair_wrong": -2.5}
"""What the labels' counts weigh until enough texts show better."""
_UNUSED = (
    "It learnt nothing from complete labels. That needs `--labels` with the columns `start` and "
    "`end`, and a setting `recognition` other than `names`."
)
_LAST_CLAUSE = regex.compile(r"(?rs)[:;.]\s+")


def build_detector(step: Step) -> Summary:
    settings, entities = step.settings, Entities.load(step.inputs["entities"])
    recognition = settings.recognition
    if recognition == "paraphrases" and "mapper" not in step.inputs:
        recognition = "loose"
    detector = Detector.default(recognition, settings.precision)
    texts, dev = (
        labelled_texts(Labels.load(step.inputs[name]).complete, entities)
        for name in ("labels", "dev_labels")
    )
    trained = {text.text for text in texts}
    dev = [text for text in dev if text.text not in trained]
    facts: dict[str, object] = {"finds": recognition, "trained on": 0, "calibrated on": 0}
    if recognition != "names" and (texts or dev):
        index = TextIndex.load(step.inputs, entities)
        if texts:
            detector = _trained(step, detector, replace(index, hide_held_out=True), texts)
            facts["trained on"] = len(texts)
        detector, facts["calibrated on"] = _calibrated(step, detector, index, dev)
    detector.save(step.output)
    facts["accepts from"] = round(detector.calibration.threshold, 3)
    is_unused = settings.complete_labels and not facts["trained on"]
    said = (
        "It learnt from the complete labels." if settings.complete_labels else "It needs no labels."
    )
    return Summary(
        facts,
        checks={
            "uses_labels": Check(
                not is_unused, _UNUSED if is_unused else said, settings.complete_labels
            )
        },
    )


def _trained(
    step: Step, detector: Detector, index: TextIndex, texts: list[LabelledText]
) -> Detector:
    """Learn the weights from the fold of texts that the index, the tagger and the counts lack."""
    fold = [text for text in texts if is_tuning_text(text.text)]
    rest = [text for text in texts if not is_tuning_text(text.text)]
    read, file = partial(_labelled, step), step.output / TAGGER_FILE
    recogniser = _recogniser(step, index, detector)
    seen = read(_recogniser(step, index, replace(detector, recognition="loose")), rest)
    counts = count(seen, rest)
    detector = replace(detector, alone=[*detector.alone, Scorer.of_weights(_FROM_COUNTS)])
    if rest and sum(len(text.mentions) for text in fold) >= _LEAST_MENTIONS:
        step.progress(f"training a tagger on {len(rest):,} texts")
        Tagger(recogniser.statistics).train(_tagged(rest), file)
        recogniser.tagger = Tagger(recogniser.statistics, file)
    unseen = read(recogniser, fold)
    if recogniser.tagger and unseen.right:
        step.progress(f"weighing {len(unseen.right):,} proposals")
        detector = train(replace(detector, counts=counts), [unseen], _PENALTY)
    step.progress(f"training the tagger on all {len(texts):,} texts")
    Tagger(recogniser.statistics).train(_tagged(texts), file)
    whole = _recogniser(step, replace(index, hide_held_out=False), Detector("loose"))
    return replace(detector, counts=count(read(whole, texts), texts))


def _calibrated(
    step: Step, detector: Detector, index: TextIndex, dev: list[LabelledText]
) -> tuple[Detector, int]:
    """The detector with its confidence fitted on these texts, and how many mentions it had."""
    if sum(len(text.mentions) for text in dev) < _LEAST_MENTIONS:
        return detector, 0
    documents, statistics, right, _ = _labelled(
        step, _recogniser(step, index, detector, trained=True), dev
    )
    detector.score_alone(documents)
    detector.score_together(documents, statistics)
    wide = replace(detector, least=detector.least / 2)
    found = [
        p for document in documents for p in select_mentions(document, wide, False) if p in right
    ]
    if len(found) < _LEAST_MENTIONS:
        return detector, 0
    logits, is_right = logit(np.array([p.probability for p in found])), [right[p] for p in found]
    calibration = Calibration.fit(logits, np.array(is_right), step.settings.precision)
    return replace(detector, calibration=calibration, least=_LEAST_CALIBRATED), len(found)


def _recogniser(
    step: Step, index: TextIndex, detector: Detector, *, trained: bool = False
) -> Recogniser:
    """With `trained`, it has the tagger that the step has stored, if any."""
    ranker = cache(partial(PhrasePredictor, index, None)) if "mapper" in step.inputs else None
    finder = MentionFinder(index, step.settings.linking)
    return Recogniser(index, finder, ranker, detector, step.output if trained else None)


def _labelled(step: Step, recogniser: Recogniser, texts: list[LabelledText]) -> LabelledProposals:
    language = Vocabulary.load(step.inputs["entities"]).languages.texts
    reader = AssertionReader.load(step.inputs.get("cues"), language)
    return labelled_proposals(recogniser, reader, texts, step.progress)


def labelled_proposals(
    recogniser: Recogniser,
    reader: AssertionReader,
    texts: Sequence[LabelledText],
    progress: Callable[[str], None],
) -> LabelledProposals:
    """The texts' proposals. Those that are denied teach nothing, as teams differ on them."""
    documents: list[Document] = []
    for group in in_groups([text[:2] for text in texts]):
        documents += recogniser.propose(group)
        progress(f"proposed the mentions of {len(documents):,} of {len(texts):,} texts")
    right = {}
    for text, document in zip(texts, documents, strict=True):
        cues = reader.cues(text.text)
        has_cue = {p: any(p.start < e and s < p.end for s, e in cues) for p in document.proposals}
        # A cue that is part of one proposal's name would be lost to the others, so those go apart.
        for kind in (False, True):
            proposals = [proposal for proposal in has_cue if has_cue[proposal] == kind]
            spans = [(p.start, p.end) for p in proposals]
            said = reader.read(text.text, spans, partial(_names, recogniser.index, proposals))
            for proposal, asserted in zip(proposals, said, strict=True):
                if (
                    asserted.assertion != "negated"
                    and (is_right := text.judge(proposal)) is not None
                ):
                    right[proposal] = is_right
    return LabelledProposals(documents, recogniser.statistics, right)


def _names(index: TextIndex, proposals: Sequence[Proposal], at: int) -> list[str]:
    return index.names_of(proposals[at].entities[0])


def _tagged(texts: Sequence[LabelledText]) -> Iterator[tuple[str, list[tuple[int, int]]]]:
    """Each text with its mentions' spans. Of one that runs over a stop, only the last piece."""
    for text, _, mentions in texts:
        stops = [_LAST_CLAUSE.search(text, m.start, m.end) for m in mentions]
        both = zip(mentions, stops, strict=True)
        yield text, [(stop.end() if stop else m.start, m.end) for m, stop in both]
