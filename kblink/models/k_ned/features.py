"""The features that K-NED's ranker has for each pair.

Every feature comes with the weight that it has before training. These weights make a sensible
ranker on their own, and a feature that never varies in training keeps its weight.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kblink.index.vectors import unit
from kblink.kb.entities import NIL
from kblink.kernels.positions import first_positions
from kblink.kernels.products import sparse_products
from kblink.kernels.ragged import offsets_of, owners, reduce_each
from kblink.kernels.sparse_rows import unit_rows
from kblink.models.k_ned.batch import DISTANCE, WINDOW
from kblink.models.k_ned.corpus import UNKNOWN
from kblink.models.k_ned.encoding import MEANING, PASSAGE
from kblink.models.k_ned.exemplars import mean_and_best, similarities
from kblink.models.k_ned.resources import NEARNESS, BatchFeatures
from kblink.settings.linking import Linking
from kblink.text.tokens import Shape

_WITH_CAPITALS = [Shape.CAPITALISED, Shape.CAPITALS]
_OPENING = 24
"""The first words of an entity's text, which say what kind of thing it is."""
_OVERLAP_WEIGHT = 6.0


class Column(NamedTuple):
    name: str
    values: np.ndarray
    weight: float = 0.0
    needs_labels: bool = False
    """Whether only labels can teach its weight. Weak mentions favour no entity, as real ones do."""


def feature_columns(features: BatchFeatures, settings: Linking) -> list[Column]:
    groups = [
        (True, _mention),
        (settings.priors, _priors),
        (settings.similarities, _names),
        (settings.similarities, _descriptions),
        (settings.similarities, _exemplars),
        (settings.conceptualisation, _concepts),
        (settings.coherence, _coherence),
    ]
    return [feature for wanted, group in groups if wanted for feature in group(features)]


def labelled_columns(features: BatchFeatures, settings: Linking) -> list[Column]:
    """The features that have no default weight, and so are left out without enough labels."""
    if features.resources.training_set.weak:
        return []
    groups = [(settings.similarities, _shared_words), (settings.coherence, _collective)]
    return [feature for wanted, group in groups if wanted for feature in group(features)]


def _mention(features: BatchFeatures) -> Iterator[Column]:
    batch = features.batch
    yield Column("nil", batch.entity == NIL, -1.0)
    yield Column("candidates", np.log(np.diff(batch.offsets))[batch.row])
    yield Column("mention words", np.log1p((batch.own_words > 0).sum(axis=1))[batch.row])
    capitalised = np.isin(batch.shapes, _WITH_CAPITALS)
    yield Column("capitalised", np.isin(batch.own_shape, _WITH_CAPITALS)[batch.row])
    yield Column("joined before", (batch.own_shape == Shape.JOINED)[batch.row])
    yield Column("joined after", (batch.shapes[:, WINDOW] == Shape.JOINED)[batch.row])
    yield Column("capital before", capitalised[batch.row, WINDOW - 1])
    yield Column("capital after", capitalised[batch.row, WINDOW])
    yield Column("capitals near", capitalised[:, DISTANCE <= 6].mean(axis=1)[batch.row])


def _priors(features: BatchFeatures) -> Iterator[Column]:
    batch, corpus = features.batch, features.resources.corpus
    real = batch.entity != NIL

    def log_share(counts: np.ndarray) -> np.ndarray:
        return np.log(counts / reduce_each(np.add, counts, batch.offsets))

    own = (batch.entity == batch.counted[batch.row]) & real
    popularity = corpus.popularity[batch.entity]
    if corpus.popularity_counts_labels:
        popularity = np.maximum(popularity - own, 0)
    position = np.arange(len(real)) - batch.offsets[batch.row]
    given = batch.given[batch.row] & real
    yield Column("key share", log_share(batch.labelled + 0.5), 0.4, True)
    yield Column("key count", np.log1p(batch.labelled), 0, True)
    yield Column("key total", np.log1p(reduce_each(np.add, batch.labelled, batch.offsets)), 0, True)
    yield Column("entity count", np.log1p(corpus.labelled[batch.entity] - own), 0, True)
    yield Column("popularity", log_share(popularity + 1) * real, 0.5, True)
    yield Column("degree", np.log1p(np.diff(corpus.links.indptr)[batch.entity]), 0.1, True)
    yield Column("given order", np.log1p(position) * given, -0.4, True)
    yield Column("given first", (position == 0) & given, 0, True)
    yield Column("found order", np.log1p(position) * (real & ~given), 0, True)


