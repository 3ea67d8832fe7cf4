"""Which steps a KB builds, and how they depend on each other."""

from collections.abc import Sequence
from dataclasses import replace

from kblink.assets.linking import LINKING
from kblink.assets.mapping import MAPPING
from kblink.assets.sources import SOURCES
from kblink.assets.space import SPACE
from kblink.assets.step import StepSpec, step
from kblink.assets.studies import STUDIES
from kblink.index import VERSION as INDEX_VERSION
from kblink.settings import Settings
from kblink.workspace.config import Workspace
from kblink.workspace.downloads import is_url
from kblink.workspace.files import file_digests
from kblink.workspace.step import Step, Summary
from kblink.workspace.store import Output


@step(
    "index",
    needs=("entities", "names", "descriptions", "edges", "labels", "texts"),
    settings=("tasks",),
    version=INDEX_VERSION,
    kinds=("polars",),
)
def index(step: Step) -> Summary:
    """The exact and TF-IDF indexes of the names, labels and descriptions, for `map` and `link`."""
    from kblink.engine.indexing import build_index

    return build_index(step)


@step(
    "report",
    settings=("profile", "precision"),
    version=3,
    warm_starts=True,
    checks=("keeps_up_with_baseline",),
    kinds=("python",),
)
def report(step: Step) -> Summary:
    """Accuracy beside a baseline, on held-out texts and on the dev and test labels."""
    from kblink.evaluation.report import build_report

    return build_report(step)


def steps_of(settings: Settings) -> list[StepSpec]:
    """The steps of a KB, in an order in which they can run. The report is last."""
    maps, links = "map" in settings.tasks, "link" in settings.tasks
    wanted = SOURCES + SPACE * maps + [index] + (MAPPING + STUDIES) * maps + LINKING * links
    steps = [spec for spec in wanted if spec.when(settings)]
    if not settings.reading.attributes:
        steps = [
            replace(s, makes={a: d for a, d in s.makes.items() if a != "attributes"}) for s in steps
        ]
    built = tuple(asset for spec in steps for asset in spec.assets)
    steps = [replace(spec, needs=tuple(n for n in spec.needs if n in built)) for spec in steps]
    return [*steps, replace(report, needs=built)]


def parents_of(steps: Sequence[StepSpec]) -> dict[str, list[str]]:
    """For each step, the assets to draw an arrow from: those that no other need already implies."""
    ancestors: dict[str, set[str]] = {}
    parents = {}
    for spec in steps:
        implied = set().union(*(ancestors[need] for need in spec.needs))
        parents[spec.name] = [need for need in spec.needs if need not in implied] or ["source"]
        ancestors |= dict.fromkeys(spec.assets, implied | set(spec.needs))
    return parents


def is_built(workspace: Workspace, kb: str) -> bool:
    """Whether every step would be reused."""
    settings, store = workspace.settings(kb), workspace.store(kb)
    if any(map(is_url, settings.sources)):
        return False  # Only the build's own request can tell.
    outputs: dict[str, Output] = {}
    for spec in steps_of(settings):
        inputs = {need: outputs[need] for need in spec.needs}
        files = [file_digests(path) for path in spec.files(workspace, kb)]
        fingerprint = spec.fingerprint(settings, inputs, files)
        if (output := store.find(spec.name, fingerprint)) is None:
            return False
        outputs |= dict.fromkeys(spec.assets, output)
    return True
