"""Small charts, as image addresses that a page or the Dagster UI can hold inline."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INK, _MUTED = "#2456a6", "#8a8f98"
_BINS = 10


def curves_chart(curves: Mapping[str, Sequence[float]]) -> str:
    panels = _panels(len(curves))
    for axes, (name, values) in zip(panels, curves.items(), strict=True):
        axes.plot(range(1, len(values) + 1), values, color=_INK, marker=".")
        axes.set(title=name, xlabel="epoch or round")
        axes.locator_params(axis="x", integer=True)
    return _address(panels[0])


def trust_chart(confidence: np.ndarray, right: np.ndarray, target: float) -> str:
    """Precision against coverage, and a reliability diagram."""
    coverage, reliability = _panels(2)
    ordered, n = right[np.argsort(-confidence, kind="stable")], np.arange(1, len(right) + 1)
    coverage.plot(n / len(n), np.cumsum(ordered) / n, color=_INK)
    coverage.axhline(target, color=_MUTED, linestyle="--")
    coverage.set(title="Precision against coverage", xlabel="share of rows, surest first")
    coverage.set(ylabel="precision", xlim=(0, 1), ylim=(None, 1.01))
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    sizes = np.bincount(bins)
    stated, observed = [
        np.bincount(bins, values)[sizes > 0] / sizes[sizes > 0] for values in (confidence, right)
    ]
    reliability.plot([0, 1], [0, 1], color=_MUTED, linestyle="--")
    reliability.scatter(stated, observed, s=12 + 150 * sizes[sizes > 0] / len(bins), color=_INK)
    reliability.set(title="Reliability", xlabel="confidence", ylabel="share right")
    return _address(coverage)


def _panels(count: int) -> list["Axes"]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.8 * count, 2.8), layout="constrained")
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
    return panels


def _address(axes: "Axes") -> str:
    image = io.BytesIO()
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(image, format="png", dpi=110)
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
