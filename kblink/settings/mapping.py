"""Settings of the entity space, MS-LSTM and the hybrid mapper."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from kblink.settings.section import Section


class Holdout(Section):
    """The KB texts that training does not see."""

    share: float = Field(0.12, ge=0, le=0.5)
    """The share of definitions and of synonyms held out: 5 parts for tuning, 7 for the report."""
    limit: PositiveInt = 2000
    """The most definitions, and the most synonyms, in each part."""
    graph_seen: float = Field(0.02, ge=0, le=0.5)
    """The share of definitions that feed the graph but not MS-LSTM's training pairs."""


class Features(Section):
    """The textual nodes of the graph."""

    compounds: bool = True
    """Add two-word compounds found in at least two entities."""
    limit: PositiveInt = 100_000
    """The most features. Words come before compounds, and the widespread before the rare."""


class Walks(Section):
    """The walk corpus (eq. 2)."""

    lambda_: float = Field(0.85, ge=0, le=1, alias="lambda")
    """The probability of stepping from an entity to a textual node. 0 is DeepWalk."""
    length: int = Field(20, ge=2, le=10_000)
    """Nodes in a walk."""
    per_node: PositiveInt = 10
    """Walks that start at each node."""
    max_tokens: NonNegativeInt = 45_000_000
    """A budget: each node of a large graph gets as few as 2 walks, of 6 steps. 0 is no limit."""


class Skipgram(Section):
    """The entity vectors (eq. 1)."""

    dimensions: PositiveInt = 150
    """The size of an entity vector."""
    window: PositiveInt = 9
    """Nodes on each side that a node predicts."""
    negative: PositiveInt = 5
    """Negative samples for each pair."""
    epochs: PositiveInt = 3
    """Passes over the walks."""
    learning_rate: PositiveFloat = 0.035
    """The first step size. It falls to a hundredth of that."""
    batched: bool | None = None
    """Share negative samples within a walk, which is quicker. By default, on a long corpus."""


class MsLstm(Section):
    """The multi-sense LSTM."""

    enabled: bool = True
    """Build it. Without it, `--model ms-lstm` is refused."""
    senses: PositiveInt = 3
    """Sense vectors for each word (k)."""
    dimensions: PositiveInt = 150
    """The size of a word's generic and sense vectors."""
    hidden: PositiveInt = 200
    """The size of each LSTM layer's state."""
    attention: PositiveInt = 50
    """Hidden units of the attention, for each sense."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """Dropout before and after the LSTM layers."""
    word_dropout: float = Field(0.2, ge=0, lt=1)
    """The share of a training text's words that are left out."""
    sense_step: NonNegativeFloat = 0.001
    """The step size of the sense update (eq. 5). 0 turns it off."""
    anchors: bool = True
    """Also train on each textual feature, paired with its own vector."""
    warm_start: bool = True
    """Start a word's vectors from its vector in the graph, rather than at random."""
    learning_rate: PositiveFloat = 0.001
    """Adam's step size."""
    decay: bool = True
    """Lower the step size to zero over the second half of training."""
    batch_size: PositiveInt = 128
    """Texts in a training step. A GPU takes more, on a KB that has enough."""
    normalise: bool = True
    """Scale the output to length 1 before eq. 3, as the search by cosine does."""
    epochs: PositiveInt = 20
    """The most passes over the training pairs."""
    max_steps: NonNegativeInt = 3000
    """A budget of training steps. 0 is no limit."""
    patience: NonNegativeInt = 3
    """Stop after this many epochs with no gain on held-out texts. 0 never stops early."""


class Adaptation(Section):
    """The sentence encoder of `map`, and its contrastive training on the KB."""

    enabled: bool = True
    """Use the encoder at all."""
    epochs: NonNegativeInt = 5
    """The most passes over the pairs. 0 uses the encoder as it was pretrained."""
    graph: bool = True
    """Draw an entity's negatives from random walks over the graph. Otherwise at random."""
    max_tokens: NonNegativeInt = 300_000
    """A budget of training tokens. A GPU's budget is larger."""
    learning_rate: PositiveFloat = 0.0001
    """AdamW's peak step size."""


class Reranker(Section):
    """The cross-encoder that `map` asks about the rows in doubt."""

    enabled: bool = False
    """Build it. It needs the encoder."""
    model: str = "auto"
    """A cross-encoder's name or folder. `auto` picks by the KB's language."""
    max_tokens: NonNegativeInt = 300_000
    """A budget of training tokens. 0 uses the cross-encoder as it was pretrained."""
    learning_rate: PositiveFloat = 0.00005
    """AdamW's peak step size."""
