"""DuckDB files as input, the SQL functions, and Arrow tables and relations in Python."""

from dataclasses import asdict
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pytest

from kblink import KblinkError

CLINIC = """
CREATE TABLE terms AS
FROM (VALUES (1, 'Fever', ['Pyrexia']), (2, 'Headache', [])) t(id, name, synonyms);
CREATE TABLE taught AS SELECT 'sore bonce' AS text, 2 AS entity_id;
CREATE SCHEMA ward;
CREATE TABLE ward."Visit notes" AS
FROM (VALUES (1, 'pyrexia', INTERVAL 2 DAY), (2, NULL, NULL), (3, 'sore bonce', NULL))
t(n, note, stay);
"""


@pytest.fixture
def clinic(tmp_path):
    with duckdb.connect(path := tmp_path / "clinic.duckdb") as connection:
        connection.execute(CLINIC)
    return path


@pytest.fixture(scope="module")
def kb(built):
    return built.open()


def test_a_file_holds_the_kb_its_labels_and_the_texts(place, clinic, tmp_path):
    labels = "--labels", clinic, "--labels-table", "taught"
    place.run(
        "add", "own", clinic, "--query", "FROM terms", *labels, "--profile=fast", "--task=map"
    )
    place.run("build")
    given = "--input", clinic, "--table", "ward.visit_notes", "--column", "note"
    place.run("map", "own", *given, "--output", tmp_path / "out.parquet")
    assert pl.read_parquet(tmp_path / "out.parquet")["n", "stay", "match_id"].rows() == [
        (1, "2 days", "1"), (2, None, None), (3, None, "2"),
    ]  # fmt: skip


def test_link_reads_a_query(copied, clinic):
    query = """SELECT 'Has ' || note AS text FROM ward."Visit notes" WHERE n = 1"""
    copied.run("link", "ail", "--input", clinic, "--query", query)
    assert copied.sql("SELECT mention, match_id FROM ail.links") == [("pyrexia", "AIL:40")]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("visits", "has no table 'visits'"),
        ("SELECT 1; DROP TABLE terms", "one SELECT"),
        ("SELECT nothing FROM terms", "nothing"),
        ("FROM 'other.csv'", "cannot be read"),
    ],
)
def test_a_faulty_query_is_refused(copied, clinic, query, cause):
    before = clinic.read_bytes()
    with pytest.raises(KblinkError, match=cause):
        copied.run("map", "ail", "--input", clinic, "--query", query)
    assert clinic.read_bytes() == before


def test_the_sql_functions_answer_as_python_does(kb):
    texts = ["no fever, has headache", None, "", "knee pain", "nothing here"]
    connection = duckdb.connect()
    kb.register(connection)
    kb.register(connection)
    query = "SELECT kblink_map(t), kblink_link(t) FROM unnest(?) AS texts(t)"
    for text, (mapped, linked) in zip(
        texts, connection.execute(query, [texts]).fetchall(), strict=True
    ):
        if text is None:
            assert (mapped, linked) == (None, None)
        else:
            assert mapped == asdict(kb.map(text))
            assert [k | {"match_parts": []} for k in linked] == list(map(asdict, kb.link(text)))


def test_the_sql_functions_take_many_chunks_and_a_prefix(kb):
    connection = duckdb.connect()
    kb.register(connection, "ail")
    query = """SELECT ail_map(['fever', NULL, 'ASD'][i % 3 + 1]).match_status, count(*)
        FROM range(4500) t(i) GROUP BY ALL"""
    assert dict(connection.sql(query).fetchall()) == {"accept": 1500, None: 1500, "review": 1500}


def test_an_arrow_table_keeps_its_own_types(kb):
    table = pa.table({"cost": [Decimal("1.50"), None], "Note": ["fever, insomnia", None]})
    mapped, linked = kb.map(table, column="note"), kb.link(table, column="note")
    assert mapped.select([0, 1]).equals(table)
    assert [len(parts) for parts in mapped["match_parts"].to_pylist()] == [2, 0]
    assert linked.select(["cost", "mention"]).to_pylist() == [
        {"cost": Decimal("1.50"), "mention": mention} for mention in ("fever", "insomnia")
    ]


def test_relations_join_with_the_tables_of_their_connection(kb, clinic):
    with duckdb.connect(clinic) as connection:
        first = kb.map(connection.sql("SELECT name AS text FROM terms"))
        second = kb.map(connection.sql("SELECT 'insomnia' AS text"))
        joined = first.join(connection.table("terms"), "text = name").order("id")
        assert joined.select("id, match_id").fetchall() == [(1, "AIL:40"), (2, "AIL:21")]
        second.create("kept")
        assert connection.sql("SELECT match_id FROM kept").fetchall() == [("AIL:11",)]


def test_a_relation_keeps_the_types_that_arrow_lacks(kb):
    others = "uuid() AS u, 'a'::ENUM('a') AS e, '01:00:00+02'::TIMETZ AS t, to_months(1) AS i"
    connection = duckdb.connect()
    given = connection.execute(f"CREATE TABLE t AS SELECT 'fever' AS text, {others}").table("t")
    for answered in (kb.map(given), kb.link(given)):
        assert answered.types[:5] == given.types
        assert not answered.select("text, u, e, t, i").except_(given).fetchall()


def test_link_takes_the_arrow_views_of_polars(kb):
    table = pa.table(pl.DataFrame({"text": ["none", "fever and insomnia"], "tags": [["a"], ["b"]]}))
    assert kb.link(table)["tags"].to_pylist() == [["b"], ["b"]]


def test_a_date_without_end_stays_text(copied, tmp_path):
    duckdb.connect(path := tmp_path / "open.duckdb").close()
    query = "SELECT 'fever' AS text, 'infinity'::DATE AS valid_to, DATE '2020-01-02' AS valid_from"
    printed = copied.run("map", "ail", "--input", path, "--query", query).stdout
    assert "fever,infinity,2020-01-02,AIL:40" in printed


def test_a_function_of_another_connection_is_not_replaced(kb):
    kb.register(connection := duckdb.connect())
    with pytest.raises(KblinkError, match="another prefix"):
        kb.register(connection.cursor())
