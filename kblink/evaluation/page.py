"""A build's report, as one self-contained HTML page."""

from itertools import groupby
from typing import Any

import jinja2
import polars as pl

from kblink.evaluation.charts import calibration_chart, curves_chart, lambda_chart, maps_chart
from kblink.evaluation.metrics import Metric, wilson_interval
from kblink.evaluation.space_map import broad_types, map_sample, space_map
from kblink.evaluation.summary import findings
from kblink.evaluation.word_senses import sense_neighbours
from kblink.kb.entities import Entities
from kblink.models.graph.vectors import Space
from kblink.models.ms_lstm.stored import StoredMsLstm
from kblink.training.warm_start import shares_model
from kblink.workspace.files import read_parquet
from kblink.workspace.releases import CHANGES
from kblink.workspace.step import Step
from kblink.workspace.store import Output

_PROTOCOLS = {
    "held-out": "Texts of the KB that neither the graph nor any model saw.",
    "test": "The test labels. Nothing is tuned on them.",
    "dev": "The dev labels, on which the confidence is calibrated.",
    "graph-seen": "Definitions that fed the graph, but not MS-LSTM. This flatters a model.",
    "seen": "Definitions that were trained on. This only shows that a model can remember.",
}
_UNSEEN = "Only the texts that no training label has."
_ERRORS_SHOWN = 15
_MIN_FOR_A_MAP = 40
_MAP = "map.parquet"


def page(
    step: Step, entities: Entities, metrics: list[Metric], answers: dict[str, pl.DataFrame]
) -> str:
    # A step that makes several assets is shown once, under the first.
    first_names = {folder: name for name, folder in reversed([*step.inputs.items()])}
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kblink", "evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("report.html").render(
        kb=step.kb,
        settings=step.settings,
        findings=findings(metrics, step.settings.tasks, step.settings.precision),
        changes=CHANGES,
        tables=_tables([m for m in metrics if m.task != "classify"]),
        maps=_maps(step, entities),
        lambdas=_lambdas([m for m in metrics if m.task == "classify"]),
        senses=_senses(step),
        calibration=_calibration(answers, step.settings.precision),
        outputs={name: Output.load(folder) for folder, name in reversed(first_names.items())},
        curves_chart=curves_chart,
    )


def _calibration(answers: dict[str, pl.DataFrame], precision: float) -> dict[str, Any] | None:
    """The calibration chart and the surest errors, on the protocol that is closest to real use."""
    protocols = [p for p in ("test", "dev", "held-out/synonyms", "held-out") if p in answers]
    if not protocols:
        return None
    table = answers[protocols[0]]
    # The confidence is that of the best candidate, which is wrong where NIL is right.
    right = (table["right"] & ~table["is_nil"]).to_numpy()
    errors = table.filter(~pl.col("right")).unique("text", maintain_order=True)
    return {
        "protocol": protocols[0].replace("/", " "),
        "chart": calibration_chart(table["confidence"].to_numpy(), right, precision),
        "errors": errors.sort("confidence", "text", descending=True).head(_ERRORS_SHOWN).to_dicts(),
    }


def _maps(step: Step, entities: Entities) -> tuple[str, dict[str, str]] | None:
    if "lambda_study" in step.inputs:
        return maps_chart(read_parquet(step.inputs["lambda_study"] / "maps.parquet"))
    if "entity_vectors" not in step.inputs or len(entities) < _MIN_FOR_A_MAP:
        return None
    if shares_model(step, "entity_vectors") and (step.previous["report"] / _MAP).exists():
        points = read_parquet(step.previous["report"] / _MAP)
    else:
        step.progress("drawing the entity space")
        ids = [entities.ids[entity] for entity in map_sample(len(entities))]
        table = Space.some_entities(step.inputs["entity_vectors"], ids)
        points = space_map(table["vector"].to_numpy()).with_columns(table["entity_id"])
    points.write_parquet(step.output / _MAP)
    points = entities.numbered(points)
    points = points.with_columns(pl.Series("class", list(broad_types(entities)[points["entity"]])))
    return maps_chart(points.with_columns(title=pl.lit(f"λ = {step.settings.walks.lambda_:g}")))


def _lambdas(metrics: list[Metric]) -> dict[str, Any] | None:
    curves: dict[str, dict[float, float]] = {}
    rows: dict[float, dict[str, str]] = {}
    for metric in metrics:
        lambda_ = float(metric.model.split()[-1])
        curves.setdefault(metric.metric, {})[lambda_] = metric.value
        rows.setdefault(lambda_, {"λ": f"{lambda_:g}"})[metric.metric] = f"{metric.value:.3f}"
    return {"chart": lambda_chart(curves), "rows": list(rows.values())} if metrics else None


def _senses(step: Step) -> dict[str, list[list[str]]]:
    if "ms_lstm" not in step.inputs:
        return {}
    names = read_parquet(step.inputs["names"] / "names.parquet")["text"]
    return sense_neighbours(StoredMsLstm(step.inputs["ms_lstm"]), names)


def _tables(metrics: list[Metric]) -> list[dict[str, Any]]:
    """A table of metrics for each task, protocol and slice, with a row for each model."""

    def table_of(metric: Metric) -> tuple[bool, str, int, str]:
        part = metric.metric.partition("/")[2]
        return metric.task != "map", metric.task, list(_PROTOCOLS).index(metric.protocol), part

    tables = []
    for (*_, part), members in groupby(sorted(metrics, key=table_of), key=table_of):
        rows: dict[str, dict[str, Metric]] = {}
        for metric in members:
            rows.setdefault(metric.model, {})[metric.metric.partition("/")[0]] = metric
        columns = dict.fromkeys(name for row in rows.values() for name in row)
        top = {model: row.get("top-1") or next(iter(row.values())) for model, row in rows.items()}
        table = {
            "title": f"{metric.task}: {metric.protocol}" + (f", {part}" if part else ""),
            "meaning": _UNSEEN if part == "unseen" else _PROTOCOLS[metric.protocol],
            "columns": sorted(columns, key=lambda name: not name.startswith("top-")),
            "rows": rows,
            "sizes": {model: m.n for model, m in top.items()},
            "intervals": {model: wilson_interval(m.value, m.n) for model, m in top.items()},
        }
        tables.append(table)
    return tables
