from math import log

import polars as pl
import pytest

from kblink.settings.mapping import Features, Holdout
from kblink.space.features import tfidf
from kblink.space.texts import hold_out

TEXTS = pl.DataFrame(
    {"entity_id": ["a", "a", "b", "c"], "text": ["Back pain", "pains", "low back pain", "Itch"]}
)


def weights(**settings):
    return {(e, feature): w for e, feature, w in tfidf(TEXTS, Features(**settings)).iter_rows()}


def test_words_and_the_compounds_of_two_entities_are_weighted():
    assert weights() == pytest.approx(
        {
            ("a", "back"): log(2),
            ("a", "pain"): 2 * log(2),
            ("a", "back pain"): log(2),
            ("b", "low"): log(4),
            ("b", "back"): log(2),
            ("b", "pain"): log(2),
            ("b", "back pain"): log(2),
            ("c", "itch"): log(4),
        }
    )


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"compounds": False}, {"back", "pain", "low", "itch"}),
        ({"limit": 4}, {"back", "pain", "low", "itch"}),
        ({"limit": 2}, {"back", "pain"}),
    ],
)
def test_words_are_kept_before_compounds(settings, kept):
    assert {feature for _, feature in weights(**settings)} == kept


def many_texts(entities):
    kinds = ["preferred", "exact", "definition", "example"]
    rows = [(f"e{n}", f"{kind} of {n}", kind) for n in range(entities) for kind in kinds]
    return pl.DataFrame(rows, schema=["entity_id", "text", "kind"], orient="row")


def test_only_synonyms_and_definitions_are_held_out():
    held = hold_out(many_texts(2000), Holdout()).filter(pl.col("split") != "train")
    shares = {
        (kind, split): n / 2000 for kind, split, n in held.group_by("kind", "split").len().rows()
    }
    assert shares == pytest.approx(
        {
            ("exact", "tune"): 0.05,
            ("exact", "report"): 0.07,
            ("definition", "tune"): 0.05,
            ("definition", "report"): 0.07,
            ("definition", "graph-seen"): 0.02,
        },
        abs=0.015,
    )


def test_a_text_keeps_its_side_when_the_kb_grows():
    small, large = hold_out(many_texts(300), Holdout()), hold_out(many_texts(900), Holdout())
    assert small["split"].to_list() == large["split"].head(len(small)).to_list()
