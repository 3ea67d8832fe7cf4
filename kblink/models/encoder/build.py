"""The `encoder` step: choose what the encoder learns from, adapt it, and encode the index."""

from functools import partial

import numpy as np
import polars as pl
import torch
from safetensors.numpy import load_file, save_file

from kblink.index.texts import index_rows
from kblink.index.vectors import quantise
from kblink.kb.entities import Entities
from kblink.kb.texts import IN_GRAPH, LABEL, load_texts
from kblink.models.encoder.batches import ENCODED, pair_batches, text_pairs
from kblink.models.encoder.pretrained import (
    PROMPT,
    choose_encoder,
    load_pretrained,
    pooling_of,
    token_counts,
)
from kblink.models.encoder.stored import encode_with_parts, open_encoder, store_encoder
from kblink.models.encoder.training import adapt
from kblink.models.graph.corpus import graph_of
from kblink.models.graph.features import load_text_features
from kblink.training.batches import batch_size
from kblink.training.precision import mixed_precision
from kblink.training.warm_start import warm_start
from kblink.workspace.step import Check, Step, Summary
from kblink.workspace.vocabulary import Vocabulary

_VECTORS = "vectors.safetensors"
_PAIRS_IN_A_BATCH = 48
_MIN_PAIRS = 200
_SAMPLE_NAMES = 100
_TOKENS_IN_TRAINING, _TOKENS_IN_USE = 24, 48


def build_encoder(step: Step) -> Summary:
    if old := warm_start(step, "encoder"):
        old.copy_to(step.output, _VECTORS)
        rows = index_rows(load_texts(step.previous["texts"])).with_row_index("row").filter(ENCODED)
        known = dict(rows["text", "row"].iter_rows())
        vectors = load_file(old.previous.folder / _VECTORS)["vectors"]
        encoded = _encode_index(step, {text: vectors[row] for text, row in known.items()})
        return old.finish(**{"texts encoded": encoded})
    settings = step.settings.adaptation
    entities, texts = Entities.load(step.inputs["entities"]), load_texts(step.inputs["texts"])
    languages = Vocabulary.load(step.inputs["entities"]).languages
    setting = str(step.files[0]) if step.files else step.settings.encoder
    crosses, is_large = languages.is_cross_lingual, step.settings.encoder_size == "large"
    name = choose_encoder(
        setting, languages.tags, entities.names, is_cross_lingual=crosses, is_large=is_large
    )
    model = load_pretrained(name, step.settings.pooling, step.device)
    # The limits on tokens leave room for the prompt.
    prompt_tokens = int(np.ptp(token_counts(model, ["", model.prompts.get(PROMPT) or ""])))

    random = np.random.default_rng(step.settings.seed)
    pairs = text_pairs(texts.filter(IN_GRAPH), random)
    if crosses:  # Pairs in the KB's language alone would pull it away from that of the texts.
        pairs = pairs.filter(kind=LABEL)
    distinct = pl.concat([pairs["left"], pairs["right"]]).unique().sort()
    model.max_seq_length = prompt_tokens + _TOKENS_IN_TRAINING
    lengths = token_counts(model, distinct.to_list())
    numbered = pairs.with_columns(
        distinct.search_sorted(pairs[side]).alias(side) for side in ("left", "right")
    )
    batches: list[np.ndarray] = []
    size = batch_size(_PAIRS_IN_A_BATCH, len(pairs), model.device)
    budget = settings.max_tokens * size // _PAIRS_IN_A_BATCH if len(pairs) >= _MIN_PAIRS else 0
    graph = None
    if settings.graph and budget:
        features = load_text_features(step.inputs["text_features"])
        graph, _ = graph_of(entities, features)
    for batch in pair_batches(numbered, graph, size, settings.epochs, random):
        budget -= lengths[np.unique(batch[:, :2])].sum()
        if budget < 0:
            break
        batches.append(batch)
    losses = adapt(
        model,
        distinct.to_list(),
        lengths,
        batches,
        learning_rate=settings.learning_rate,
        checkpoint=step.scratch / "encoder.safetensors",
        progress=step.progress,
    )

    model.max_seq_length = prompt_tokens + _TOKENS_IN_USE
    sample = entities.names[:: max(1, len(entities) // _SAMPLE_NAMES)]
    in_int8 = store_encoder(model, step.output, sample)
    loss_fell = Check.unmeasured("There was too little to adapt on for a loss curve.")
    if len(losses) > 1:
        first, *_, last = losses
        loss_fell = Check(last < first, f"The loss went from {first} to {last}.")
    state = "adapted to the KB" if batches else "as pretrained"
    if len(pairs) < _MIN_PAIRS:
        state += f": it has {len(pairs)} pairs of texts to adapt on, and needs {_MIN_PAIRS}"
    return Summary(
        facts={
            "pretrained model": name,
            "pooling": pooling_of(model),
            "pairs trained on": sum(map(len, batches)),
            "texts encoded": _encode_index(step, {}),
            "answers in": "int8" if in_int8 else "float32",
            "device": step.device,
        },
        preview=pairs.select("left", "right").head(10).to_dicts(),
        curves={"loss": losses} if losses else {},
        checks={"loss_fell": loss_fell},
        notice=f"the encoder is {name}, {state}",
    )


def _encode_index(step: Step, known: dict[str, np.ndarray]) -> int:
    """Store a vector for each row of the index, and return how many texts had to be encoded."""
    rows = index_rows(load_texts(step.inputs["texts"])).with_row_index("row")
    wanted = rows.filter(ENCODED)
    new = sorted(set(wanted["text"]) - known.keys())
    encode = partial(open_encoder(step.output, step.threads, step.device), progress=step.progress)
    language = Vocabulary.load(step.inputs["entities"]).languages.tags[0]
    with mixed_precision(torch.device(step.device)):
        found = quantise(encode_with_parts(encode, new, language)).astype(np.int16)
    known = known | dict(zip(new, found, strict=True))
    vectors = np.zeros((len(rows), found.shape[1]), dtype=np.int16)
    for row, text in wanted["row", "text"].iter_rows():
        vectors[row] = known[text]
    save_file({"vectors": vectors}, step.output / _VECTORS)
    return len(new)
