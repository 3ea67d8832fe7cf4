"""Fits the weights of `kblink.match`, from zero and on data under open licences, and writes them.

The phrases are the synonyms of WordNet, PATO, PhySH and YSO, their names with random changes, the
names of entities that are hidden, for their parents, and the descriptions in `descriptions.tsv`,
which a language model wrote and labelled.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
import polars as pl
from scipy.optimize import minimize

from benchmarks import harness
from benchmarks.default_weights import fitted_features, penalised_loss
from benchmarks.weight_sets import TuningSet, described_words, hiding, scored
from kblink.engine.channels import feature_named
from kblink.engine.ranking import open_ranker
from kblink.engine.ranking.examples import PhraseExample, text_examples
from kblink.engine.ranking.ranker import descriptiveness, expects_descriptions
from kblink.index.texts import TextIndex
from kblink.kb.entities import NIL
from kblink.results import Query
from kblink.serving.untrained import untrained_answerer

_SOURCES = (
    "wordnet30",
    "pato/pato-base.obo.gz",
    "physh/physh_skos_compat.ttl.gz",
    "yso/yso-archaeology.ttl",
)
_PHRASES, _ABSENT, _PULL = 1500, 0.15, 0.3
_NEVER_AGAINST = ("phrase_in_", "name_in_phrase")
"""Synonyms are chosen to differ from names, and would teach that shared words mislead."""
_SYNONYM = pl.col("kind").is_in(["exact", "related"])


def tuning_sets(data: Path) -> Iterator[TuningSet]:
    for source in _SOURCES:
        answerer = untrained_answerer(data / "kbs" / source, {})
        index = answerer.engine.index
        half = pl.int_range(pl.len()).shuffle(0) % 2 == 0
        for name, hidden in (
            ("half", _SYNONYM & half),
            ("one name", pl.col("kind") != "preferred"),
        ):
            hiding_index = hiding(index, hidden)
            # A synonym that is another entity's name teaches only that names mislead.
            shown = index.rows.filter(~hidden)["text"].str.to_lowercase().implode()
            asked = index.rows.filter(
                hidden & _SYNONYM, ~pl.col("text").str.to_lowercase().is_in(shown)
            )
            yield scored(f"{source}, {name}", hiding_index, text_examples(asked, _PHRASES))
        yield scored(f"{source}, changed", index, text_examples(changed_names(index.rows)), 3.0)
        yield narrower_phrases(source, index)
        if source == _SOURCES[0]:
            yield from described_words(index)


def narrower_phrases(source: str, index: TextIndex) -> TuningSet:
    """People often say more than any entity does, and the nearest broader one is then right."""
    entities, random = index.entities, Random(0)
    leaves = [
        e for e, parents in enumerate(entities.parents) if parents and not entities.children[e]
    ]
    gone = random.sample(leaves, min(_PHRASES, len(leaves) // 3))
    examples = [
        PhraseExample(Query(entities.names[e]), frozenset(entities.parents[e])) for e in gone
    ]
    return scored(f"{source}, narrower", hiding(index, pl.col("entity").is_in(gone)), examples)


def changed_names(rows: pl.DataFrame) -> pl.DataFrame:
    """Names as people write them: with words added, lost, moved or misspelt, or inside a list."""
    names, random = rows.filter(kind="preferred"), Random(0)
    texts = names["text"].to_list()
    chosen = names.sample(min(_PHRASES, len(names)), seed=0)

    def changed(name: str) -> str:
        words = name.split()
        for change in random.sample(["add", "add", "lose", "move", "misspell", "list"], 2):
            at, other = random.randrange(len(words)), random.choice(texts).split()
            if change == "add":
                words.insert(random.choice([0, len(words)]), random.choice(other))
            elif change == "lose" and len(words) > 2:
                del words[at]
            elif change == "move":
                words.append(words.pop(at))
            elif change == "misspell":
                letter = random.randrange(len(words[at]))
                words[at] = words[at][:letter] + random.choice("aeinrst") + words[at][letter + 1 :]
            elif change == "list":
                words = [*words[:-1], f"{words[-1]},", random.choice(other)]
        return " ".join(words)

    return chosen.with_columns(text=pl.Series(list(map(changed, chosen["text"]))))


def fit(sets: list[TuningSet]) -> dict[str, list[float]]:
    free = fitted_features(["encoder"])
    zeros, parts = dict.fromkeys([*free, open_ranker.NIL_WEIGHT], (0.0, 0.0)), []
    for each in sets:
        training = each.labelled.with_answers_removed(_ABSENT)
        batch = training.batch
        logits = open_ranker.open_ranker(zeros, each.channels, each.index).linear(batch)
        share = descriptiveness(batch)[:, None] * expects_descriptions(each.channels, each.index)
        columns = np.column_stack([*map(batch.feature, free), batch.entity == NIL])
        columns = np.hstack([columns * (1 - share), columns * share]).astype(np.float32)
        parts.append(
            (batch, training.targets, columns, logits, each.share * 150 / max(300, len(training)))
        )
    bounds = [
        (0 if feature_named(f).similarity or f.startswith(_NEVER_AGAINST) else None, None)
        for f in free
    ] + [(None, None)]
    start = np.zeros(2 * len(zeros))
    found = minimize(
        penalised_loss, start, (parts, _PULL), jac=True, bounds=bounds * 2, options={"maxiter": 200}
    )
    return dict(zip(zeros, found.x.round(1).reshape(2, -1).T.tolist(), strict=True))


def main() -> None:
    weights = fit(list(tuning_sets(harness.parser(__doc__, []).parse_args().data)))
    lines = ",\n".join(f" {json.dumps(name)}: {pair}" for name, pair in weights.items())
    Path(open_ranker.__file__).with_name("open_weights.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
