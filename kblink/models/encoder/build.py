"""The `encoder` step: choose what the encoder learns from, adapt it, and encode the index."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import torch
from safetensors.numpy import load_file, save_file

from kblink.index.texts import index_rows
from kblink.index.vectors import quantise
from kblink.kb.entities import Entities
from kblink.kb.texts import IN_GRAPH, LABEL, NAMES, load_texts
from kblink.models.encoder.pretrained import (
    PROMPT,
    choose_encoder,
    load_pretrained,
    pooling_of,
    token_counts,
)
from kblink.models.encoder.stored import encode_with_parts, open_encoder, store_encoder
from kblink.models.encoder.training import adapt
from kblink.training.batches import batch_size
from kblink.training.precision import mixed_precision
from kblink.training.warm_start import warm_start
from kblink.workspace.step import Check, Step, Summary
from kblink.workspace.vocabulary import Vocabulary

_VECTORS = "vectors.safetensors"
_ENCODED = pl.col("kind").is_in([*NAMES, LABEL, "definition"])
_PAIRS_IN_A_BATCH = 48
_RELATIVES = 6
_MIN_PAIRS = 200
_MAX_PAIRS = 200_000
_SAMPLE_NAMES = 100
_TOKENS_IN_TRAINING, _TOKENS_IN_USE = 24, 48


def build_encoder(step: Step) -> Summary:
    if old := warm_start(step, "encoder"):
        old.copy_to(step.output, _VECTORS)
        rows = index_rows(load_texts(step.previous["texts"])).with_row_index("row").filter(_ENCODED)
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
    pairs = _pairs(texts.filter(IN_GRAPH), random)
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
    for batch in _batches(numbered, entities, size, settings.epochs, random):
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
        notice=f"the encoder is {name}, {'adapted to the KB' if batches else 'as pretrained'}",
    )


def _encode_index(step: Step, known: dict[str, np.ndarray]) -> int:
    """Store a vector for each row of the index, and return how many texts had to be encoded."""
    rows = index_rows(load_texts(step.inputs["texts"])).with_row_index("row")
    wanted = rows.filter(_ENCODED)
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


def _pairs(texts: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """Training pairs: each synonym, definition and label, with one of its entity's names.

    The order is random, but texts of entities that have many come later, so that a budget is spread
    over the KB. Labels come early, since they show the phrases that will be asked.
    """
    texts = texts.unique(["entity", "text"], keep="last", maintain_order=True)
    texts = texts.with_columns(draw=random.random(len(texts)))
    names = texts.filter(pl.col("kind").is_in(NAMES)).sort(pl.col("kind") != "preferred", "draw")
    choices = names.group_by("entity").agg(names=pl.col("text"))
    left = texts.filter(_ENCODED, pl.col("kind") != "preferred")
    left = left.join(choices, on="entity", maintain_order="left")
    # Half of the time, the preferred name.
    pick = (2 * pl.Series(random.random(len(left))) - 1).clip(0) * left["names"].list.len()
    weight = pl.len().over("entity", pl.col("kind") == "definition").sqrt()
    priority = pl.col("draw") * pl.when(kind=LABEL).then(0.02).otherwise(weight)
    differs = pl.col("text").str.to_lowercase() != pl.col("right").str.to_lowercase()
    return (
        left.with_columns(right=left["names"].list.get(pick.cast(pl.Int64)), priority=priority)
        .with_columns(right=pl.when(differs).then("right").otherwise(pl.col("names").list.first()))
        .filter(differs)
        .sort("priority")
        .select("entity", "right", "kind", left="text")
        .head(_MAX_PAIRS)
    )


def _batches(
    pairs: pl.DataFrame, entities: Entities, size: int, epochs: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Batches made of small groups of relatives in the hierarchy: each other's hard negatives."""
    table = pairs.select("left", "right", "entity").to_numpy().astype(np.int64)
    of_entity = dict(pairs.with_row_index().group_by("entity").agg("index").iter_rows())
    for epoch in range(epochs):
        used = np.zeros(len(table), dtype=bool)
        batch: list[int] = []
        for row in random.permutation(len(table)) if epoch else range(len(table)):
            if used[row]:
                continue
            group = [row]
            for relative in _relatives(table[row, 2], entities, random):
                unused = next((r for r in of_entity.get(relative, ()) if not used[r]), None)
                if unused is not None and len(group) < _RELATIVES:
                    group.append(unused)
            used[group] = True
            batch += group
            if len(batch) >= size:
                yield table[batch]
                batch = []


def _relatives(entity: int, entities: Entities, random: np.random.Generator) -> list[int]:
    near = {*entities.parents[entity], *entities.children[entity][:50]}
    for parent in entities.parents[entity]:
        near.update(entities.children[parent][:50])
    return random.permutation(sorted(near - {entity}))[: 3 * _RELATIVES].tolist()
