"""The `report` step: a build's metrics, as a table and as one HTML page."""

import polars as pl

from kblink.engine.engine import load_engine
from kblink.evaluation.detection import evaluate_detection
from kblink.evaluation.linking import evaluate_links
from kblink.evaluation.mapping import evaluate_mapping
from kblink.evaluation.metrics import (
    Metric,
    read_metrics,
    summary_of,
    wilson_interval,
    write_metrics,
)
from kblink.evaluation.page import page
from kblink.labels.model import Labels
from kblink.workspace.step import Check, Step, Summary

_BASELINES = {"hybrid": "tf-idf", "k-ned": "prior"}
_STUDIES = ("baselines", "sense_study", "lambda_study")


def build_report(step: Step) -> Summary:
    metrics: list[Metric] = []
    answers: dict[str, pl.DataFrame] = {}
    engine = load_engine(step.inputs, step.kb)
    if "map" in engine.tasks:
        findings = evaluate_mapping(step)
        metrics, answers = findings.metrics, findings.answers
    for protocol in ("dev", "test") if "link" in engine.tasks else ():
        if folder := step.inputs.get(f"{protocol}_labels"):
            step.progress(f"linking the {protocol} labels")
            labels = Labels.load(folder)
            metrics += evaluate_links(engine, labels, protocol)
            if len(labels.complete):
                metrics += evaluate_detection(engine, labels.complete, protocol)
    studied = [
        m for name in _STUDIES if name in step.inputs for m in read_metrics(step.inputs[name])
    ]
    write_metrics(step.output, metrics + studied)
    html = page(step, engine.entities, metrics + studied, answers)
    (step.output / "report.html").write_text(html, encoding="utf-8")
    headline = [
        m
        for m in metrics
        if m.metric in ("top-1", "top-20", "mrr", "f1") and "seen" not in m.protocol
    ]
    return Summary(
        facts={f"{m.protocol} {m.metric}, {m.model}": round(m.value, 4) for m in headline},
        preview=summary_of(metrics).preview,
        checks={"keeps_up_with_baseline": _keeps_up(metrics)},
    )


def _keeps_up(metrics: list[Metric]) -> Check:
    top = {(m.model, m.protocol): m for m in metrics if m.metric == "top-1"}
    pairs = [
        (m, baseline)
        for (model, protocol), m in top.items()
        if "seen" not in protocol and (baseline := top.get((_BASELINES.get(model, ""), protocol)))
    ]
    if not pairs:
        return Check.unmeasured("No model could be compared with a baseline.")
    behind = [
        f"{m.model} has a {m.protocol} top-1 of {m.value:.3f}, "
        f"below the {baseline.value:.3f} of {baseline.model}."
        for m, baseline in pairs
        if max(m.value, wilson_interval(m.value, m.n)[1]) < baseline.value
    ]
    if not behind:
        return Check(True, "No model is clearly behind its baseline.")
    remedy = "More labelled rows of your own text (--labels) would help the model to fit this KB."
    return Check(False, " ".join([*behind, remedy]))
