"""Proposing names whose words a sentence has in another order, apart, derived or misspelt."""

from collections import defaultdict
from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from math import log
from typing import NamedTuple

from kblink.engine.recognition.proposals import Document, Proposal
from kblink.index.roots import Name, RootIndex
from kblink.index.spelling import Speller
from kblink.index.texts import TextIndex
from kblink.kb.texts import LABEL
from kblink.system.memory import CACHE_SIZE
from kblink.text.folding import singular
from kblink.text.frequency import zipf
from kblink.text.normal_forms import root
from kblink.text.sentences import Gap, Sentence, Word

_MOST_SKIPPED, _MOST_COMMAS = 5, 2
_RAREST_WORD = 2.3
"""The Zipf frequency below which a word that the KB lacks may be a typing error."""
_HEADING_COST, _SUBSTITUTE_COST = 2.5, 3
"""As far as so many words away."""


class MatchKind(IntEnum):
    """How a word of the text gives a root."""

    OWN = 0
    MISSPELT = 1
    SUBSTITUTE = 2


class _WordMatch(NamedTuple):
    word: int
    kind: MatchKind
    strength: float


class LooseMatcher:
    def __init__(self, index: TextIndex) -> None:
        self._roots, self._speller = index.shared(RootIndex), index.shared(Speller)
        self._readings = lru_cache(maxsize=CACHE_SIZE)(self._read)

    def propose(self, document: Document) -> None:
        """Add each sentence's loose matches, unless their entity or their words are proposed."""
        named = {proposal.words for proposal in document.proposals}
        for sentence in document.sentences:
            found = sorted(self._matches(document, sentence), key=_looseness)
            for proposal in found:
                is_new = not document.proposed(proposal.entities[0], proposal.words)
                is_named = proposal.words in named and not proposal.features["from_heading"]
                if is_new and not is_named and not _is_verbatim(proposal):
                    document.add(proposal)

    def _read(self, word: str) -> list[tuple[str, MatchKind, float]]:
        """The roots that a word may give."""
        kind, usage = MatchKind.OWN, self._roots.usage(root(word))
        if not usage.entities and zipf(word) < _RAREST_WORD:
            kind, word = MatchKind.MISSPELT, self._speller.correct(word)
            usage = self._roots.usage(root(word))
        others = [(other, MatchKind.SUBSTITUTE, strength) for other, strength in usage.substitutes]
        return [(root(word), kind, 1.0), *others * (kind == MatchKind.OWN)]

    def _matches(self, document: Document, sentence: Sentence) -> list[Proposal]:
        matches: dict[str, list[_WordMatch]] = defaultdict(list)
        for at in (*sentence.words, *sentence.heading):
            for each, kind, strength in self._readings(document.words[at].normal):
                matches[each].append(_WordMatch(at, kind, strength))
        present = set(matches)
        found: dict[tuple[frozenset[int], tuple[str, ...]], Proposal] = {}
        for key in matches:
            for name in [name for name in self._roots.names(key) if name.roots <= present]:
                options = [matches[root(word)] for word in name.words]
                for chosen in _alignments(options, sentence):
                    if proposal := _proposal(name, chosen, document, sentence):
                        same = found.setdefault((proposal.words, name.words), proposal)
                        same.entities = tuple(dict.fromkeys((*same.entities, name.entity)))
        return list(found.values())


def _alignments(options: list[list[_WordMatch]], sentence: Sentence) -> list[list[_WordMatch]]:
    """A match for each of a name's words: those nearest to each match of the scarcest."""
    if all(len(each) == 1 for each in options):
        return [[each[0] for each in options]]
    inside = [each for each in options if each[-1].word in sentence.words] or options
    anchors = min(inside, key=len)

    def nearest(matches: list[_WordMatch], anchor: int) -> _WordMatch:
        def cost(match: _WordMatch) -> float:
            away = abs(match.word - anchor) if match.word in sentence.words else _HEADING_COST
            return away + _SUBSTITUTE_COST * (match.kind == MatchKind.SUBSTITUTE) + 99 * (not away)

        return min(matches, key=cost)

    return [
        [anchor if each is anchors else nearest(each, anchor.word) for each in options]
        for anchor in anchors
    ]


def _proposal(
    name: Name, chosen: list[_WordMatch], document: Document, sentence: Sentence
) -> Proposal | None:
    """The proposal of a name by these words, unless they are too far from it or each other."""
    order = [match.word for match in chosen if match.word in sentence.words]
    substitutes = [match.strength for match in chosen if match.kind == MatchKind.SUBSTITUTE]
    if not order or len({match.word for match in chosen}) < len(chosen):
        return None
    first, last, words = min(order), max(order), document.words
    skipped = last - first + 1 - len(order)
    if skipped > _MOST_SKIPPED or 2 * len(substitutes) > len(chosen):
        return None
    gaps = [word.gap for word in words[first + 1 : last + 1]]
    if gaps.count(Gap.COMMA) > _MOST_COMMAS:
        return None
    derived = sum(
        match.kind == MatchKind.OWN and singular(words[match.word].normal) != word
        for match, word in zip(chosen, name.words, strict=True)
    )
    features = {
        "loose": 1.0,
        "derived": derived / len(chosen),
        "misspelt": sum(match.kind == MatchKind.MISSPELT for match in chosen),
        "substituted": len(substitutes) / len(chosen),
        "substitute_weakness": -sum(map(log, substitutes)),
        "omitted": float(name.omitted > 0),
        "omission_share": name.omitted,
        "from_heading": (len(chosen) - len(order)) / len(chosen),
        "skipped": skipped,
        "commas": gaps.count(Gap.COMMA),
        "linking_words": gaps.count(Gap.LINKING_WORD),
        "function_words": gaps.count(Gap.FUNCTION_WORD),
        "reordered": float(order != sorted(order)),
        "inexact_synonym": float(name.kind not in ("preferred", "own", "exact", LABEL)),
        "name_words": log(len(chosen)),
    } | _between(sorted(order), words)
    span = words[first].start, words[last].end
    return Proposal(*span, frozenset(order), (name.entity,), features, name.row)


def _between(order: list[int], words: list[Word]) -> dict[str, float]:
    """What kinds of thing stand between a name's words."""
    found = {}
    for one, other in pairwise(order):
        gaps = [word.gap >= Gap.CONJUNCTION for word in words[one + 1 : other + 1]]
        if len(gaps) == 1:
            kind = "conjunction" * gaps[0]  # "cleft lip, palate"
        elif gaps[-1] or gaps[0]:
            kind = "shared_start" if gaps[-1] else "shared_end"  # "short [fingers and] toes"
        else:
            kind = "other_phrase" if any(gaps) else "other_words"
        if kind:
            found[f"between_{kind}"] = 1.0
    return found


_DIFFERENCES = ("derived", "misspelt", "substituted", "omitted", "from_heading", "skipped")


def _is_verbatim(proposal: Proposal) -> bool:
    """Whether the words are the name's own, which the rules for exact names must have refused."""
    kinds = (*_DIFFERENCES, "reordered", "linking_words", "function_words", "between_conjunction")
    return not any(map(proposal.features.get, kinds))


def _looseness(proposal: Proposal) -> float:
    features = proposal.features
    return sum(features[f] for f in (*_DIFFERENCES, "substitute_weakness", "commas"))
