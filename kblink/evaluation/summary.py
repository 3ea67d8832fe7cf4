"""The report's opening: a build's accuracy and the worth of accept, in plain words."""

from collections.abc import Sequence
from typing import NamedTuple

from kblink.evaluation.metrics import Metric, wilson_interval

_OWN_TEXTS = (
    " Real texts are often harder or easier than these. To measure on your own, add a few hundred "
    "labelled rows with --dev or --test."
)
# What a figure may rest on, the closest to real use first: a protocol, a slice, and it in words.
_BASES = (
    ("test", "", "labels in your test file", ""),
    (
        "dev",
        "",
        "labels in your dev file",
        " Its confidence was tuned on those, so this may be a little kind.",
    ),
    ("held-out", "/synonyms", "synonyms of the KB that were hidden from it", _OWN_TEXTS),
    ("held-out", "", "texts of the KB that were hidden from it", _OWN_TEXTS),
)
_TASKS = {
    "map": ("hybrid", "top-1", "Mapping phrases", "its first answer is right for"),
    "link": ("k-ned", "top-1", "Linking marked mentions", "it picks the right entity for"),
    "detect": ("detector", "recall", "Finding mentions in whole texts", "it finds"),
}


class Finding(NamedTuple):
    title: str
    accuracy: str
    accepted: str = ""


def findings(metrics: Sequence[Metric], tasks: Sequence[str], precision: float) -> list[Finding]:
    found = []
    for task, (model, headline, title, verb) in _TASKS.items():
        own = {(m.protocol, m.metric): m for m in metrics if (m.task, m.model) == (task, model)}
        basis = next((b for b in _BASES if (b[0], headline + b[1]) in own), None)
        if basis is None:
            unknown = "Nothing could be measured. Add labelled rows with --dev or --test."
            found += [Finding(title, unknown)] * (task in tasks)
            continue
        protocol, part, texts, caveat = basis
        right, coverage, worth = (
            own.get((protocol, name + part))
            for name in (headline, "accept coverage", "accept precision")
        )
        assert right is not None
        accuracy = f"On the {texts} ({right.n:,}), {verb} {_share(right)}.{caveat}"
        accepted = "It accepts none of them by itself, so a person should see every answer."
        if coverage and worth:
            accepted = (
                f"It marks {_percent(coverage.value)} of its answers there as accept, and "
                f"{_share(worth)} of those are right, against an aim of {precision:.0%}."
            )
            accepted += " A person should check the unmarked ones." * (coverage.value < 1)
        found.append(Finding(title, accuracy, accepted))
    return found


def _share(metric: Metric) -> str:
    low, high = wilson_interval(metric.value, metric.n)
    return f"{_percent(metric.value)} (likely {low:.0%} to {high:.0%})"


def _percent(share: float) -> str:
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"
