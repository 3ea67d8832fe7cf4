from kblink.evaluation.metrics import Metric
from kblink.evaluation.summary import findings


def measured(protocol, right):
    figures = {
        "top-1": (right, 200),
        "accept coverage": (0.5, 200),
        "accept precision": (0.95, 100),
    }
    return [
        Metric(task="map", model="hybrid", protocol=protocol, metric=name, value=value, n=n)
        for name, (value, n) in figures.items()
    ]


def test_the_report_opens_with_the_figures_closest_to_real_use():
    metrics = measured("held-out", 0.4) + measured("test", 0.8)
    mapping, linking = findings(metrics, ["map", "link"], 0.95)
    assert "labels in your test file (200)" in mapping.accuracy
    assert "80% (likely 74% to 85%)" in mapping.accuracy
    assert "50% of its answers there as accept, and 95% (likely 89% to 98%)" in mapping.accepted
    assert "Nothing could be measured" in linking.accuracy
