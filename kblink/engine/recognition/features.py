"""The features that every proposal has: of its words, its neighbours and its rivals."""

from collections.abc import Iterator
from functools import lru_cache
from math import log, log1p, log10
from typing import NamedTuple

import numpy as np
import regex

from kblink.engine.recognition.proposals import Document, Proposal
from kblink.index.roots import RootIndex
from kblink.index.texts import TextIndex
from kblink.kb.entities import reachable
from kblink.system.memory import CACHE_SIZE
from kblink.text.frequency import zipf
from kblink.text.language import ENGLISH
from kblink.text.normal_forms import root
from kblink.text.sentences import Gap, Word, content_words

_RARE, _TYPICAL = 3.0, 1.7
_LEAST_ZIPF, _MOST_KEYNESS = 2.0, 4.0
_LEAST_ENTITIES = 3000
"""In a KB of a few entities, every word would seem typical."""
_SIZES = [2.5, 4.0]
"""The powers of ten between which the weights know the effect of a KB's size."""
_PERSONAL = regex.compile(rf"(?i)\b(?:{'|'.join(ENGLISH.personal_words)})\s[\w\s]*$")
_MOST_NAMES = 30
_DOUBTFUL_NAMES = ("inner", "inflected_name", "inexact_name", "mismatched_name", "capitals")
_RIVALS = [f"rival_{kind}" for kind in ("same", "longer", "shorter", "across", "below", "above")]


class _Statistics(NamedTuple):
    rarity: float
    """7 less its Zipf frequency."""
    keyness: float
    """By how many powers of ten it is commoner among the KB's entities than in the language."""
    is_known: bool
    head_share: float


