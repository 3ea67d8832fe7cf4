import json
from dataclasses import asdict, replace

import polars as pl
import pytest

from kblink.errors import KblinkError
from kblink.kb.model import EDGES
from kblink.labels.model import TABLE, Labels
from kblink.labels.read import read_labels
from kblink.operations.labels import build_labels
from kblink.settings import resolve
from kblink.tables.write import table_writer
from kblink.workspace.step import Step

MESSY = """text,start,end,candidates,entity_id,mention
fever,,,,HP:2|HP:11|HP:1,
a fever,2,7,HP:2|HP:404|HP:1,HP:8,fever
a fever,2,9,,HP:1,
table,,,,NIL,
later,,,,,
lost,,,,HP:404,
gone,,,,HP:9,
a fever,1,6,,HP:1,fever
,,,,HP:1,
"""


@pytest.fixture
def messy(tmp_path):
    (tmp_path / "messy.csv").write_text(MESSY)
    return tmp_path / "messy.csv"


def test_bad_rows_are_reported_and_do_not_stop_the_others(messy, entities):
    labels = read_labels(messy, entities)
    assert labels.table.schema == TABLE
    assert labels.table.select("row", "candidates", "entity_ids", "unknown").rows() == [
        (1, None, ["HP:2", "HP:1"], False),
        (2, ["HP:2", "HP:1"], ["HP:2"], False),
        (4, None, [], False),
        (6, None, [], True),
        (7, None, [], True),
        (8, None, ["HP:1"], False),
    ]
    assert labels.problems.select("row", "problem").rows() == [
        (2, "the label HP:8 is retired, and replaced by HP:2"),
        (2, "the candidate HP:404 is not in the KB"),
        (3, "the span 2-9 is outside its text of 7 characters"),
        (6, "the label HP:404 is not in the KB"),
        (7, "the label HP:9 is retired, with no replacement"),
        (8, "the span holds ' feve', not its mention 'fever'"),
        (9, "the text is missing"),
    ]
    assert labels.unlabelled == 1


@pytest.mark.parametrize(
    ("written", "found"),
    [
        ("D1", "MESH:D1"),
        ("mesh:D1", "MESH:D1"),
        ("MESH:8", None),
        ("OMIM:42", None),
        ("7", None),
        ("8", "HP:8"),
        ("MP:1", None),
        ("HP_1", "HP:1"),
        ("http://purl.obolibrary.org/obo/HP_2", "HP:2"),
        ("http://purl.obolibrary.org/obo/MP_2", None),
        ("http://example.org/other/2", None),
        ("http://snomed.info/id/42", "42"),
    ],
)
def test_another_spelling_counts_only_if_it_can_mean_one_entity(entities, written, found):
    assert entities.find(written) == found


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,code\na,b\n", "column 'entity_id'.*'text', 'code'"),
        ("a,b,entity_id\na,b,c\n", "column 'text'"),
        ("text,entity_id\na,4.5E+17\n", r"bad\.csv: The id 4\.5E\+17"),
    ],
)
def test_a_file_that_is_not_labels_is_refused(tmp_path, entities, content, message):
    (tmp_path / "bad.csv").write_text(content)
    with pytest.raises(KblinkError, match=message):
        read_labels(tmp_path / "bad.csv", entities)


def test_escaped_output_reads_back_as_it_was(tmp_path, entities):
    with table_writer(tmp_path / "out.csv") as write:
        write(pl.DataFrame({"text": ["-ve"], "match_status": ["review"], "entity_id": ["42"]}))
    assert read_labels(tmp_path / "out.csv", entities).table["text"].item() == "-ve"


def test_the_step_counts_and_checks(tmp_path, messy, entities):
    entities._all.write_parquet(tmp_path / "entities.parquet")
    EDGES.to_frame().write_parquet(tmp_path / "edges.parquet")
    step = Step(
        resolve({"sources": ["kb.csv"]}), {"entities": tmp_path}, tmp_path, tmp_path, files=[messy]
    )

    summary = build_labels(step)
    assert json.loads(json.dumps(asdict(summary)))["facts"] == {
        **{"phrases": 4, "mentions": 2, "nil": 1, "unlabelled": 1, "problems": 7, "decisions": 0},
        **{"differing_mentions": 1, "retired_ids": 2, "unusable_rows": 2},
        **{"unknown_candidates": 1, "unknown_labels": 1},
    }
    assert not summary.checks["usable"].passed
    assert "row 3: the span 2-9" in summary.checks["usable"].description
    stored = Labels.load(tmp_path)
    assert (stored.table.height, stored.problems.height, stored.unlabelled) == (6, 7, 1)

    for rows, passed in [("fever,HP:1\n", True), ("fever,\n", False), ("", False)]:
        messy.write_text("text,entity_id\n" + rows)
        assert build_labels(step).checks["usable"].passed == passed
    assert build_labels(replace(step, files=[])).checks["usable"].passed
    assert Labels.load(tmp_path).table.is_empty()
