"""The steps that build the entity vectors."""

from kblink.assets.step import step
from kblink.workspace.step import Step, Summary


@step(
    "texts",
    needs=("entities", "names", "descriptions", "labels"),
    settings=("holdout",),
    checks=("has_held_out_texts",),
    kinds=("polars",),
)
def texts(step: Step) -> Summary:
    """Every text that leads to an entity, marked as for training or held out."""
    from kblink.training.holdout import build_texts

    return build_texts(step)


@step(
    "text_features",
    needs=("texts",),
    settings=("features",),
    version=2,
    checks=("covers_entities",),
    kinds=("duckdb",),
)
def text_features(step: Step) -> Summary:
    """The TF-IDF weight of each word and two-word compound in each entity's texts."""
    from kblink.models.graph.features import build_text_features

    return build_text_features(step)


@step(
    "walks",
    needs=("entities", "edges", "texts", "text_features"),
    settings=("walks", "carry_over", "seed"),
    warm_starts=True,
    version=2,
    checks=("entities_connected",),
    kinds=("python",),
    trains=True,
)
def walks(step: Step) -> Summary:
    """Random walks over entities and textual nodes, weighted by λ."""
    from kblink.models.graph.corpus import build_walks

    return build_walks(step)


@step(
    "entity_vectors",
    needs=("entities", "edges", "texts", "text_features", "walks"),
    settings=("walks", "skipgram", "retrofit", "carry_over", "seed"),
    warm_starts=True,
    checks=("loss_fell",),
    kinds=("python",),
    trains=True,
)
def entity_vectors(step: Step) -> Summary:
    """A skip-gram vector for each entity and each textual node."""
    from kblink.models.graph.skipgram import build_entity_vectors

    return build_entity_vectors(step)


SPACE = [texts, text_features, walks, entity_vectors]
