"""Fit the ranker's default weights for descriptions, with the encoder and without it.

Run it after `benchmarks.mapping`, whose builds it reads, and copy the result into the channels.
It uses no test file. A language model wrote and labelled `descriptions.tsv`.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import minimize

from benchmarks import harness
from kblink.kb.entities import Entities
from kblink.labels.model import Labels
from kblink.mapping.channels import CHANNELS
from kblink.mapping.index import View, index_rows
from kblink.mapping.lessons import Example, labelled_examples, lesson_of, text_examples
from kblink.mapping.ranker import FEATURES, Ranker, descriptiveness
from kblink.mapping.ranker_training import Lesson
from kblink.mapping.slate import NIL, Search
from kblink.results import Query
from kblink.space.texts import NAMES, TUNE, held_out, load_texts
from kblink.workspace.config import Workspace
from kblink.workspace.step import Step

_CHANNELS = [name for name in CHANNELS if name not in ("anchors", "ms_lstm")]
_FITTED = ("characters", "encoder", "words", "priors")
_PULL = 0.02
"""Towards the present weights."""
SHARES = {"descriptions": 2.0, "HPO's definitions": 0.5, "lay terms": 1.0}


def lessons_of(runs: Path, task: str) -> dict[str, Lesson]:
    workspace = Workspace.find(runs / "mapping" / task)
    built = workspace.store(task).inputs(["entities", "texts", "encoder", "dev_labels"], "")
    outputs = {name: output.folder for name, output in built.items()}
    entities, texts = Entities.load(outputs["entities"]), load_texts(outputs["texts"])
    rows = index_rows(texts)
    with tempfile.TemporaryDirectory() as folder:
        outputs["mapper"] = Path(folder)
        for name in _CHANNELS:
            CHANNELS[name].store(Step(workspace.settings(task), outputs, *[Path(folder)] * 2), rows)

        def lesson(examples: list[Example], hide: bool) -> Lesson:
            search = Search(View(outputs, entities, rows, hide), _CHANNELS)
            return lesson_of(examples, search, True, print)

        if task == "reverse_dictionary":
            return {"descriptions": lesson(described_words(texts), False)}
        definitions = text_examples(held_out(texts, TUNE).filter(kind="definition"), 600)
        dev = labelled_examples(Labels.load(outputs["dev_labels"]).table, entities, 800)
        return {"HPO's definitions": lesson(definitions, True), "lay terms": lesson(dev, False)}


def described_words(texts: pl.DataFrame) -> list[Example]:
    """Any synset of the word is right."""
    names = texts.filter(pl.col("kind").is_in(NAMES)).with_columns(
        pl.col("text").str.to_lowercase()
    )
    table = pl.read_csv(Path(__file__).with_name("descriptions.tsv"), separator="\t")
    return [
        Example(Query(description), frozenset(names.filter(text=word)["entity"]))
        for word, description in table.rows()
    ]


def fit(
    lessons: dict[str, Lesson],
    channels: list[str],
    uses: Callable[[np.ndarray], np.ndarray] = np.ones_like,
) -> Ranker:
    """`uses` picks the phrases to fit on, by their positions."""
    start = Ranker.default(channels)
    free = [f for c in _FITTED if c in channels for f in CHANNELS[c].features if "label" not in f]
    present = np.array([*(start.weights[f][1] for f in free), start.nil[1]])
    parts = []
    for name, whole in lessons.items():
        lesson = whole.without(sorted({*_CHANNELS} - {*channels})).with_answers_removed(0.08)
        slate = lesson.slate
        columns = np.column_stack([*map(slate.feature, free), slate.entity == NIL])
        columns *= descriptiveness(slate)[:, None]
        weight = uses(slate.phrase) * SHARES[name] * 150 / len(lesson)
        parts.append((slate, lesson.targets, columns, start.linear(slate), weight))

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = _PULL * change @ change, 2 * _PULL * change
        for slate, targets, columns, logits, weight in parts:
            probability = slate.softmax(logits + columns @ change)
            on_target = slate.total(probability * targets) + 1e-300
            value -= (weight * np.log(on_target))[slate.starts].sum()
            gradient += (weight * probability * (1 - targets / on_target)) @ columns
        return value, gradient

    # More similarity must never count against a candidate.
    lowest = [-w if FEATURES[f].similarity else None for f, w in zip(free, present, strict=False)]
    bounds = [(low, None) for low in [*lowest, None]]
    change = minimize(loss, 0 * present, method="L-BFGS-B", jac=True, bounds=bounds).x
    *weights, nil = (present + change).round(1).tolist()
    fitted = {f: (start.weights[f][0], weight) for f, weight in zip(free, weights, strict=True)}
    return Ranker(start.weights | fitted, (start.nil[0], nil))


def main() -> None:
    runs = harness.parser(__doc__, []).parse_args().runs
    lessons = lessons_of(runs, "hpo_lay") | lessons_of(runs, "reverse_dictionary")
    long, alone = (fit(lessons, [c for c in _CHANNELS if c != out]) for out in (None, "encoder"))
    rows = [[f, w[1], alone.weights.get(f, "––")[1]] for f, w in long.weights.items()]
    harness.print_markdown(
        ["feature", "long", "alone"], [*rows, ["NIL", long.nil[1], alone.nil[1]]]
    )


if __name__ == "__main__":
    main()
