"""The `reranker` step: adapt a cross-encoder on the texts that the encoder confuses."""

from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from kblink.errors import KblinkError
from kblink.index.pairs import Pairs
from kblink.index.texts import KINDS, TextIndex, index_rows
from kblink.index.vectors import nearest, paired_cosines
from kblink.kb.entities import Entities
from kblink.kb.texts import LABEL, load_texts
from kblink.models.encoder.pretrained import hub_answers, is_english
from kblink.models.reranker.passages import passage
from kblink.models.reranker.stored import require_storable, store_cross_encoder
from kblink.models.reranker.training import adapt
from kblink.training.warm_start import warm_start
from kblink.workspace.step import Step, Summary

ENGLISH = "cross-encoder/ms-marco-MiniLM-L6-v2"
MULTILINGUAL = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"

_RIVALS, _NEIGHBOURS = 3, 60
_MOST_PHRASES, _LEAST_PHRASES = 20_000, 100
_EASY = 0.2
"""The lead in cosine from which the encoder needs no help with a text."""


def build_reranker(step: Step) -> Summary:
    if old := warm_start(step, "reranker"):
        old.copy_to(step.output)
        return old.finish()
    settings, entities = step.settings.reranker, Entities.load(step.inputs["entities"])
    rows = index_rows(load_texts(step.inputs["texts"]))
    index = TextIndex(step.inputs, entities, rows, hide_held_out=True)
    name = str(step.files[0]) if step.files else settings.model
    if name == "auto":
        name = (
            ENGLISH if is_english(index.vocabulary.languages.tags, entities.names) else MULTILINGUAL
        )
    model, tokenizer = _load(name, step.device)
    step.progress("finding the texts that the encoder confuses")
    groups = (
        _groups(index, np.random.default_rng(step.settings.seed)) if settings.max_tokens else []
    )
    trained, losses = adapt(
        model,
        tokenizer,
        groups if len(groups) >= _LEAST_PHRASES else [],
        max_tokens=settings.max_tokens,
        learning_rate=settings.learning_rate,
        checkpoint=step.scratch / "reranker.safetensors",
        progress=step.progress,
    )
    store_cross_encoder(model, tokenizer, step.output)
    return Summary(
        facts={"pretrained model": name, "phrases trained on": trained, "device": step.device},
        preview=[{"phrase": p, "right": own[0], "rival": own[1]} for p, own in groups[:10]],
        curves={"loss": losses} if losses else {},
        notice=f"the reranker is {name}, {'adapted to the KB' if trained else 'as pretrained'}",
    )


def _load(name: str, device: str) -> tuple[Any, Any]:
    import transformers

    transformers.logging.disable_progress_bar()
    options: dict[str, Any] = {"local_files_only": not Path(name).is_dir() and not hub_answers()}
    try:
        model = transformers.AutoModelForSequenceClassification.from_pretrained(name, **options)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    except Exception as error:  # A damaged folder can raise nearly any kind.
        cause = str(error).strip().partition("\n")[0]
        raise KblinkError(
            f"The reranker {name!r} could not be loaded: {cause}\nCheck its name and the "
            "connection to huggingface.co. Or name a folder: `--set reranker.model=FOLDER`."
        ) from error
    require_storable(name, model)
    return model.float().to(device), tokenizer


def _groups(index: TextIndex, random: np.random.Generator) -> list[tuple[str, list[str]]]:
    """Labels, then synonyms, each with the passages of its entity and of its nearest rivals."""
    vectors = load_file(index.outputs["encoder"] / "vectors.safetensors")["vectors"]
    searched, is_label = index.groups["phrases"], index.kind == KINDS.index(LABEL)
    is_asked = (
        is_label if index.vocabulary.languages.is_cross_lingual else ~index.within["preferred"]
    )
    asked = random.permutation(searched[is_asked[searched]])
    asked = asked[np.argsort(~is_label[asked], kind="stable")][:_MOST_PHRASES]
    if not len(asked):
        return []
    queries, folded = vectors[asked].astype(np.float32), index.text.str.to_lowercase().to_numpy()
    found, cosines = nearest(queries, vectors[searched].astype(np.float32), _NEIGHBOURS)
    pairs = Pairs(index, np.arange(len(asked)), index.entity[asked])
    phrase, rows = pairs.texts("phrases")
    own = paired_cosines(queries, phrase, vectors, rows) - 2 * (
        folded[rows] == folded[asked[phrase]]
    )
    closest, best = pairs.best_row("phrases", own), pairs.best("phrases", own)
    groups = []
    for at, row in enumerate(asked.tolist()):
        near = searched[found[at]]
        namesakes = {*index.entity[near[folded[near] == folded[row]]], index.entity[row]}
        rivals = {
            e: n for n, e in reversed(list(enumerate(index.entity[near]))) if e not in namesakes
        }
        places = sorted(rivals.values())[:_RIVALS]
        if len(places) == _RIVALS and -1 < best[at] < cosines[at, places[0]] + _EASY:
            candidates = [closest[at], *near[places]]
            groups.append((index.text[row], [passage(index, int(each)) for each in candidates]))
    return groups
