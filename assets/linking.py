"""The steps that build K-NED."""

from kblink.assets.sources import encoder_folder
from kblink.assets.step import step
from kblink.workspace.step import Step, Summary

_TABLES = ("entities", "names", "descriptions", "edges")


def _keys(*names: str) -> tuple[str, ...]:
    return tuple(f"linking.{name}" for name in names)


@step(
    "mentions",
    needs=(*_TABLES, "labels", "dev_labels", "index"),
    version=3,
    settings=(
        *_keys("synonyms", "labelled_names", "word2vec", "dimensions", "max_mentions"),
        "seed",
    ),
    checks=("candidate_recall",),
    kinds=("gensim",),
)
def mentions(step: Step) -> Summary:
    """Word vectors, and the mentions to learn from, with their candidates."""
    from kblink.engine.disambiguation.build import build_mentions

    return build_mentions(step)


@step(
    "concepts",
    needs=("entities", "edges", "mentions"),
    settings=(*_keys("conceptualisation", "alpha", "beta"), "seed"),
    checks=("beats_most_frequent",),
)
def concepts(step: Step) -> Summary:
    """Each entity's concept, and the probabilities that tie words and concepts together."""
    from kblink.models.k_ned.build import build_concepts

    return build_concepts(step)


@step(
    "entity_context_vectors",
    needs=("entities", "edges", "mentions"),
    settings=(*_keys("entity_context", "entity_relations"), "seed"),
    checks=("described",),
    kinds=("gensim",),
)
def entity_context_vectors(step: Step) -> Summary:
    """A vector for each entity, from its description and its neighbours."""
    from kblink.models.k_ned.build import build_entity_context_vectors

    return build_entity_context_vectors(step)


@step(
    "mention_encodings",
    needs=("entities", "names", "mentions"),
    version=3,
    settings=("encoder", "encoder_size", "pooling"),
    files=encoder_folder,
    kinds=("pytorch",),
    uses_torch=True,
    trains=True,
    when=lambda settings: settings.linking.pretrained,
)
def mention_encodings(step: Step) -> Summary:
    """The pretrained encoder, and its vectors of the mentions and of their candidates."""
    from kblink.models.k_ned.build import build_mention_encodings

    return build_mention_encodings(step)


@step(
    "k_ned",
    needs=("mentions", "concepts", "entity_context_vectors", "mention_encodings"),
    settings=("linking", "precision", "seed"),
    version=4,
    checks=("beats_prior",),
    kinds=("pytorch",),
    uses_torch=True,
    trains=True,
)
def k_ned(step: Step) -> Summary:
    """The matching network, which picks a mention's entity or none."""
    from kblink.models.k_ned.build import build_k_ned

    return build_k_ned(step)


@step(
    "detector",
    needs=(
        *("entities", "edges", "labels", "dev_labels", "cues", "texts", "index"),
        *("text_features", "entity_vectors", "ms_lstm", "encoder", "mapper"),
    ),
    settings=("recognition", *_keys("synonyms", "labelled_names"), "complete_labels", "precision"),
    checks=("uses_labels",),
    kinds=("python",),
)
def detector(step: Step) -> Summary:
    """The model that says which spans of a text are mentions, and its calibration."""
    from kblink.engine.recognition.build import build_detector

    return build_detector(step)


LINKING = [mentions, concepts, entity_context_vectors, mention_encodings, k_ned, detector]
