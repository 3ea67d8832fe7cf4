"""Sources of candidates and evidence. A new channel is one file, and one line in this list."""

from kblink.engine.channels.alignment import Alignment
from kblink.engine.channels.anchors import Anchors
from kblink.engine.channels.attributes import Attributes
from kblink.engine.channels.base import Channel, Feature
from kblink.engine.channels.characters import Characters
from kblink.engine.channels.codes import Codes
from kblink.engine.channels.context import Context
from kblink.engine.channels.contrasts import Contrasts
from kblink.engine.channels.encoder import Encoder
from kblink.engine.channels.exact import Exact
from kblink.engine.channels.hierarchy import Hierarchy
from kblink.engine.channels.inner_names import InnerNames
from kblink.engine.channels.items import Items
from kblink.engine.channels.labels import Labelled
from kblink.engine.channels.ms_lstm import MsLstm
from kblink.engine.channels.priors import Priors
from kblink.engine.channels.rewordings import Rewordings
from kblink.engine.channels.typos import Typos
from kblink.engine.channels.words import Words

# The evidence comes from the first that has a reason to give.
CHANNELS: dict[str, type[Channel]] = {
    channel.name: channel
    for channel in (
        Labelled,
        Exact,
        Typos,
        InnerNames,
        Characters,
        Rewordings,
        Encoder,
        Alignment,
        Words,
        Contrasts,
        Context,
        Codes,
        Attributes,
        Hierarchy,
        Priors,
        Items,
        Anchors,
        MsLstm,
    )
}

_FEATURES = {name: f for channel in CHANNELS.values() for name, f in channel.features.items()}


def declared_as(feature: str) -> str:
    """A feature's name in its channel's list. That of an attribute ends in the attribute's name."""
    return "".join(feature.partition(":")[:2])


def feature_named(name: str) -> Feature:
    return _FEATURES[declared_as(name)]
