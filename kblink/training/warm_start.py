"""Warm starts: reusing the live release's trained models for a KB that has changed little."""

import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kblink.kb.entities import Entities
from kblink.kb.texts import LABEL, TRAIN, load_texts
from kblink.workspace.files import Damaged, read_record, write_record
from kblink.workspace.step import Step, Summary
from kblink.workspace.store import MANIFEST, Output
from kblink.workspace.vocabulary import Vocabulary

_SEEN_TEXTS = "spent.json"
SPACE_CHANNELS = "anchors", "ms_lstm"
"""The channels that rest on the entity space."""
_UNUSED_DRIFT = 0.5
"""After so much change, a model that added nothing is trained and tested again."""
_FEW_LABELS = 1000
"""The least count of labels that changes are divided by, so that a few new ones count little."""


class WarmStart(NamedTuple):
    """The live release's output of a step, and how the KB has changed since."""

    step: Step
    previous: Output
    changed: np.ndarray
    """For each entity, whether it is new or has other texts or edges."""
    drift: float
    seen_texts: set[str]
    """The held-out texts that the model may have trained on."""

    def finish(self, **facts: Any) -> Summary:
        """Write the seen texts into the step's output, and return the step's summary."""
        write_record(self.step.output / _SEEN_TEXTS, {"texts": sorted(self.seen_texts)})
        summary = self.previous.summary
        origin, drift = _trained_in(self.previous.folder), round(self.drift, 4)
        shown = {"trained as the output": origin, "changed since training": drift}
        return replace(summary, facts=summary.facts | shown | facts, trained_in=origin, drift=drift)

    def copy_to(self, folder: Path, *left_out: str) -> None:
        ignore = shutil.ignore_patterns(MANIFEST, _SEEN_TEXTS, *left_out)
        shutil.copytree(self.previous.folder, folder, ignore=ignore, dirs_exist_ok=True)


def warm_start(
    step: Step, asset: str, fitted_to: Sequence[str] = (), channels: Collection[str] = ()
) -> WarmStart | None:
    """The live release's model to start from, or None if it is time to train afresh.

    `fitted_to` names the inputs that must hold the same models as in the live release. If the
    model serves only some optional `channels`, and the ranker consults none, it is kept for longer.
    """
    if asset not in step.previous or not step.settings.carry_over:
        return None
    if not all(shares_model(step, name) for name in fitted_to if name in step.inputs):
        return None
    if _reading(step.previous["entities"]) != _reading(step.inputs["entities"]):
        return None
    previous = Output.load(step.previous[asset])
    old, new = (load_texts(side["texts"]) for side in (step.previous, step.inputs))
    before, now = (Entities.load(side["entities"]) for side in (step.previous, step.inputs))
    ids, label_share = _changes(before, now, old, new)
    drift = max(len(ids) / len(before), label_share) + previous.summary.drift
    # A label that is withdrawn may come back as a dev or test label, which no model may have seen.
    withdrawn = now.numbered(old.filter(kind=LABEL)).join(new, on=["text", "kind"], how="anti")
    had_prior, has_prior = (each.table["popularity"].count() > 0 for each in (before, now))
    most = step.settings.carry_over
    if channels and label_share <= most and not _consults(step.previous, channels):
        most = _UNUSED_DRIFT
    if drift > most or len(withdrawn) or had_prior != has_prior:
        return None
    # A text that is newly held out may have been trained on, as it is or before an edit.
    fresh = new.filter(pl.col("split") != TRAIN).join(old, on=["text", "split"], how="anti")
    is_known = [pl.col(column).is_in(old[column].implode()) for column in ("text", "entity_id")]
    seen = {*fresh.filter(pl.any_horizontal(is_known))["text"], *_seen_texts(previous.folder)}
    changed = now.table["entity_id"].is_in(ids.implode()).to_numpy()
    return WarmStart(step, previous, changed, drift, seen)


def _consults(live: Mapping[str, Path], channels: Collection[str]) -> bool:
    """Whether the live release's ranker consults any of these channels, or may have."""
    try:
        own = str(Output.load(live["mapper"]).summary.facts["channels"]).split(", ")
    except Damaged:
        return True
    return any(channel in own for channel in channels)


def _reading(tables: Path) -> tuple[object, ...]:
    """The languages and the attributes' kinds, for which the models were chosen and fitted."""
    languages, kinds = Vocabulary.load(tables).languages, Entities.load(tables).attribute_kinds
    return languages.tags, languages.is_cross_lingual, kinds


def shares_model(step: Step, asset: str) -> bool:
    """Whether this input holds the same trained model as the live release's."""
    previous = step.previous.get(asset)
    return previous is not None and _trained_in(step.inputs[asset]) == _trained_in(previous)


def evaluation_texts(outputs: Mapping[str, Path]) -> pl.DataFrame:
    """The `texts` table, with any that a warm-started model has seen moved to the train split."""
    texts = load_texts(outputs["texts"])
    seen = [text for folder in set(outputs.values()) for text in _seen_texts(folder)]
    was_trained = pl.col("text").is_in(pl.Series(seen, dtype=pl.String).implode())
    return texts.with_columns(split=pl.when(was_trained).then(pl.lit(TRAIN)).otherwise("split"))


def _seen_texts(folder: Path) -> list[str]:
    return read_record(folder / _SEEN_TEXTS)["texts"] if (folder / _SEEN_TEXTS).exists() else []


def _trained_in(folder: Path) -> str:
    """The version of the output in which this output's model was trained."""
    output = Output.load(folder)
    return output.summary.trained_in or output.version


def _changes(
    before: Entities, now: Entities, old: pl.DataFrame, new: pl.DataFrame
) -> tuple[pl.Series, float]:
    """The ids of the changed entities, and the share of the labels that changed."""
    texts = _differing(*(side.select("entity_id", "text", "kind") for side in (old, new)))
    edges = _differing(*(each.edges.drop("subject", "object") for each in (before, now)))
    ids = pl.concat([texts["entity_id"], edges["subject_id"]]).unique()
    labels = len(texts.filter(kind=LABEL)) / max(_FEW_LABELS, len(new.filter(kind=LABEL)))
    return ids, labels


def _differing(one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    both = pl.concat([one.unique(), other.unique()])
    return both.filter(both.is_unique())
