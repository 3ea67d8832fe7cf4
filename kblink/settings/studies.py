"""Settings of the optional studies."""

from typing import Annotated

from pydantic import Field

from kblink.settings.section import Section


class Studies(Section):
    """Experiments that go into the report and `metrics`. No answer depends on them."""

    baselines: bool = False
    """Compare MS-LSTM with word vectors, linear maps and standard LSTMs. It trains six models."""
    word_vectors: str | None = None
    """A word2vec-format file for the baselines (binary if `.bin`). Else they train their own."""
    senses: bool = False
    """Train MS-LSTM again with one sense for each word, and again without eq. 5."""
    lambdas: list[Annotated[float, Field(ge=0, le=1)]] = Field([])
    """Classify the entities by their vectors, at each of these values of `walks.lambda`."""
    classes: str | None = None
    """A table of `entity_id` and `label` to classify by. Else types, or the main branches."""
