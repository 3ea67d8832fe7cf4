"""Carrying the live release's models over to a KB that has changed only a little."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from kblink.kb.entities import Entities
from kblink.space.texts import LABEL, load_texts
from kblink.step import Step, Summary
from kblink.workspace.store import MANIFEST, Output

_ORIGIN, _DRIFT = "carried over from", "changed since training"
_FEW_LABELS = 1000
"""A handful of new labels is a small change, even where there were none."""


class Carried(NamedTuple):
    earlier: Output
    changed: np.ndarray
    """For each entity, whether it is new or has other texts or edges."""
    drift: float

    def summary(self, **facts: Any) -> Summary:
        noted = {_ORIGIN: _origin(self.earlier.folder), _DRIFT: round(self.drift, 4)}
        return replace(self.earlier.summary, facts=self.earlier.summary.facts | noted | facts)

    def copy_to(self, folder: Path, *left_out: str) -> None:
        ignore = shutil.ignore_patterns(MANIFEST, *left_out)
        shutil.copytree(self.earlier.folder, folder, ignore=ignore, dirs_exist_ok=True)


def carried(step: Step, asset: str, fitted_to: Sequence[str] = ()) -> Carried | None:
    """The asset of the live release, unless it is time to train afresh.

    `fitted_to` names the inputs that must be as they were, or carried over themselves.
    """
    if asset not in step.earlier or not step.settings.carry_over:
        return None
    for name in fitted_to:
        if name in step.inputs and _origin(step.inputs[name]) != _origin(step.earlier[name]):
            return None
    earlier = Output.load(step.earlier[asset])
    changed, share = _changes(step)
    drift = share + earlier.summary.facts.get(_DRIFT, 0)
    return Carried(earlier, changed, drift) if drift <= step.settings.carry_over else None


def _origin(folder: Path) -> str:
    """The output in which a model was trained."""
    output = Output.load(folder)
    return output.summary.facts.get(_ORIGIN, output.version)


def _changes(step: Step) -> tuple[np.ndarray, float]:
    """The entities that changed, and their share; or that of the labels, if it is higher."""
    sides = step.earlier, step.inputs
    before, now = (Entities.load(side["entities"]) for side in sides)
    old, new = (load_texts(side["texts"]).select("entity_id", "text", "kind") for side in sides)
    texts = _differing(old, new)
    edges = _differing(*(each.edges.drop("subject", "object") for each in (before, now)))
    ids = pl.concat([texts["entity_id"], edges["subject_id"]]).unique()
    labels = len(texts.filter(kind=LABEL)) / max(_FEW_LABELS, len(new.filter(kind=LABEL)))
    changed = now.table["entity_id"].is_in(ids.implode()).to_numpy()
    return changed, max(len(ids) / len(before), labels)


def _differing(one: pl.DataFrame, other: pl.DataFrame) -> pl.DataFrame:
    both = pl.concat([one.unique(), other.unique()])
    return both.filter(both.is_unique())
