"""The `lambda_study` step: node classification by a linear SVM, at each λ (Table 3, Fig. 5)."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.model_selection import ShuffleSplit, cross_val_score
from sklearn.svm import LinearSVC

from kblink.errors import KblinkError
from kblink.evaluation.metrics import Metric, summary_of, write_metrics
from kblink.evaluation.space_map import broad_types, map_sample, space_map
from kblink.evaluation.studies.variants import space_with
from kblink.index.vectors import unit
from kblink.kb.entities import Entities
from kblink.kb.texts import GRAPH_SEEN
from kblink.models.graph.vectors import Space
from kblink.tables.columns import as_strings, find_column
from kblink.tables.read import read_table
from kblink.workspace.step import Step, Summary

_RATIOS, _SPLITS = (0.5, 0.05), 10
_MAX_ENTITIES = 10_000
_MIN_ENTITIES = 40
_COLUMNS = ("entity_id", "label")


def build_lambda_study(step: Step) -> Summary:
    entities = Entities.load(step.inputs["entities"])
    classes = _read_classes(step, step.files[0], entities) if step.files else broad_types(entities)
    known = np.flatnonzero(classes != "")
    if len(known) < _MIN_ENTITIES or len(set(classes[known])) < 2:
        raise KblinkError(
            f"Classifying needs {_MIN_ENTITIES} entities in at least two classes, and this KB "
            f"has {len(known)} in {len(set(classes[known]))}. Name a table of `entity_id` and "
            "`label` with `--set studies.classes=FILE`, or use `--set studies.lambdas=`."
        )
    known = np.random.default_rng(0).permutation(known)[:_MAX_ENTITIES]
    metrics, maps, own = [], [], step.settings.walks.lambda_
    for lambda_ in sorted({*step.settings.studies.lambdas, own}):
        vectors, model = Space.load(space_with(step, lambda_)).entity_vectors, f"λ = {lambda_:g}"
        for ratio in _RATIOS:
            value = accuracy(vectors[known], classes[known], ratio)
            name, tested = f"accuracy at ratio {ratio}", len(known) * (1 - ratio)
            metrics.append(Metric("classify", model, GRAPH_SEEN, name, value, round(tested)))
        if lambda_ in (0, own):
            sample = map_sample(len(vectors))
            shown = pl.Series("class", classes[sample].tolist())
            maps.append(space_map(vectors[sample]).with_columns(shown, title=pl.lit(model)))
    pl.concat(maps).write_parquet(step.output / "maps.parquet")
    write_metrics(step.output, metrics)
    facts = {"entities": len(entities), "with a class": int(np.sum(classes != ""))}
    return replace(summary_of(metrics), facts=facts)


def accuracy(vectors: np.ndarray, classes: np.ndarray, ratio: float) -> float:
    """A linear SVM's mean accuracy over ten splits, each training on this share of the rows."""
    splits = ShuffleSplit(_SPLITS, train_size=ratio, random_state=0).split(vectors)
    usable = [(train, test) for train, test in splits if len(set(classes[train])) > 1]
    svm = LinearSVC(random_state=0)
    return float(cross_val_score(svm, unit(vectors), classes, cv=usable).mean()) if usable else 0.0


def _read_classes(step: Step, path: Path, entities: Entities) -> np.ndarray:
    table = read_table(path, expect=_COLUMNS, encoding=step.settings.reading.encoding)
    found = [column for name in _COLUMNS if (column := find_column(table, name))]
    if len(found) < len(_COLUMNS):
        raise KblinkError(
            f"{path.name} needs the columns entity_id and label, not {', '.join(table.columns)}."
        )
    classes = np.full(len(entities), "", dtype=object)
    for written, label in zip(*(as_strings(table[c]).fill_null("") for c in found), strict=True):
        for entity_id in entities.meant_by(written.strip()) if written.strip() else []:
            classes[entities.number[entity_id]] = label.strip()
    return classes
