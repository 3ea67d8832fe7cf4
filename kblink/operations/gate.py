"""Comparing a build with the live release, before it takes its place."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from scipy.special import bdtrc

from kblink.engine.engine import load_engine
from kblink.evaluation.detection import detect
from kblink.kb.entities import Entities
from kblink.kb.texts import REPORT
from kblink.labels.model import Labels, query_of
from kblink.results import Match, Query
from kblink.settings.operations import Gate
from kblink.text.normal_forms import same_text
from kblink.training.warm_start import evaluation_texts
from kblink.workspace.step import Check

_MOST_ROWS, _MOST_TEXTS = 2000, 500
_DEPTH = 20

Kind = Literal["held-out texts", "phrases", "mentions"]
EvaluationSet = dict[Query, frozenset[str]]
"""The right ids for each query; none for NIL."""


class ComparedBuild:
    """The live release or the new build, with what its models were trained on."""

    def __init__(self, outputs: Mapping[str, Path], kb: str, folder: Path | None = None) -> None:
        self.outputs, self.load_engine = outputs, partial(load_engine, outputs, kb, folder)

    @cached_property
    def entities(self) -> Entities:
        return Entities.load(self.outputs["entities"])

    def trained_on(self, query: Query, right: Sequence[str]) -> bool:
        """Whether training saw the query: as a label, or as a text of one of its right entities."""
        text = same_text(query.text)
        own = (each for entity_id in right for each in self._texts.get(entity_id, ()))
        return (text, query.start) in self._labels or text in map(same_text, own)

    @cached_property
    def _labels(self) -> set[tuple[str, int | None]]:
        rows = Labels.load(self.outputs["labels"]).table["text", "start"].iter_rows()
        return {(same_text(text), start) for text, start in rows}

    @cached_property
    def _texts(self) -> dict[str, list[str]]:
        if "texts" not in self.outputs:
            return {}
        texts = evaluation_texts(self.outputs).filter(pl.col("split") != REPORT)
        return dict(texts.group_by("entity_id").agg("text").iter_rows())

    def answer(self, kind: Kind, queries: Sequence[Query]) -> Sequence[Match]:
        engine = self.load_engine(hide_held_out=kind == "held-out texts")
        if kind == "mentions":
            return [link for (link,) in engine.link(queries, top=_DEPTH)]
        return engine.map(queries, top=_DEPTH)


class _Comparison(NamedTuple):
    title: str
    kind: Kind
    wanted: EvaluationSet


def compare(
    live: ComparedBuild, new: ComparedBuild, settings: Gate, progress: Callable[[str], None]
) -> list[Check]:
    size = kept_entities(live.entities, new.entities, settings.max_loss)
    if not size.passed or not settings.significance:
        return [size]
    shared = live.entities.number.keys() & new.entities.number.keys()
    checks = [size]
    for title, kind, wanted in _comparisons(live, new, shared):
        progress(f"comparing with the live release on the {title}")
        after = _correct(new.answer(kind, list(wanted)), wanted, shared)
        try:
            before = _correct(live.answer(kind, list(wanted)), wanted, shared)
        except Exception as error:
            return [_incomparable(error)]
        checks.append(paired_test(before, after, title, settings.significance))
    checks += _compare_detection(live, new, shared, settings.significance, progress)
    if len(checks) == 1:
        checks.append(Check(True, "Accuracy was not compared: no text is unseen by both."))
    return checks


def _incomparable(error: Exception) -> Check:
    """The failed check for a live release that could not be compared with.

    Whatever the live release raised, `--force` must be offered as the way on.
    """
    return Check(False, f"The live release could not be compared with: {error!r}.")


def _compare_detection(
    live: ComparedBuild,
    new: ComparedBuild,
    shared: set[str],
    significance: float,
    progress: Callable[[str], None],
) -> list[Check]:
    """Compare on the pairs of text and entity that are labelled, or that either build finds."""
    if "k_ned" not in live.outputs or "k_ned" not in new.outputs:
        return []
    trained = pl.concat([Labels.load(b.outputs["labels"]).table["text"] for b in (live, new)])
    for part in ("dev", "test"):
        folder = new.outputs.get(f"{part}_labels")
        complete = Labels.load(folder).complete if folder else Labels.empty().complete
        texts = complete["text"].filter(~complete["text"].is_in(trained.implode()))
        chosen = texts.unique(maintain_order=True).head(_MOST_TEXTS).implode()
        if len(complete := complete.filter(pl.col("text").is_in(chosen))):
            progress(f"comparing with the live release on the {part} texts")
            after = detect(new.load_engine(), complete)
            try:
                before = detect(live.load_engine(), complete)
            except Exception as error:
                return [_incomparable(error)]
            pairs = [p for p in after.wanted | before.found | after.found if p[1] in shared]
            right = [
                np.array([(pair in each.found) == (pair in after.wanted) for pair in pairs])
                for each in (before, after)
            ]
            title = f"labelled or found concepts of {part} texts"
            return (
                [paired_test(right[0], right[1], title, significance, "accuracy")] if pairs else []
            )
    return []


def kept_entities(live: Entities, new: Entities, max_loss: float) -> Check:
    """Check the share of entities that are gone with no successor. New ones don't offset them."""
    lost = sum(not new.current(entity_id) for entity_id in live.ids)
    share = lost / len(live)
    return Check(
        share <= max_loss,
        f"The KB lost {lost:,} of its {len(live):,} entities "
        f"({share:.1%}; gate.max_loss allows {max_loss:.0%}).",
    )


