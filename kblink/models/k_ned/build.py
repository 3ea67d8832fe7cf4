"""The steps that build K-NED, after `mentions`."""

import numpy as np
import polars as pl
from safetensors.numpy import save_file

from kblink.index.vectors import unit
from kblink.kb.entities import NIL, Entities
from kblink.kernels.ragged import select
from kblink.models.encoder.pretrained import choose_encoder, load_pretrained, pooling_of
from kblink.models.k_ned.concepts import assign_concepts
from kblink.models.k_ned.data import MentionData
from kblink.models.k_ned.encoding import Encoded, MentionEncoder
from kblink.models.k_ned.entity_vectors import from_descriptions, refined_by_relations
from kblink.models.k_ned.network import cooccurrences, count_network, most_frequent_concepts, tune
from kblink.models.k_ned.nil import NilRule, prior_answers
from kblink.models.k_ned.training_set import Supervision, TrainingSet
from kblink.workspace.files import read_parquet
from kblink.workspace.step import Check, Step, Summary
from kblink.workspace.vocabulary import Vocabulary

_SAMPLE_TEXTS = 50
_SPARE_ENTITIES = 2000
"""Entities with a namesake that are encoded ahead of time, besides the examples' candidates."""
_SWITCHED_OFF = Check.unmeasured("This part is switched off.")
_UNLABELLED = Check.unmeasured("There are too few labelled mentions to tell.")


