"""Relevance feedback: re-ranks the texts of a batch by the decisions on similar ones.

It is a conditional logit over each text's candidates. Its weights are fitted again as decisions
come, so in a catalogue, where a similar text is another product, it learns to heed them less.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from kblink.index.postings import Postings, by_term
from kblink.index.tfidf import Terms, Tfidf, trigrams_of
from kblink.kb.entities import NIL
from kblink.kernels.products import sparse_products
from kblink.text.normal_forms import same_text

ABSENT = -2
"""Fills the place of an entity's number in a row that has fewer than the others."""

_WEIGHTS = {
    "ranker's log score": 0.9,
    "is not ranked": 0.9,
    "likeness to a text so decided": 0.4,
    "its square": 7.5,
    "log count of such decisions": 0.0,
    "log count of those with this first guess": 1.1,
    "log count of this first guess refused": -0.4,
    "none of these": -1.7,
    "is NIL": -2.0,
}
"""The starting weights, most of which were fitted on one task's training phrases."""
_PULL = 8.0
"""Towards the starting weights."""
_FLOOR = 0.002
_NEIGHBOURS, _LEAST_LIKENESS = 100, 0.25
_KEPT = 3
"""So many entities of a text's neighbours, and of its first guess's corrections, are candidates."""
_REFIT_GROWTH, _REPLAYED_IN = 1.1, 16
_RERANKED = 4000
"""New weights reach so many more texts with each decision, so that no decision waits for all."""


class Example(NamedTuple):
    """A decision that gave a text one entity, or NIL."""

    key: Hashable
    text: str
    entity: int
    item: int | None
    """The text's position in the batch, if it is there."""


