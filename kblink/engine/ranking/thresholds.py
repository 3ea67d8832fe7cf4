"""What to accept and what to call `none`, from phrases that the ranker did not train on."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kblink.engine.channels.base import texts_of
from kblink.engine.ranking.trainer import Outcomes, ScoredBatch
from kblink.engine.review_reasons import WAIVABLE, mismatches
from kblink.training.calibration import Calibration

_MOST_IF_ABSENT, _WANTED_IF_ABSENT, _AMPLE_COVERAGE = 0.1, 0.07, 0.85
"""The share of phrases that may be accepted though the KB lacks their entity. The lower one leaves
room for chance, where the ample share of all phrases is accepted even so."""
_NONE_IF_ABSENT, _MOST_LOST = 0.6, 0.03
"""The share of those that should say `none`, and of all that may lose a right answer so."""
_LEAST_SHOWN = 30
_LEAST_NIL_SHARE = 0.25
_LEAST_TO_WAIVE, _SLACK = 10, 0.1
"""The threshold was set with these answers among the others, so they need not meet it alone."""


def accept_threshold(
    calibration: Calibration, present: Outcomes, absent: Outcomes, precision: float
) -> float:
    """The lowest confidence from which answers meet the precision, and few absent entities get one.

    Their mean confidence must meet it, and their count of errors must not refute that.
    """
    order = np.argsort(-present.logits, kind="stable")
    confidence, n = calibration.confidence(present.logits[order]), np.arange(1, len(order) + 1)
    observed = np.cumsum(present.right[order]) / n + np.sqrt(precision * (1 - precision) / n)
    meets = (np.cumsum(confidence) / n >= precision) & (observed >= precision) & (confidence >= 0.5)
    meets &= (np.diff(confidence, append=-1) != 0) & (n >= _LEAST_SHOWN)
    lowest = min(calibration.threshold, confidence[meets].min(initial=np.inf))
    if len(absent.logits):
        shares = [1 - _MOST_IF_ABSENT, 1 - _WANTED_IF_ABSENT]
        least, wanted = np.quantile(calibration.confidence(absent.logits), shares)
        wanted = min(wanted, np.quantile(confidence, 1 - _AMPLE_COVERAGE))
        lowest = max(lowest, min(max(least, wanted), precision))
    return float(lowest)


def nil_threshold(present: Outcomes, absent: Outcomes) -> float:
    """NIL's share from which most absent entities say `none`, unless that loses many answers."""
    if not len(absent.nil):
        return 1.0
    wanted = np.quantile(absent.nil, 1 - _NONE_IF_ABSENT)
    safe = np.quantile(present.nil * present.right, 1 - _MOST_LOST)
    return float(max(wanted, safe, _LEAST_NIL_SHARE))


def needless_reasons(
    parts: Sequence[ScoredBatch], is_sure: np.ndarray, right: np.ndarray, precision: float
) -> list[str]:
    """The reasons for review that hold of many sure answers, and of few wrong ones among them."""
    holds = defaultdict(list)
    for labelled, logits in parts:
        batch = labelled.batch
        texts = texts_of([labelled.phrases[at] for at in batch.phrase[batch.starts]])
        for reason, found in mismatches(texts, batch, batch.order(logits)[batch.starts]).items():
            holds[reason].append(found)
    held = {reason: right[np.concatenate(holds[reason]) & is_sure] for reason in WAIVABLE}
    return [
        r
        for r, found in held.items()
        if len(found) >= _LEAST_TO_WAIVE and found.mean() >= precision - _SLACK
    ]
