"""The optional studies, which feed only the report."""

from collections.abc import Callable
from pathlib import Path

from kblink.assets.step import step
from kblink.workspace.config import Workspace
from kblink.workspace.step import Step, Summary

_SPACE = ("entities", "edges", "texts", "text_features", "entity_vectors")


def _named_file(setting: str) -> Callable[[Workspace, str], list[Path]]:
    def files(workspace: Workspace, kb: str) -> list[Path]:
        written = getattr(workspace.settings(kb).studies, setting)
        return [workspace.path(written)] if written else []

    return files


@step(
    "baselines",
    needs=_SPACE,
    settings=("walks", "skipgram", "retrofit", "ms_lstm", "seed"),
    files=_named_file("word_vectors"),
    kinds=("pytorch",),
    uses_torch=True,
    trains=True,
    when=lambda settings: settings.studies.baselines,
)
def baselines(step: Step) -> Summary:
    """Word vectors, linear maps and standard LSTMs, aimed at DeepWalk's space and at this one."""
    from kblink.evaluation.studies.baselines import build_baselines

    return build_baselines(step)


@step(
    "sense_study",
    needs=(*_SPACE, "ms_lstm"),
    settings=("ms_lstm", "seed"),
    kinds=("pytorch",),
    uses_torch=True,
    trains=True,
    when=lambda settings: settings.studies.senses,
)
def sense_study(step: Step) -> Summary:
    """MS-LSTM with one sense for each word, and without its sense update."""
    from kblink.evaluation.studies.senses import build_sense_study

    return build_sense_study(step)


@step(
    "lambda_study",
    needs=_SPACE,
    settings=("walks", "skipgram", "retrofit", "studies.lambdas", "reading.encoding", "seed"),
    files=_named_file("classes"),
    kinds=("scikitlearn",),
    trains=True,
    when=lambda settings: bool(settings.studies.lambdas),
)
def lambda_study(step: Step) -> Summary:
    """How well a linear SVM tells the entities' classes from their vectors, at each λ."""
    from kblink.evaluation.studies.classification import build_lambda_study

    return build_lambda_study(step)


STUDIES = [baselines, sense_study, lambda_study]
