"""Measuring what each channel adds to a KB's ranker, and dropping those that add nothing."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from kblink.engine.channels import CHANNELS
from kblink.engine.channels.base import Inclusion
from kblink.engine.ranking.trainer import Outcomes, Trainer, is_better

_LEAST_EXAMPLES = 150
_MOST_THREADS = 4
"""Each holds a copy of the training sets."""


def ablate(
    trainer: Trainer, threads: int, progress: Callable[[str], None]
) -> tuple[list[dict[str, float | str]], list[str]]:
    """Train without each channel in turn. Returns the table, and the channels to drop."""
    channels, sets = trainer.channels, trainer.training_sets
    optional, by_default = (
        [name for name in channels if CHANNELS[name].inclusion is inclusion]
        for inclusion in (Inclusion.OPTIONAL, Inclusion.BY_DEFAULT)
    )
    if (
        not sets
        or len(validation := trainer.dev or sets[-1]) - trainer.first_measured < _LEAST_EXAMPLES
    ):
        return [], optional
    if validation.from_labels:
        optional = [
            n for n in channels if CHANNELS[n].inclusion is Inclusion.UNTIL_LABELLED
        ] + optional
    found = {"nothing": trainer.evaluate(folds=1)}
    # Phrases with no context, say, tell nothing of the channel that reads one.
    silent = [
        n
        for n in channels
        if not any(validation.batch.feature(f).any() for f in CHANNELS[n].features)
    ]

    def without_one(name: str) -> Outcomes:
        return found["nothing"] if name in silent else trainer.without([name]).evaluate(folds=1)

    # The limit is the process's, so one thread must not lift it while another trains.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
        for name, outcomes in zip(channels, pool.map(without_one, channels), strict=True):
            progress(f"measured the ranker without {name}")
            found[name] = outcomes
    # One at a time, the costliest first: of two that say the same, one must stay.
    dropped = [] if validation.from_labels else list(filter(_needs_labels, optional))
    best = trainer.without(dropped).evaluate(folds=1) if dropped else found["nothing"]
    informative = [name for name in by_default if name not in silent and validation.from_labels]
    for name in [*(name for name in reversed(optional) if name not in dropped), *informative]:
        without = trainer.without([*dropped, name]).evaluate(folds=1) if dropped else found[name]
        if not is_better(best, without, 1) if name in optional else is_better(without, best, 2):
            dropped, best = [*dropped, name], without
    table: list[dict[str, float | str]] = [
        {
            "left out": name,
            "top-1": round(float(outcomes.right.mean()), 4),
            "loss": round(float(outcomes.loss.mean()), 4),
            "n": len(outcomes.right),
            "consulted": "" if name not in channels else "no" if name in dropped else "yes",
        }
        for name, outcomes in found.items()
    ]
    return table, dropped


def _needs_labels(channel: str) -> bool:
    """Whether none of a channel's features gets a weight without labels."""
    return all(feature.needs_labels for feature in CHANNELS[channel].features.values())
