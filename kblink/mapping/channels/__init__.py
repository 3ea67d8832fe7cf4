"""Sources of candidates and evidence. A new channel is one file, and one line in this list."""

from kblink.mapping.channels.anchors import Anchors
from kblink.mapping.channels.base import Channel
from kblink.mapping.channels.characters import Characters
from kblink.mapping.channels.context import Context
from kblink.mapping.channels.contrasts import Contrasts
from kblink.mapping.channels.encoder import Encoder
from kblink.mapping.channels.exact import Exact
from kblink.mapping.channels.labels import Labelled
from kblink.mapping.channels.ms_lstm import MsLstm
from kblink.mapping.channels.priors import Priors
from kblink.mapping.channels.typos import Typos
from kblink.mapping.channels.words import Words

# The evidence comes from the first that has a reason to give.
CHANNELS: dict[str, type[Channel]] = {
    channel.name: channel
    for channel in (
        Labelled,
        Exact,
        Typos,
        Characters,
        Encoder,
        Words,
        Contrasts,
        Context,
        Priors,
        Anchors,
        MsLstm,
    )
}
