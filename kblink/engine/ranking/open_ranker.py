"""The ranker of `match`, whose weights were fitted only on data under open licences."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.resources import files

from kblink.engine.channels import CHANNELS
from kblink.engine.channels.base import Inclusion
from kblink.engine.ranking.ranker import PhraseRanker, expects_descriptions
from kblink.engine.ranking.stored import MapperModel
from kblink.index.texts import TextIndex
from kblink.results import HYBRID
from kblink.training.calibration import Calibration
from kblink.workspace.step import Step

NIL_WEIGHT = "none of these"


def store_open_mapper(step: Step, index: TextIndex) -> None:
    """Write what the `mapper` step would, with no training."""
    precision = step.settings.precision
    weights = json.loads((files(__package__) / "open_weights.json").read_bytes())
    channels = open_channels(index)
    calibration = Calibration.untested(precision)
    ranker = open_ranker(weights, channels, index)
    MapperModel(channels, ranker, precision, {HYBRID: calibration}).save(step.output)
    for name in channels:
        CHANNELS[name].store(step, index)


def open_channels(index: TextIndex) -> list[str]:
    """The channels that need no trained model, and no labels to show their worth."""
    usual = {n: c for n, c in CHANNELS.items() if not c.needs and c.inclusion != Inclusion.OPTIONAL}
    return [name for name, channel in usual.items() if channel.runs_on(index)]


def open_ranker(
    weights: Mapping[str, Sequence[float]], channels: Sequence[str], index: TextIndex
) -> PhraseRanker:
    """The default ranker with these weights in place of its fitted ones. Its rules stay."""
    ranker = PhraseRanker.default(channels, index)
    own = {name: weights.get(name, rule) for name, rule in ranker.weights.items()}
    with_codes = CHANNELS["codes"].nil.weights(False, False) if "codes" in channels else (0, 0)
    nil = [fitted + more for fitted, more in zip(weights[NIL_WEIGHT], with_codes, strict=True)]
    ranker = replace(ranker, weights=own, nil=nil)
    return ranker if expects_descriptions(channels, index) else ranker.for_names()
