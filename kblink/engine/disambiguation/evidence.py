"""Why K-NED gave a mention its answer, in words."""

from collections.abc import Sequence

import numpy as np

from kblink.kb.entities import NIL
from kblink.models.k_ned.batch import WINDOW, window
from kblink.models.k_ned.match_priors import DESCRIPTIONS, MISMATCHED, REDEFINED
from kblink.models.k_ned.mentions import Candidate, Mention
from kblink.models.k_ned.network import REACH
from kblink.models.k_ned.resources import BatchFeatures
from kblink.text.spans import Span
from kblink.text.tokens import Shape, tokenise

_WORDS_SHOWN = 3
_LEAST_CONTRIBUTION = 0.01
_COMMON_IDF = 2.0


def explain(
    mentions: Sequence[Mention], features: BatchFeatures, chosen: np.ndarray, concepts: list[str]
) -> list[list[str]]:
    """The reasons for each mention's chosen pair. `concepts` are the concepts' names."""
    entities, positions = features.batch.entity[chosen], chosen - features.batch.offsets[:-1]
    reasons = [[_outcome(mention, at)] for mention, at in zip(mentions, positions, strict=True)]
    if features.concepts and (network := features.resources.network):
        walked, own = features.concepts.chosen.tolist(), network.concept[entities].tolist()
        for row, words in enumerate(_strongest(_concept_contributions(features), mentions)):
            if mentions[row].candidates:
                reason = f"concept {concepts[walked[row]]}" + f", from {words}" * bool(words)
                if entities[row] != NIL and own[row] != walked[row]:
                    reason += f", outweighed in favour of {concepts[own[row]]}"
                reasons[row].append(reason)
    for row, words in enumerate(_strongest(_shared(features, entities), mentions)):
        if words:
            reasons[row].append(f"its description shares {words}")
    return reasons


def _outcome(mention: Mention, position: int) -> str:
    choices = len(mention.candidates)
    if not choices:
        is_given = mention.span.given is not None
        return "no candidate is left" if is_given else f'no name matches "{mention.span.surface}"'
    if position == choices:
        return f"no candidate fits the context ({choices:,} tried)"
    among = "the only candidate" if choices == 1 else f"the best of {choices:,} candidates"
    return f"{_how_found(mention, mention.candidates[position])}; {among}"


def _how_found(mention: Mention, name: Candidate) -> str:
    subject = f'"{mention.span.surface}"'
    if mention.span.expanded != mention.span.surface:
        subject += f', defined as "{mention.span.expanded}",'
    if name.labelled and name.match_prior not in (MISMATCHED, REDEFINED):
        return f"{subject} has this label in {name.labelled:,} text{'s' * (name.labelled > 1)}"
    return f"{subject} {DESCRIPTIONS.get(name.match_prior, 'has this among its given candidates')}"


def _concept_contributions(features: BatchFeatures) -> np.ndarray:
    """How much each word around a mention favoured the chosen concept over its rivals."""
    assert features.concepts
    words, collocations = np.split(features.concepts.contribution, [2 * REACH], axis=1)
    contribution = np.pad(words, [(0, 0), (WINDOW - REACH, WINDOW - REACH)])
    # The first collocations are single neighbours, so those words contribute that too.
    contribution[:, [WINDOW - 1, WINDOW, WINDOW - 2, WINDOW + 1]] += collocations[:, :4]
    least = np.maximum(_LEAST_CONTRIBUTION, contribution.max(axis=1, keepdims=True) / 4)
    return contribution * (contribution > least)


def _shared(features: BatchFeatures, entities: np.ndarray) -> np.ndarray:
    """The rarity of each word around a mention that its entity's text has too."""
    corpus, words = features.resources.corpus, features.batch.words
    in_both = (words[:, :, None] == corpus.entity_words[entities][:, None]).any(axis=2)
    in_both &= features.batch.is_foreign(words)
    rarity = corpus.idf[words]
    return rarity * in_both * (rarity > min(_COMMON_IDF, corpus.idf.max() / 2))


def _strongest(weights: np.ndarray, mentions: Sequence[Mention]) -> list[str]:
    """For each mention with a choice, the words of most weight, as its text writes them."""
    order = np.argsort(-weights, axis=1, kind="stable")[:, : 2 * _WORDS_SHOWN].tolist()
    counts = (weights > 0).sum(axis=1).tolist()
    return [
        _written(columns[:count], mention.span) if count and len(mention.candidates) > 1 else ""
        for mention, columns, count in zip(mentions, order, counts, strict=True)
    ]


def _written(columns: list[int], span: Span) -> str:
    tokens, (before, after) = tokenise(span.text), window(span)
    found: dict[str, str] = {}
    for column in columns:
        at = column - WINDOW + (before.stop if column < WINDOW else after.start)
        if 0 <= at < len(tokens.lemmas) and tokens.shapes[at] != Shape.MARK:
            found.setdefault(tokens.lemmas[at], span.text[tokens.starts[at] : tokens.ends[at]])
    return ", ".join(f'"{word}"' for word in list(found.values())[:_WORDS_SHOWN])