def _names(features: BatchFeatures) -> Iterator[Column]:
    batch, corpus = features.batch, features.resources.corpus
    name, own = corpus.name_words[batch.entity], batch.own_words[batch.row]
    equal = (name[:, :, None] == own[:, None]) & (name > 0)[:, :, None]
    in_mention = equal.any(axis=2)
    rest = (name > UNKNOWN) & ~in_mention
    pair, column = np.nonzero(rest)
    word = name[pair, column]
    nearby = (batch.words[batch.row[pair]] == word[:, None]).any(axis=1) * corpus.idf[word]
    length, own_length = (np.maximum((each > 0).sum(axis=1), 1) for each in (name, own))
    yield Column("match prior", batch.match_prior, 3.0, True)
    yield Column("verbatim", batch.verbatim, 0, True)
    yield Column("qualified", corpus.qualified[batch.entity], 0, True)
    yield Column("name words", np.log(length), 0, True)
    yield Column("name in mention", in_mention.sum(axis=1) / length, 0, True)
    yield Column("mention in name", equal.any(axis=1).sum(axis=1) / own_length, 0, True)
    yield Column("name nearby", np.bincount(pair, nearby, len(name)) / 5, 0.5, True)


def _descriptions(features: BatchFeatures) -> Iterator[Column]:
    resources, entity = features.resources, features.batch.entity
    overlap = features.dots(features.context_vectors["topic"], resources.corpus.tfidf, entity)
    yield Column("description words", np.sqrt(overlap), _OVERLAP_WEIGHT)
    yield Column("description word2vec", features.word2vec_agreement, 1.0)
    if resources.entity_vectors is not None:
        yield Column("entity vector", features.entity_vector_agreement, 0.5)
    if features.mention_vectors is not None and features.candidate_vectors is not None:
        for name, part in (("passage", PASSAGE), ("meaning", MEANING)):
            vectors = np.ascontiguousarray(features.mention_vectors[:, part])
            cosines = features.dots(vectors, features.candidate_vectors, features.candidates[1])
            yield Column(f"description {name}", cosines, 5.0)


def _shared_words(features: BatchFeatures) -> Iterator[Column]:
    """The single words that the context shares with an entity's text, which a cosine dilutes."""
    batch, corpus = features.batch, features.resources.corpus
    described, row = corpus.entity_words[batch.entity], batch.row
    position = first_positions(batch.words[row], described, len(corpus.idf))
    is_foreign = batch.is_foreign(batch.words)
    rarity = (corpus.idf[batch.words] * is_foreign / max(1.0, corpus.idf.max()))[row]
    shared = rarity * (position >= 0)
    missed = (rarity - shared) * (batch.entity != NIL)[:, None]
    is_name = np.isin(batch.shapes, _WITH_CAPITALS)[row]
    is_number, near = (batch.shapes == Shape.NUMBER)[row], DISTANCE**-0.5
    is_pair = (np.diff(position) == 1) & (shared[:, 1:] * shared[:, :-1] > 0)
    values = {
        "rarest shared word": shared.max(axis=1),
        "rare shared words": np.sqrt((shared**3 * NEARNESS).sum(axis=1)),
        "shared pair of words": (is_pair * (shared[:, 1:] + shared[:, :-1])).max(axis=1),
        "shared neighbours": (np.minimum(1, 3 * shared) / DISTANCE).sum(axis=1),
        "shared in the opening": (shared * (position < _OPENING) * near).max(axis=1),
        "shared names": np.sqrt((shared**2 * is_name).sum(axis=1)),
        "other names": (missed * is_name / DISTANCE).sum(axis=1),
        "shared number": ((shared > 0) * is_number * near).max(axis=1),
        "other number": ((missed > 0) * is_number * near).max(axis=1),
    }
    return (Column(name, each, 0, True) for name, each in values.items())