def paired_test(
    before: np.ndarray, after: np.ndarray, title: str, significance: float, measure: str = "top-1"
) -> Check:
    """McNemar's exact test, one-sided: only the rows on which the two differ tell them apart."""
    broken, fixed = int((before & ~after).sum()), int((after & ~before).sum())
    chance = float(bdtrc(broken - 1, broken + fixed, 0.5))
    return Check(
        chance >= significance,
        f"On {len(before):,} {title}, {measure} went "
        f"from {before.mean():.3f} to {after.mean():.3f} "
        f"({broken:,} broken, {fixed:,} fixed, p = {chance:.2g} for a fall).",
    )


def _correct(answers: Sequence[Match], wanted: EvaluationSet, shared: set[str]) -> np.ndarray:
    """Whether each answer is right, among the entities that both have: growth must not count."""

    def is_right(answer: Match, right: frozenset[str]) -> bool:
        if not right:
            return answer.match_id not in shared
        ranked = (entry["id"] for entry in answer.match_ranking if entry["id"] in shared)
        return answer.match_id is not None and next(ranked, None) in right

    return np.array([is_right(*both) for both in zip(answers, wanted.values(), strict=True)])


def _comparisons(
    live: ComparedBuild, new: ComparedBuild, shared: set[str]
) -> Iterator[_Comparison]:
    def unseen(rows: list[tuple[Query, list[str]]]) -> EvaluationSet:
        wanted = [
            (query, frozenset(ids) & shared)
            for query, ids in dict(rows).items()
            if (not ids or shared.intersection(ids))
            and not (live.trained_on(query, ids) or new.trained_on(query, ids))
        ]
        chosen = np.random.default_rng(0).permutation(len(wanted))[:_MOST_ROWS]
        return dict(wanted[at] for at in sorted(chosen))

    kinds: dict[str, Kind] = {"mapper": "phrases", "k_ned": "mentions"}
    for model, kind in kinds.items():
        if model not in live.outputs or model not in new.outputs:
            continue
        comparisons = []
        if model == "mapper":
            # The live release's, if it has any: a spoilt source would spoil its own texts too.
            held_out = unseen(_held_out(live)) or unseen(_held_out(new))
            comparisons.append(_Comparison("held-out texts", "held-out texts", held_out))
        for part in ("dev", "test"):
            # Test labels that chose releases would flatter them, so they are the last resort.
            if part == "dev" or not any(each.wanted for each in comparisons):
                wanted = unseen(_labelled(new, part, kind)) or unseen(_labelled(live, part, kind))
                comparisons.append(_Comparison(f"{part} {kind}", kind, wanted))
        yield from (each for each in comparisons if each.wanted)


def _held_out(build: ComparedBuild) -> list[tuple[Query, list[str]]]:
    texts = evaluation_texts(build.outputs).filter(split=REPORT)
    rows = texts.group_by("text", maintain_order=True).agg("entity_id")
    return [(Query(text), ids) for text, ids in rows.iter_rows()]


def _labelled(build: ComparedBuild, part: str, kind: Kind) -> list[tuple[Query, list[str]]]:
    if (folder := build.outputs.get(f"{part}_labels")) is None:
        return []
    has_span = pl.col("start").is_not_null()
    table = Labels.load(folder).table.filter(~pl.col("unknown"), has_span == (kind == "mentions"))
    return [(query_of(row), row["entity_ids"]) for row in table.iter_rows(named=True)]
