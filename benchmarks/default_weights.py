"""Fit the ranker's default weights: with the encoder, without it, and across languages.

Run it after `benchmarks.mapping`, whose builds it reads, and copy the result into the channels.
It uses no test file. A language model wrote and labelled `descriptions.tsv`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

from benchmarks import harness
from benchmarks.weight_sets import TuningSet, cross_lingual_sets, tuning_sets
from kblink.engine.channels import CHANNELS, feature_named
from kblink.engine.ranking.ranker import PhraseRanker, descriptiveness, expects_descriptions
from kblink.kb.entities import NIL

_FITTED = (
    "characters",
    "encoder",
    "words",
    "priors",
    "rewordings",
    "hierarchy",
    "inner_names",
)
_HELD = (
    "popularity",
    "prefix_differs",
    "same_initials",
    "same_stems",
    "same_content",
    "legal_form_differs",
    "undescribed",
)
"""Too few phrases here have them, or one KB would set their weight."""
_PULL, _ABSENT = 0.1, 0.1
"""Towards the present weights; and the share of phrases whose entities are removed."""


def fitted_features(left_out: Sequence[str]) -> list[str]:
    channels = [CHANNELS[name] for name in _FITTED if name not in left_out]
    return [f for each in channels for f in each.features if "label" not in f and f not in _HELD]


def penalised_loss(
    change: np.ndarray, parts: Sequence[Any], pull: float
) -> tuple[float, np.ndarray]:
    """The loss of a change of the weights, and its gradient."""
    value, gradient = pull * change @ change, 2 * pull * change
    for batch, targets, columns, logits, weight in parts:
        probability = batch.softmax(logits + columns @ change.astype(np.float32))
        on_target = batch.total(probability * targets) + 1e-300
        value -= weight * np.log(on_target[batch.starts]).sum()
        gradient += weight * (probability * (1 - targets / on_target)).astype(np.float32) @ columns
    return value, gradient


def fit(sets: Sequence[TuningSet], left_out: Sequence[str] = ()) -> dict[str, list[float]]:
    """Each feature's weights for short and long phrases, and those of each channel's NIL."""
    free = fitted_features(left_out)
    setting = "encoder" not in left_out, sets[0].index.vocabulary.languages.is_cross_lingual
    nils = {"NIL of words": "words", "NIL of codes": "codes"}
    declared = [*map(feature_named, free), *(CHANNELS[name].nil for name in nils.values())]
    present, parts = np.array([each.weights(*setting) for each in declared]).T.ravel(), []
    for each in sets:
        training = each.labelled.without(left_out).with_answers_removed(_ABSENT)
        batch, running = training.batch, [name for name in each.channels if name not in left_out]
        logits = PhraseRanker.default(running, each.index).linear(batch)
        place = np.argsort(batch.order(logits)) - batch.spread(batch.starts)
        is_described = expects_descriptions(running, each.index) and not setting[1]
        share = descriptiveness(batch)[:, None] * is_described
        nil = [(batch.entity == NIL) * (name in running) for name in nils.values()]
        columns = np.column_stack([*map(batch.feature, free), *nil])
        kept = (place < 40) | training.targets | (batch.entity == NIL)
        columns = np.hstack([columns * (1 - share), columns * share])[kept].astype(np.float32)
        weight = each.share * 150 / len(training)
        parts.append((batch.take(kept), training.targets[kept], columns, logits[kept], weight))

    # More similarity must never count against a candidate.
    is_similarity = [each.similarity for each in declared] * 2
    bounds = [
        (-w if bound else None, None) for w, bound in zip(present, is_similarity, strict=True)
    ]
    change = minimize(
        penalised_loss,
        0 * present,
        (parts, _PULL),
        jac=True,
        bounds=bounds,
        options={"maxiter": 120},
    ).x
    weights = (present + change).round(1).reshape(2, -1).T.tolist()
    return dict(zip([*free, *nils], weights, strict=True))


def main() -> None:
    options = harness.parser(__doc__, []).parse_args()
    sets = list(tuning_sets(options.runs, options.data))
    both, alone = fit(sets), fit(sets, ["encoder"])
    across = fit(list(cross_lingual_sets(options.runs, options.data)))
    rows = [[f, weights, alone.get(f, "–"), across[f][0]] for f, weights in both.items()]
    harness.print_markdown(["feature", "short, long", "alone", "across"], rows)


if __name__ == "__main__":
    main()