def _exemplars(features: BatchFeatures) -> Iterator[Column]:
    batch, resources = features.batch, features.resources
    own, neighbours = resources.exemplars.own(batch), resources.exemplars.neighbours(batch)
    for whose, lists, weight in (("own", own, 2.0), ("neighbours", neighbours, 0.5)):
        yield Column(f"{whose} count", np.log1p(np.diff(lists[0])), 0, True)
        yield Column(f"{whose} any", np.diff(lists[0]) > 0, -0.7 * weight, True)
        for kind, queries in features.context_vectors.items():
            dots = similarities(queries, batch.row, resources.exemplar_vectors[kind], lists)
            mean, best = mean_and_best(dots, lists[0])
            yield Column(f"{whose} mean {kind}", mean, 0, True)
            is_weighted = kind not in ("word2vec", "meaning")
            yield Column(f"{whose} best {kind}", best, weight * is_weighted, True)


def _concepts(features: BatchFeatures) -> Iterator[Column]:
    weight, support = features.concept_agreement
    yield Column("concept weight", weight, 0.3, True)
    yield Column("concept support", support, 1.0, True)


def _coherence(features: BatchFeatures) -> Iterator[Column]:
    """How well a candidate goes with the best-fitting candidate of each of the other mentions."""
    batch, resources = features.batch, features.resources
    others = batch.others[batch.row]
    present = (others != NIL) & (batch.entity != NIL)[:, None, None]
    present &= others != batch.entity[:, None, None]
    other = others[present].astype(np.int64)
    by_other = offsets_of(present.sum(axis=2).ravel())
    lists = by_other[:: others.shape[1]], other
    mentions = np.maximum(present.any(axis=2).sum(axis=1), 1)
    entity = batch.entity % resources.corpus.links.shape[0]
    tfidf, links = resources.corpus.tfidf, resources.corpus.links
    relatedness = {
        "links": links[entity[owners(lists[0])], other] if len(other) else np.zeros(0),
        "words": similarities(tfidf, entity, tfidf, lists),
    }
    if features.candidate_vectors is not None:
        relatedness["encoder"] = similarities(
            features.candidate_vectors, features.candidates[1], resources.stored_entities, lists
        )
    for name, values in relatedness.items():
        best = mean_and_best(values, by_other)[1].reshape(others.shape[:2])
        yield Column(f"coherence best {name}", best.max(axis=1), float(name == "links"), True)
        mean = best.sum(axis=1) / mentions
        yield Column(f"coherence mean {name}", mean, 2.5 * (name != "links"), True)


def _collective(features: BatchFeatures) -> Iterator[Column]:
    """How well a candidate goes with what the other mentions probably mean.

    Each of their candidates counts by its popularity and by the words that it shares with the text.
    Label counts are left out, as they hold a training text's own answers.
    """
    batch, resources, corpus = features.batch, features.resources, features.resources.corpus
    at, others = np.nonzero(batch.others != NIL), batch.others
    overlap = sparse_products(features.context_vectors["topic"], at[0], corpus.tfidf, others[at])
    shares = np.zeros(others.shape)
    shares[at] = (1 + corpus.popularity[others[at]]) * np.exp(_OVERLAP_WEIGHT * np.sqrt(overlap))
    shares /= np.maximum(shares.sum(axis=2, keepdims=True), 1e-9)
    cells = shares[at].astype(np.float32), (at[0].astype(np.int32), others[at])
    meant = csr_array(cells, shape=(len(batch), corpus.links.shape[0]))
    relatedness = {
        "links": (meant, corpus.links),
        "neighbours": (meant @ corpus.neighbourhoods, corpus.neighbourhoods),
        "words": (unit_rows(meant @ corpus.tfidf), corpus.tfidf),
    }
    for name, sides in relatedness.items():
        yield Column(f"collective {name}", np.sqrt(features.dots(*sides, batch.entity)), 0, True)
    if features.candidate_vectors is not None:
        means, position = unit(meant @ resources.stored_entities), features.candidates[1]
        cosines = features.dots(means, features.candidate_vectors, position)
        yield Column("collective encoder", cosines, 0, True)