def build_mention_encodings(step: Step) -> Summary:
    """Store the pretrained encoder, and its vectors of the examples and the contested entities."""
    from kblink.training.precision import mixed_precision

    data = MentionData(step.inputs["mentions"])
    batch, training_set = data.batch, data.training_set
    kb_names = read_parquet(step.inputs["entities"] / "names.parquet")
    setting = str(step.files[0]) if step.files else step.settings.encoder
    languages = Vocabulary.load(step.inputs["entities"]).languages
    names, is_large = kb_names["text"].to_list(), step.settings.encoder_size == "large"
    name = choose_encoder(setting, languages.tags, names, is_large=is_large, for_link=True)
    model = load_pretrained(name, step.settings.pooling, step.device)
    sample = data.entity_texts[:: max(1, len(data.entity_texts) // _SAMPLE_TEXTS)]
    in_int8 = MentionEncoder.store(model, step.output, sample)
    is_quicker = in_int8 and step.device == "cpu"
    encoder = (
        MentionEncoder.open(step.output, step.threads) if is_quicker else MentionEncoder(model)
    )

    scored = np.union1d(training_set.train, training_set.dev)
    rows = np.union1d(scored, training_set.exemplars)
    size = model.get_embedding_dimension() or 0
    mentions = np.zeros((len(batch), 3, size), dtype=np.float16)
    with mixed_precision(model.device):
        mentions[rows] = encoder.mentions(data.spans[rows].iter_rows(), step.progress)

    needed = np.setdiff1d(batch.entity[select(batch.offsets, scored)[1]], [NIL])
    named = Entities.load(step.inputs["entities"]).numbered(kb_names)
    namesakes = pl.col("entity").n_unique().over(pl.col("text").str.to_lowercase())
    spare = np.setdiff1d(named.filter(namesakes > 1)["entity"].to_numpy(), needed)
    spare = spare[np.argsort(-data.corpus.popularity[spare], kind="stable")[:_SPARE_ENTITIES]]
    numbers = np.append(needed, spare)
    entities = np.zeros((len(data.entity_texts) + 1, size), dtype=np.float16)
    texts = [data.entity_texts[number] for number in numbers]
    with mixed_precision(model.device):
        entities[numbers] = encoder.entities(texts, step.progress)
    Encoded(mentions, entities).save(step.output / "vectors.safetensors")
    facts = {"encoder": name, "pooling": pooling_of(model)}
    facts["answers in"] = "int8" if in_int8 else "float32"
    return Summary(facts | {"mentions": len(rows), "entities": len(numbers)})


def build_concepts(step: Step) -> Summary:
    """Give each entity a concept, count the knowledge feature network and tune its walk."""
    settings = step.settings.linking
    if not settings.conceptualisation:
        return Summary({"concepts": 0}, checks={"beats_most_frequent": _SWITCHED_OFF})
    data, entities = MentionData(step.inputs["mentions"]), Entities.load(step.inputs["entities"])
    corpus, batch, training_set = data.corpus, data.batch, data.training_set
    named, origins = assign_concepts(entities, corpus, data.vocabulary, step.settings.seed)
    names, concept = np.unique(np.array(named, dtype=object), return_inverse=True)
    sizes = np.bincount(concept)
    pl.DataFrame({"concept": names.tolist(), "entities": sizes}).write_parquet(
        step.output / "concepts.parquet"
    )

    step.progress(f"counting the words around {len(names):,} concepts")
    edges = entities.edges.select("subject", "object").rows()
    concept = np.append(concept, len(names))
    seen = cooccurrences(concept, corpus, batch)
    network = count_network(concept, corpus, seen, data.sequences + edges)
    is_linked = training_set.answer[training_set.dev] >= 0
    rows = training_set.dev[is_linked & training_set.dev_is_labelled]
    dev, right = batch.take(rows), concept[training_set.answer[rows]]
    network, accuracy = tune(network, corpus, seen, dev, right, settings.alpha, settings.beta)
    network.save(step.output / "network.safetensors")

    facts = {"concepts": len(names), "alpha": float(network.alpha), "beta": float(network.beta)}
    facts |= {f"entities by {origin}": count for origin, count in origins.items() if count}
    check = _UNLABELLED
    if len(dev):
        usual = np.mean(most_frequent_concepts(network, corpus, dev) == right)
        check = Check(
            bool(accuracy >= usual),
            f"On dev the chosen concept scores {accuracy:.3f} and the most frequent {usual:.3f}.",
        )
    largest = np.argsort(-sizes, kind="stable")[:20]
    preview = [{"concept": names[at], "entities": int(sizes[at])} for at in largest]
    return Summary(facts, preview, checks={"beats_most_frequent": check})


def build_entity_context_vectors(step: Step) -> Summary:
    """Learn each entity's vector from its description, then from its neighbours."""
    settings, seed = step.settings.linking, step.settings.seed
    if not settings.entity_context:
        return Summary({"vectors": 0}, checks={"described": _SWITCHED_OFF})
    data, entities = MentionData(step.inputs["mentions"]), Entities.load(step.inputs["entities"])
    step.progress("learning from descriptions")
    vectors, losses = from_descriptions(data.corpus.entity_words, data.corpus.word_vectors, seed)
    facts = {}
    if settings.entity_relations:
        step.progress("learning from co-occurrences and triples")
        triples = entities.edges.select("subject", "predicate", "object").rows()
        vectors = refined_by_relations(vectors, data.sequences, triples, seed)
        facts = {"sequences": len(data.sequences), "triples": len(triples)}
    vectors = unit(vectors)
    save_file({"vectors": vectors}, step.output / "vectors.safetensors")
    learnt = np.flatnonzero(vectors.any(axis=1))
    preview = []
    for entity in learnt[:: max(1, len(learnt) // 10)][:10]:
        nearest = learnt[np.argsort(-(vectors[learnt] @ vectors[entity]), kind="stable")[:4]]
        others = [entities.names[other] for other in nearest if other != entity]
        preview.append({"entity": entities.names[entity], "nearest": "; ".join(others)})
    blank = len(entities) - len(learnt)
    check = Check(
        blank <= len(learnt),
        f"{blank:,} of {len(entities):,} entities have no vector, as they have no neighbour and "
        "share no word with another text. Descriptions or edges would give them one.",
    )
    curves = {"description loss": losses} if losses else {}
    return Summary({"vectors": len(learnt), **facts}, preview, curves, {"described": check})


def build_k_ned(step: Step) -> Summary:
    """Train the networks, then fit the NIL threshold and the confidence on dev."""
    from kblink.models.k_ned.fitting import train_networks
    from kblink.models.k_ned.stored import load_resources, save_model

    settings, precision = step.settings.linking, step.settings.precision
    resources = load_resources(step.inputs, MentionData(step.inputs["mentions"]), settings)
    model, logits, curves = train_networks(step, resources)
    training_set = resources.training_set
    dev = resources.examples.take(training_set.dev)
    right = training_set.right[select(resources.examples.offsets, training_set.dev)[1]]
    nil_rule = NilRule.unfitted(bool(training_set.knows_nil), settings.nil, precision)
    facts: dict[str, object] = {
        "trained on": _trained_on(training_set),
        "calibrated on": "nothing: there are too few labelled mentions",
    }
    check = _UNLABELLED
    if training_set.dev_is_labelled:
        nil_rule = nil_rule.fitted(logits, dev, right, precision)
        accuracy = right[nil_rule.answers(logits, dev).chosen].mean()
        prior = right[prior_answers(dev)].mean()
        given = np.all(training_set.source[training_set.dev] == Supervision.DEV)
        whose = "dev mentions" if given else "mentions held out of the labels"
        if not given and np.any(training_set.source == Supervision.DEV):
            whose += " or from dev, which alone has too few new ones with a candidate"
        facts |= {
            "calibrated on": f"{len(dev):,} {whose}",
            "dev accuracy": round(float(accuracy), 4),
            "NIL margin": nil_rule.margin,
            "accept from": round(nil_rule.calibration.threshold, 4),
        }
        check = Check(
            bool(accuracy >= prior),
            f"On dev K-NED scores {accuracy:.3f} and the prior {prior:.3f}.",
        )
    save_model(step.output, model, nil_rule)
    return Summary(facts, curves=curves, checks={"beats_prior": check})


def _trained_on(training_set: TrainingSet) -> str:
    if not len(training_set.train):
        return "nothing: no labelled or weak mention has a choice of candidates"
    if training_set.weak:
        labelled = int(np.sum(training_set.source[training_set.train] == Supervision.LABEL))
        weak = f"{len(training_set.train) - labelled:,} weak labels from the KB"
        return weak + f", and {labelled} labelled" * bool(labelled)
    return f"{len(training_set.train):,} labelled mentions"