class Feedback:
    def __init__(self, texts: Sequence[str], entity: np.ndarray, score: np.ndarray) -> None:
        """`entity` and `score` hold the ranker's best for each text, a row for each."""
        self._entity, self._score = entity, score
        self._tfidf, counts = Tfidf.fit([_trigrams(texts)], np.arange(len(texts)))
        self._vectors = self._tfidf.weighted(counts)
        self._postings = Postings(by_term(self._vectors))
        self._examples: dict[Hashable, tuple[Example, list[int]]] = {}
        self._near: dict[int, dict[Hashable, float]] = defaultdict(dict)
        self._corrections: dict[int, Counter[int]] = defaultdict(Counter)
        self._neighbours = _Table(len(texts))
        self._corrected = _Table(len(texts))
        self._refused = np.zeros(len(texts), np.float32)
        self._counts = np.zeros(int(entity.max(initial=0)) + 3, np.float32)
        self._training: dict[Hashable, tuple[np.ndarray, np.ndarray, int]] = {}
        self._weights, self._fitted_on = np.array([*_WEIGHTS.values()]), 0
        self.best, self.probability = entity[:, 0].copy(), np.zeros(len(texts))
        self._is_stale = np.zeros(len(texts), dtype=bool)
        self._rank(np.arange(len(texts)))

    @property
    def first_guess(self) -> np.ndarray:
        return self._entity[:, 0]

    @property
    def is_informed(self) -> np.ndarray:
        """Whether a similar text was decided as each text's best candidate."""
        return (self._neighbours.entity == self.best[:, None]).any(axis=1)

    def learn(self, examples: Sequence[Example], forget: Sequence[Hashable] = ()) -> None:
        """Add examples, after removing those with the keys in `forget` or with theirs."""
        keys = {*forget, *(example.key for example in examples)}
        gone = [self._remove(key) for key in keys if key in self._examples]
        changed = self._update(gone)
        size = max(1, len(examples) // _REPLAYED_IN)
        for start in range(0, len(examples), size):
            changed |= self._update(self._add(examples[start : start + size]))
        if len(self._training) >= max(10, self._fitted_on * _REFIT_GROWTH):
            self._fit()
            self._is_stale[:] = True
        changed[np.flatnonzero(self._is_stale)[: _RERANKED * max(1, len(examples))]] = True
        self._is_stale &= ~changed
        self._rank(np.flatnonzero(changed))

    def ranking(self, item: int) -> dict[int, float]:
        """A text's candidates with their probabilities, the best first."""
        (entities,), (probabilities,) = self._probabilities(np.array([item]))
        order = np.argsort(-probabilities, kind="stable")
        return {
            int(entities[at]): float(probabilities[at]) for at in order if entities[at] != ABSENT
        }

    def precedent(self, item: int, entity: int) -> str | None:
        """The most similar text that was decided as this entity."""
        near = self._near.get(item, {})
        keys = [key for key in near if self._examples[key][0].entity == entity]
        return self._examples[max(keys, key=near.__getitem__)][0].text if keys else None

    def _add(self, examples: Sequence[Example]) -> list[tuple[Example, list[int]]]:
        own = [example for example in examples if example.item is not None]
        # Before they are learnt, these texts are what a waiting one is.
        entities, features = self._features(np.array([example.item for example in own], int))
        for example, among, values in zip(own, entities, features, strict=True):
            places = np.flatnonzero(among == example.entity)
            self._training[example.key] = values, _is_choice(among), (*places, len(among) - 1)[0]
        asked = self._tfidf.weighted(self._tfidf.count(_trigrams([e.text for e in examples])))
        text, items = self._postings.top(self._postings.rarest(asked), _NEIGHBOURS)
        likeness = sparse_products(asked, text, self._vectors, items)
        added: list[tuple[Example, list[int]]] = [(example, []) for example in examples]
        for at, item, alike in zip(text.tolist(), items.tolist(), likeness.tolist(), strict=True):
            if alike >= _LEAST_LIKENESS and item != examples[at].item:
                self._near[item][examples[at].key] = alike
                added[at][1].append(item)
        for example, neighbours in added:
            self._examples[example.key] = example, neighbours
            self._count(example, 1)
        return added

    def _remove(self, key: Hashable) -> tuple[Example, list[int]]:
        example, neighbours = self._examples.pop(key)
        self._training.pop(key, None)
        self._count(example, -1)
        for item in neighbours:
            del self._near[item][key]
        return example, neighbours

    def _count(self, example: Example, step: int) -> None:
        # NIL and ABSENT index the last two places.
        if (lacking := example.entity + 3 - len(self._counts)) > 0:
            self._counts = np.insert(self._counts, -2, np.zeros(lacking))
        self._counts[example.entity] += step * (example.entity != NIL)
        if example.item is not None and (guess := int(self._entity[example.item, 0])) != ABSENT:
            self._corrections[guess][example.entity] += step

    def _update(self, examples: Sequence[tuple[Example, list[int]]]) -> np.ndarray:
        """Follow examples that came or went in the arrays. Returns which texts that changes."""
        items = list({item for _, neighbours in examples for item in neighbours})
        for item in items:
            likest: dict[int, float] = {}
            for key, alike in sorted(self._near[item].items(), key=lambda pair: -pair[1]):
                likest.setdefault(self._examples[key][0].entity, alike)
            self._neighbours.fill(item, list(likest.items()))
        changed = np.zeros(len(self._entity), dtype=bool)
        changed[items] = True
        guesses = self._entity[:, 0]
        for guess in {int(guesses[e.item]) for e, _ in examples if e.item is not None} - {ABSENT}:
            same, counts = np.flatnonzero(guesses == guess), +self._corrections[guess]
            self._corrected.fill(same, counts.most_common())
            self._refused[same], changed[same] = counts.total() - counts[guess], True
        decided = [example.entity for example, _ in examples]
        for known in (self._entity, self._neighbours.entity, self._corrected.entity):
            changed[np.flatnonzero(np.isin(known, decided)) // known.shape[1]] = True
        return changed

    def _features(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each text's candidates, and their features. A last place stands for none of them."""
        ranked, last = self._entity[items], np.full((len(items), 1), ABSENT, self._entity.dtype)
        tables = self._neighbours, self._corrected
        entities = np.hstack([ranked, *(table.entity[items] for table in tables), last])
        for place in range(1, entities.shape[1] - 1):
            entities[(entities[:, :place] == entities[:, place, None]).any(axis=1), place] = ABSENT
        likeness, corrected = (table.values_of(items, entities) for table in tables)
        features = np.zeros((len(_WEIGHTS), *entities.shape), np.float32)
        depth = ranked.shape[1]
        features[0] = np.log(_FLOOR)
        features[0, :, :depth] = np.log(self._score[items] + _FLOOR)
        features[0, :, -1] = np.log((1 - self._score[items].sum(axis=1)).clip(0) + 10 * _FLOOR)
        features[8] = is_nil = entities == NIL
        features[0] = np.where(is_nil, features[0, :, -1:], features[0])
        features[1, :, depth:-1] = 1
        features[2], features[3] = likeness, likeness**2
        features[4], features[5] = np.log1p(self._counts[entities]), np.log1p(corrected)
        features[6, :, 0] = np.log1p(self._refused[items])
        features[7, :, -1] = 1
        return entities, features.transpose(1, 2, 0)

    def _probabilities(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        entities, features = self._features(items)
        return entities, _softmax(features @ self._weights.astype(np.float32), _is_choice(entities))

    def _rank(self, items: np.ndarray) -> None:
        entities, probabilities = self._probabilities(items)
        probabilities[entities == ABSENT] = 0
        places = np.arange(len(items)), probabilities.argmax(axis=1)
        self.best[items], self.probability[items] = entities[places], probabilities[places]

    def _fit(self) -> None:
        """Newton's method on the penalised likelihood, with short steps so that it converges."""
        features, choices, right = map(np.array, zip(*self._training.values(), strict=True))
        start, weights = np.array([*_WEIGHTS.values()]), self._weights
        for _ in range(6):
            shares = _softmax(features @ weights, choices)
            mean = np.einsum("nc,ncf->nf", shares, features)
            slope = (mean - features[np.arange(len(right)), right]).sum(axis=0)
            spread = ((features - mean[:, None]) * np.sqrt(shares)[..., None]).reshape(
                -1, len(start)
            )
            curvature = spread.T @ spread + _PULL * np.eye(len(start))
            step = np.linalg.solve(curvature, slope + _PULL * (weights - start))
            weights = weights - step / max(1, 2 * np.abs(step).max())
        self._weights, self._fitted_on = weights, len(right)


class _Table:
    """For each text, a few entities with a value each."""

    def __init__(self, texts: int) -> None:
        self.entity = np.full((texts, _KEPT), ABSENT, np.int32)
        self._value = np.zeros((texts, _KEPT), np.float32)

    def fill(self, items: int | np.ndarray, entries: Sequence[tuple[int, float]]) -> None:
        padded = [*entries, *[(ABSENT, 0)] * _KEPT][:_KEPT]
        self.entity[items], self._value[items] = zip(*padded, strict=True)

    def values_of(self, items: np.ndarray, entities: np.ndarray) -> np.ndarray:
        known, values = self.entity[items], self._value[items]
        return sum((entities == known[:, [at]]) * values[:, [at]] for at in range(_KEPT))  # type: ignore[return-value]


def _trigrams(texts: Sequence[str]) -> Terms:
    return trigrams_of([f" {same_text(text[:200])} " for text in texts])


def _is_choice(entities: np.ndarray) -> np.ndarray:
    choices = entities != ABSENT
    choices[..., -1] = True
    return choices


def _softmax(logits: np.ndarray, choices: np.ndarray) -> np.ndarray:
    logits = np.where(choices, logits, -np.inf)
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)
