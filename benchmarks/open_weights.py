"""Fits the weights of `kblink.match`, on data under open licences, and writes them.

The phrases are the synonyms of WordNet, PATO, PhySH and YSO, their names with random changes, and
the descriptions in `descriptions.tsv`, which a language model wrote and labelled.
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
from kblink.engine.ranking.examples import text_examples
from kblink.engine.ranking.ranker import descriptiveness, expects_descriptions
from kblink.kb.entities import NIL
from kblink.serving.untrained import untrained_answerer

_SOURCES = (
    "wordnet30",
    "pato/pato-base.obo.gz",
    "physh/physh_skos_compat.ttl.gz",
    "yso/yso-archaeology.ttl",
)
_PHRASES, _ABSENT, _PULL = 1500, 0.15, 0.3
_START = {"characters_names": (6.0, 0.0), "words_names": (2.0, 0.0), "words_whole": (2.0, 0.0)}
"""Plain TF-IDF. No weight of a similarity may fall below it, and all others start at zero."""
_UNUSED = ("name_length", "children")
"""They would learn which entities of these KBs have synonyms."""
_NEVER_AGAINST = ("phrase_in_", "name_in_phrase")
"""Synonyms are chosen to differ from names, and would teach that shared words mislead."""
_SYNONYM = pl.col("kind").is_in(["exact", "related"])


def tuning_sets(data: Path) -> Iterator[TuningSet]:
    for source in _SOURCES:
        answerer = untrained_answerer(data / "kbs" / source, {})
        index = answerer.engine.index
        hidden = _SYNONYM & (pl.int_range(pl.len()).shuffle(0) % 2 == 0)
        # A synonym that is another entity's name teaches only that names mislead.
        shown = index.rows.filter(~hidden)["text"].str.to_lowercase().implode()
        asked = index.rows.filter(hidden, ~pl.col("text").str.to_lowercase().is_in(shown))
        yield scored(f"{source}, half", hiding(index, hidden), text_examples(asked, _PHRASES))
        yield scored(f"{source}, changed", index, text_examples(changed_names(index.rows)), 3.0)
        if source == _SOURCES[0]:
            yield from described_words(index)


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
    start, parts = dict.fromkeys([*free, open_ranker.NIL_WEIGHT], (0.0, 0.0)) | _START, []
    for each in sets:
        training = each.labelled.with_answers_removed(_ABSENT)
        batch = training.batch
        logits = open_ranker.open_ranker(start, each.channels, each.index).linear(batch)
        share = descriptiveness(batch)[:, None] * expects_descriptions(each.channels, each.index)
        columns = np.column_stack([*map(batch.feature, free), batch.entity == NIL])
        columns = np.hstack([columns * (1 - share), columns * share]).astype(np.float32)
        parts.append(
            (batch, training.targets, columns, logits, each.share * 150 / max(300, len(training)))
        )
    is_positive = {f: feature_named(f).similarity or f.startswith(_NEVER_AGAINST) for f in free}
    bounds = [(0, 0) if f in _UNUSED else (0 if is_positive[f] else None, None) for f in free]
    change = minimize(
        penalised_loss,
        np.zeros(2 * len(start)),
        (parts, _PULL),
        jac=True,
        bounds=[*bounds, (None, None)] * 2,
        options={"maxiter": 200},
    ).x
    weights = np.array([*start.values()]) + change.reshape(2, -1).T
    return dict(zip(start, weights.round(1).tolist(), strict=True))


def main() -> None:
    weights = fit(list(tuning_sets(harness.parser(__doc__, []).parse_args().data)))
    lines = ",\n".join(f" {json.dumps(name)}: {pair}" for name, pair in weights.items())
    Path(open_ranker.__file__).with_name("open_weights.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    main()
