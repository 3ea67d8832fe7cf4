"""The models that answer `map`."""

from kblink.assets.sources import encoder_folder, reranker_folder
from kblink.assets.step import step
from kblink.workspace.step import Step, Summary


@step(
    "ms_lstm",
    needs=("entities", "edges", "texts", "entity_vectors"),
    settings=("ms_lstm", "carry_over", "seed"),
    warm_starts=True,
    version=2,
    checks=("learnt",),
    kinds=("pytorch",),
    uses_torch=True,
    trains=True,
    when=lambda settings: settings.ms_lstm.enabled,
)
def ms_lstm(step: Step) -> Summary:
    """The multi-sense LSTM, which maps a text to a point in the entity space."""
    from kblink.models.ms_lstm.build import build_ms_lstm

    return build_ms_lstm(step)


@step(
    "encoder",
    needs=("entities", "names", "edges", "texts", "text_features"),
    settings=("encoder", "encoder_size", "pooling", "adaptation", "carry_over", "seed"),
    warm_starts=True,
    version=4,
    files=encoder_folder,
    checks=("loss_fell",),
    kinds=("pytorch",),
    uses_torch=True,
    trains=True,
    when=lambda settings: settings.adaptation.enabled,
)
def encoder(step: Step) -> Summary:
    """A pretrained sentence encoder, adapted to the KB, and its vector of every text."""
    from kblink.models.encoder.build import build_encoder

    return build_encoder(step)


@step(
    "reranker",
    needs=("entities", "names", "edges", "texts", "encoder"),
    settings=("reranker", "carry_over", "seed"),
    warm_starts=True,
    files=reranker_folder,
    kinds=("pytorch",),
    uses_torch=True,
    trains=True,
    when=lambda settings: settings.reranker.enabled and settings.adaptation.enabled,
)
def reranker(step: Step) -> Summary:
    """A pretrained cross-encoder, adapted to the KB, which `map` asks about the rows in doubt."""
    from kblink.models.reranker.build import build_reranker

    return build_reranker(step)


@step(
    "mapper",
    needs=(
        *("entities", "names", "edges", "labels", "dev_labels", "texts", "index"),
        *("text_features", "entity_vectors", "ms_lstm", "encoder", "reranker"),
    ),
    settings=("precision", "required_attributes", "hub_discount", "carry_over", "seed"),
    warm_starts=True,
    version=9,
    checks=("meets_precision",),
    kinds=("python",),
)
def mapper(step: Step) -> Summary:
    """The ranker that weighs the channels' features, and its calibration."""
    from kblink.engine.ranking.build import build_mapper

    return build_mapper(step)


MAPPING = [ms_lstm, encoder, reranker, mapper]
