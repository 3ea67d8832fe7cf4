"""The span stage for running text: from texts to the mentions that are reported."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kblink.engine.recognition.detector import Detector
from kblink.engine.recognition.features import WordStatistics
from kblink.engine.recognition.loose import LooseMatcher
from kblink.engine.recognition.modifiers import Modifiers
from kblink.engine.recognition.names import propose_names
from kblink.engine.recognition.paraphrases import (
    ParaphraseMatcher,
    chunk_of,
    short_chunks,
)
from kblink.engine.recognition.proposals import Document, Proposal
from kblink.engine.recognition.selection import select_mentions
from kblink.engine.recognition.tagger import Tagger
from kblink.engine.spans import MentionFinder
from kblink.index.texts import TextIndex

if TYPE_CHECKING:
    from kblink.engine.ranking.predictor import PhrasePredictor

LoadRanker = Callable[[], "PhrasePredictor"]

TAGGER_FILE = "tagger.crfsuite"
_LONGEST_TAGGED = 12
_CHARACTERS_TOGETHER, _TEXTS_TOGETHER = 50_000, 200


class Recogniser:
    """Proposes the mentions of texts, and has a detector weigh them.

    `phrases` gives the phrase ranker when it is first needed, where the KB is built for `map` too.
    """

    def __init__(
        self,
        index: TextIndex,
        finder: MentionFinder,
        phrases: LoadRanker | None,
        detector: Detector,
        folder: Path | None = None,
    ) -> None:
        """`folder` is the detector's, which may hold a tagger."""
        self.detector, self.index, self._finder, self._phrases = detector, index, finder, phrases
        self.statistics = WordStatistics(index)
        self.tagger: Tagger | None = None
        if folder and (folder / TAGGER_FILE).exists():
            self.tagger = Tagger(self.statistics, folder / TAGGER_FILE)
        self._modifiers: Callable[[str | None], Modifiers] = lru_cache(maxsize=4)(
            lambda under: Modifiers(index, None if under is None else index.entities.branch(under))
        )

    @cached_property
    def _loose(self) -> LooseMatcher:
        return LooseMatcher(self.index)

    @cached_property
    def _paraphrases(self) -> ParaphraseMatcher:
        assert self._phrases
        return ParaphraseMatcher(self._phrases(), self.index.entities)

    def recognise(
        self, texts: Sequence[tuple[str, str]], under: str | None, nested: bool
    ) -> list[list[Proposal]]:
        """The mentions of each text, given with its context, in the order of the text."""
        documents = self.propose(texts, under)
        if self.detector.alone:
            self.detector.score_alone(documents)
            self.detector.score_together(documents, self.statistics)
        return [select_mentions(document, self.detector, nested) for document in documents]

    def propose(self, texts: Sequence[tuple[str, str]], under: str | None = None) -> list[Document]:
        """The texts with their proposals, and the features that don't depend on the detector."""
        documents, modifiers = [], self._modifiers(under)
        recognition, asked, tagged = self.detector.recognition, [], []
        for text, context in texts:
            documents.append(document := Document(text, context))
            propose_names(document, self._finder)
            if recognition != "names":
                self._loose.propose(document)
            phrases = (
                short_chunks(document, self.statistics) if recognition == "paraphrases" else []
            )
            spans, inside = self.tagger.tag(document) if self.tagger else ([], [])
            more = [chunk_of(document, span) for span in spans if len(span) <= _LONGEST_TAGGED]
            asked += [(document, phrase) for phrase in dict.fromkeys([*phrases, *more])]
            tagged.append((set(map(frozenset, spans)), inside))
        if self._phrases and asked:
            self._paraphrases.propose(asked)
        for document, (runs, inside) in zip(documents, tagged, strict=True):
            document.proposals = [
                p for p in document.proposals if not modifiers.is_bare(p, document)
            ]
            for proposal in document.proposals if recognition != "names" else ():
                self.statistics.featurize(proposal, document)
                if inside and min(proposal.words) >= 0:
                    proposal.features |= _tagged(proposal, runs, inside)
        return documents


def in_groups(texts: Iterable[tuple[str, str]]) -> Iterator[list[tuple[str, str]]]:
    """The texts in groups that are few and short enough for their tokens to stay cached."""
    group, length = [], 0
    for text in texts:
        group.append(text)
        length += len(text[0])
        if length >= _CHARACTERS_TOGETHER or len(group) >= _TEXTS_TOGETHER:
            yield group
            group, length = [], 0
    if group:
        yield group


def _tagged(proposal: Proposal, runs: set[frozenset[int]], inside: list[float]) -> dict[str, float]:
    """What the tagger says of a proposal's words, and of the words beside them."""
    own, first, last = (
        [inside[at] for at in proposal.words],
        min(proposal.words),
        max(proposal.words),
    )
    return {
        "tagged": float(proposal.words in runs),
        "tagged_inside": float(any(proposal.words < run for run in runs)),
        "tagger_mean": float(np.mean(own)),
        "tagger_least": min(own),
        "tagger_logit": float(np.log((max(own) + 0.01) / (1.01 - max(own)))),
        "tagger_before": proposal.features.get("before", 0.0) and inside[first - 1],
        "tagger_after": proposal.features.get("after", 0.0) and inside[last + 1],
    }
