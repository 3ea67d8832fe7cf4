"""The `report` step: a build's metrics, as a table and as one HTML page."""

from itertools import groupby
from typing import Any

import jinja2
import polars as pl

from kblink.evaluation.charts import curves_chart, trust_chart
from kblink.evaluation.metrics import Metric, wilson_interval
from kblink.kb.entities import Entities
from kblink.labels.model import Labels
from kblink.workspace.history import METRICS
from kblink.workspace.step import Check, Step, Summary
from kblink.workspace.store import Output

_PROTOCOLS = {
    "held-out": "Texts of the KB that neither the graph nor any model saw.",
    "test": "The test labels. Nothing is tuned on them.",
    "dev": "The dev labels, on which the confidence is calibrated.",
    "graph-seen": "Definitions that fed the graph, but not MS-LSTM. This flatters a model.",
    "seen": "Definitions that were trained on. This only shows that a model can remember.",
}
_BASELINES = {"hybrid": "tf-idf", "k-ned": "prior"}
_ERRORS_SHOWN = 15


def build_report(step: Step) -> Summary:
    entities = Entities.load(step.inputs["entities"])
    metrics: list[Metric] = []
    answers: dict[str, pl.DataFrame] = {}
    if "mapper" in step.inputs:
        from kblink.evaluation.mapping import evaluate_mapping

        findings = evaluate_mapping(step.inputs, entities, step.progress)
        metrics, answers = findings.metrics, findings.answers
    if "k_ned" in step.inputs:
        metrics += _evaluate_linking(step, entities)
    pl.DataFrame(metrics, schema=METRICS, orient="row").write_parquet(
        step.output / "metrics.parquet"
    )
    (step.output / "report.html").write_text(_page(step, metrics, answers), encoding="utf-8")
    headline = [
        m for m in metrics if m.metric in ("top-1", "top-20", "mrr") and "seen" not in m.protocol
    ]
    return Summary(
        facts={f"{m.protocol} {m.metric}, {m.model}": round(m.value, 4) for m in headline},
        preview=[m._replace(value=round(m.value, 4))._asdict() for m in metrics],
        checks={"keeps_up_with_baseline": _keeps_up(metrics)},
    )


def _evaluate_linking(step: Step, entities: Entities) -> list[Metric]:
    folders = {
        p: step.inputs[f"{p}_labels"] for p in ("dev", "test") if f"{p}_labels" in step.inputs
    }
    labels = {protocol: Labels.load(folder) for protocol, folder in folders.items()}
    spanned = {protocol: each for protocol, each in labels.items() if each.table["start"].count()}
    if not spanned:
        return []
    from kblink.linking.evaluate import evaluate_links
    from kblink.linking.linker import Linker

    step.progress("linking the dev and test labels")
    linker = Linker(step.inputs, entities, "")
    return [m for protocol, each in spanned.items() for m in evaluate_links(linker, each, protocol)]


def _keeps_up(metrics: list[Metric]) -> Check:
    top = {(m.model, m.protocol): m for m in metrics if m.metric == "top-1"}
    behind = [
        f"{model} has a {protocol} top-1 of {m.value:.3f}, "
        f"below the {baseline.value:.3f} of {baseline.model}."
        for (model, protocol), m in top.items()
        if (baseline := top.get((_BASELINES.get(model, ""), protocol)))
        and wilson_interval(m.value, m.n)[1] < baseline.value
    ]
    return Check(not behind, " ".join(behind) or "No model is clearly behind its baseline.")


def _page(step: Step, metrics: list[Metric], answers: dict[str, pl.DataFrame]) -> str:
    loaded = {name: Output.load(folder) for name, folder in step.inputs.items()}
    outputs = {
        name: loaded[name] for name in {o.folder: n for n, o in reversed(loaded.items())}.values()
    }
    closest = next(
        (p for p in ("test", "dev", "held-out/synonyms", "held-out") if p in answers), None
    )
    trust = None
    if closest:
        table = answers[closest]
        # The confidence is that of the best candidate, which is wrong where NIL is right.
        confidence = table["confidence"].to_numpy()
        right = (table["right"] & ~table["is_nil"]).to_numpy()
        errors = table.filter(~pl.col("right")).unique("text", maintain_order=True)
        trust = {
            "protocol": closest.replace("/", " "),
            "chart": trust_chart(confidence, right, step.settings.precision),
            "errors": errors.sort("confidence", "text", descending=True)
            .head(_ERRORS_SHOWN)
            .to_dicts(),
        }
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kblink", "evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    return environment.get_template("report.html").render(
        kb=step.kb,
        settings=step.settings,
        tables=_tables(metrics),
        trust=trust,
        outputs=dict(reversed(outputs.items())),
        curves_chart=curves_chart,
    )


def _tables(metrics: list[Metric]) -> list[dict[str, Any]]:
    """One for each task, protocol and slice of the rows, with a row for each model."""

    def table_of(metric: Metric) -> tuple[bool, int, str]:
        part = metric.metric.partition("/")[2]
        return metric.task != "map", list(_PROTOCOLS).index(metric.protocol), part

    tables = []
    for (_, _, part), members in groupby(sorted(metrics, key=table_of), key=table_of):
        rows: dict[str, dict[str, Metric]] = {}
        for metric in members:
            rows.setdefault(metric.model, {})[metric.metric.partition("/")[0]] = metric
        tables.append(
            {
                "title": f"{metric.task}: {metric.protocol}" + (f", {part}" if part else ""),
                "meaning": "Only the texts that no training label has."
                if part == "unseen"
                else _PROTOCOLS[metric.protocol],
                "columns": list(dict.fromkeys(name for row in rows.values() for name in row)),
                "rows": rows,
                "intervals": {
                    model: wilson_interval(row["top-1"].value, row["top-1"].n)
                    for model, row in rows.items()
                },
            }
        )
    return tables
