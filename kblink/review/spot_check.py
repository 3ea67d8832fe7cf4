"""Estimates the precision of a batch's accepted rows from a random sample of them."""

import zlib
from typing import NamedTuple

import numpy as np

from kblink.evaluation.metrics import wilson_interval
from kblink.review.queue import Queue


class SpotCheck(NamedTuple):
    accepted: int
    """The rows that the models accepted."""
    checked: int
    right: int
    interval: tuple[float, float] | None
    """Wilson's, at 95%."""
    next: int | None
    """The item of the next row that is drawn."""


def spot_check(queue: Queue) -> SpotCheck:
    """The sample is the start of a shuffle of the rows, as far as each has a decision.

    The batch's id seeds the shuffle, so a check needs no record of its own and can be resumed.
    """
    rows = queue.item_of[(queue.status == "accept")[queue.item_of]]
    drawn = np.random.default_rng(zlib.crc32(queue.batch.id.encode())).permutation(rows)
    checked = int(np.append(queue.is_decided[drawn], False).argmin())
    right = sum(
        queue.states[item].ids == queue.suggestion(item) for item in drawn[:checked].tolist()
    )
    interval = wilson_interval(right / checked, checked) if checked else None
    return SpotCheck(
        len(rows), checked, right, interval, next(iter(drawn[checked:].tolist()), None)
    )