class WordStatistics:
    """Compares the words of a text with those of the KB's names."""

    def __init__(self, index: TextIndex) -> None:
        self._index, self._roots = index, index.shared(RootIndex)
        self._smallness = float(np.interp(log10(len(index.entities)), _SIZES, [1, 0]))
        self.of = lru_cache(maxsize=CACHE_SIZE)(self._statistics)
        self._names = lru_cache(maxsize=CACHE_SIZE)(self._name_roots)
        self._ancestors = lru_cache(maxsize=CACHE_SIZE)(self._above)

    def is_typical(self, word: Word) -> bool:
        """Whether a word is typical of the KB's names, or so rare that it may be."""
        found = self.of(word.normal)
        return found.keyness >= _TYPICAL or not (found.is_known or self.is_foreign(word))

    def is_foreign(self, word: Word) -> bool:
        """Whether no name has a word that is ordinary, a number or a proper noun."""
        is_ordinary = word.is_proper or zipf(word.normal) >= _RARE or not word.normal.isalpha()
        return is_ordinary and not self.of(word.normal).is_known

    def featurize(self, proposal: Proposal, document: Document) -> None:
        """Add the features of a proposal's words, of its neighbours and of its entity."""
        words, entity, features = document.words, proposal.entities[0], proposal.features
        first, last = min(proposal.words), max(proposal.words)
        features["children"] = min(3.0, log1p(len(self._index.entities.children[entity])))
        features["small_kb"] = self._smallness
        proposal.is_proper = first < 0 or words[first].is_proper
        if first < 0:
            features |= {"words": log(len(proposal.words)), "rarity": 1.5, "rarest": 4.0}
            return
        own = [self.of(words[at].normal) for at in proposal.words]
        rarest = max(4.0 * words[first].is_proper, *(each.rarity for each in own))
        features |= {
            "words": log(len(own)),
            "one_word": float(len(own) == 1),
            "rarity": log(max(rarest, sum(each.rarity for each in own))),
            "rarest": rarest,
            "under_heading": float(bool(document.headings[first])),
            "opens": float(words[first].gap >= Gap.CONJUNCTION),
            "closes": float(last + 1 == len(words) or words[last + 1].gap >= Gap.CONJUNCTION),
        }
        is_clause = features["opens"] * features["closes"]
        is_personal = _PERSONAL.search(document.text, max(0, proposal.start - 20), proposal.start)
        if not proposal.mention:
            closeness = max(0.0, 4 * features.get("encoder_any", 0.0) - 3)
            features |= {"whole_clause": is_clause, "close_clause": is_clause * closeness}
            features["personal"] = float(bool(is_personal))
            features["close_personal"] = features["personal"] * closeness
        if words[first].gap == Gap.NONE:
            features["before"] = 1.0
            features["hyphenated"] = float(document.text[proposal.start - 1] == "-")
            features["before_keyness"] = self.of(words[first - 1].normal).keyness
        if last + 1 < len(words) and words[last + 1].gap == Gap.NONE:
            after = self.of(words[last + 1].normal)
            features |= {"after": 1.0, "after_head": after.head_share * after.keyness}
        if proposal.mention:
            extends = max(features.get("before_keyness", 0) / 3, features.get("after_head", 0))
            is_plain = not any(features[kind] for kind in _DOUBTFUL_NAMES)
            features["plain_name"] = is_plain * max(0.0, 1 - extends)
        else:
            features |= self._overlap(proposal, document)
            features["keyness"] = max(each.keyness for each in own)
            features["head_share"] = self.of(words[last].normal).head_share
            between = set(range(first, last)) - proposal.words
            for skipped in (self.of(words[at].normal) for at in between):
                nouns = max(features.get("skipped_head", 0), skipped.head_share * skipped.keyness)
                features["skipped_head"] = nouns

    def compare(self, document: Document) -> None:
        """Add to each proposal its own score, and that of its likeliest rival of each kind."""
        best: dict[int, list[float]] = {}
        for proposal in document.proposals:
            scores = best.get(proposal.entities[0], [0.0])
            best[proposal.entities[0]] = sorted([*scores, proposal.alone])[-2:]
        for proposal in document.proposals:
            entity, features, alone = proposal.entities[0], proposal.features, proposal.alone
            second, first = best[entity]
            features |= dict.fromkeys(_RIVALS, 0.0) | {
                "alone": alone,
                "alone_logit": log((alone + 1e-3) / (1 + 1e-3 - alone)),
                "elsewhere": second if alone == first else first,
            }
            for rival in proposal.rivals:
                for kind in self._relations(proposal, rival):
                    features[kind] = max(features[kind], rival.alone)
            strongest = max(
                features[kind] for kind in ("rival_same", "rival_longer", "rival_below")
            )
            features["unrivalled_name"] = features.get("plain_name", 0) * max(0, 1 - 3 * strongest)

    def _relations(self, proposal: Proposal, rival: Proposal) -> Iterator[str]:
        if rival.words >= proposal.words:
            yield "rival_same" if rival.words == proposal.words else "rival_longer"
        else:
            yield "rival_shorter" if rival.words < proposal.words else "rival_across"
        if proposal.entities[0] in self._ancestors(rival.entities[0]):
            yield "rival_below"
        elif rival.entities[0] in self._ancestors(proposal.entities[0]):
            yield "rival_above"

    def _overlap(self, proposal: Proposal, document: Document) -> dict[str, float]:
        """How much of the closest name the words have, and how much of them any name has."""
        ours = {root(document.words[at].normal) for at in proposal.words}
        wider = ours.union(*((r for r, _ in self._roots.usage(each).substitutes) for each in ours))
        names = self._names(proposal.entities[0])
        preferred = _roots(self._index.entities.names[proposal.entities[0]])
        return {
            "preferred_implied": len(preferred & wider) / max(1, len(preferred)),
            "name_covered": max((len(name & ours) / len(name) for name in names), default=0.0),
            "name_implied": max((len(name & wider) / len(name) for name in names), default=0.0),
            "words_covered": len(ours & frozenset().union(*names)) / len(ours),
        }

    def _statistics(self, word: str) -> _Statistics:
        usage, frequency = self._roots.usage(root(word)), max(_LEAST_ZIPF, zipf(word))
        share = usage.entities / max(_LEAST_ENTITIES, len(self._index.entities))
        keyness = min(_MOST_KEYNESS, max(0.0, log10(share) + 9 - frequency)) if share else 0.0
        head_share = usage.heads / (usage.heads + usage.modifies + 1)
        return _Statistics(max(0.5, 7 - frequency), keyness, share > 0, head_share)

    def _name_roots(self, entity: int) -> list[frozenset[str]]:
        names = self._index.names_of(entity)[:_MOST_NAMES]
        return list(filter(None, map(_roots, names)))

    def _above(self, entity: int) -> set[int]:
        return reachable([entity], self._index.entities.parents) - {entity}


@lru_cache(maxsize=CACHE_SIZE)
def _roots(name: str) -> frozenset[str]:
    return frozenset(root(word.normal) for word in content_words(name))
