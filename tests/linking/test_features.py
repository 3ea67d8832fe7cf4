"""The features that only labels give a weight."""

import numpy as np
import pytest

from kblink.kernels.positions import first_positions
from kblink.models.k_ned.features import labelled_columns
from kblink.results import Query

FILMS = [
    {"id": "old", "name": "Night Tide", "description": "A 1961 film by Ansel Vorn."},
    {"id": "new", "name": "Night Tide", "description": "A 2019 film about Vorn and Ansel."},
    {"id": "port", "name": "Harbor", "parents": ["old"], "popularity": 99},
    {"id": "bay", "name": "Harbor", "parents": ["new"]},
]


@pytest.fixture(scope="module")
def films(build, arts):
    kb, labels = arts
    return build(kb + FILMS, labels, **{"linking.coherence": True})


def features_of(built, text):
    """Each feature's value for the old film, the new one and NIL."""
    query = Query(text, start=0, end=10, candidates=("old", "new"))
    (scored,) = built.engine.disambiguator.score([built.engine.marked_mention(query)])
    columns = labelled_columns(scored.features, built.settings.linking)
    return {column.name: column.values for column in columns}


def test_a_word_is_found_where_it_first_stands():
    words, texts = np.array([[3, 1, 2], [3, 1, 2]]), np.array([[1, 3, 1, 0], [2, 0, 0, 0]])
    assert first_positions(words, texts, 4).tolist() == [[1, 0, -1], [-1, -1, 0]]


def test_a_year_and_a_name_tell_namesakes_apart(films):
    found = features_of(films, "Night Tide (1961), with Ansel Vorn")
    for name in ("shared number", "shared pair of words"):
        assert (found[name] > 0).tolist() == [True, False, False]
    assert (found["other number"] > 0).tolist() == [False, True, False]


def test_another_mention_speaks_for_what_its_likelier_entity_is_linked_to(films):
    links = features_of(films, "Night Tide and Harbor")["collective links"]
    assert links**2 == pytest.approx([100 / 101, 1 / 101, 0], abs=1e-5)
    assert not features_of(films, "Night Tide alone")["collective links"].any()


def test_without_labels_there_are_none(build):
    assert features_of(build(FILMS), "Night Tide (1961)") == {}
