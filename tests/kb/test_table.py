import polars as pl
import pytest

from kblink.errors import KblinkError
from kblink.kb.read import read_kb
from kblink.settings.reading import Reading

LONG = "123456789012345678"


def test_every_column(samples):
    ingested = read_kb([samples / "tools.csv"])
    kb = ingested.kb
    assert kb.entities.select("entity_id", "name", "types", "popularity").rows() == [
        ("007", "tool", ["thing"], 1200),
        (LONG, "NA", ["metal", "thing"], 0.5),
        ("9", "clé", [], None),
    ]
    synonyms = kb.names.filter(kind="exact")["text"].to_list()
    assert synonyms == ["implement", "utensil", "null", "spanner", "wrench"]
    assert kb.descriptions.rows() == [("007", "Something held, to do work", "definition", None)]
    assert kb.edges.rows() == [(LONG, "cuts", "9"), (LONG, "is_a", "007"), ("9", "is_a", "007")]
    assert ingested.skipped == {"edges that leave the KB": 1}


@pytest.mark.parametrize(
    ("name", "method"),
    [("a.parquet", "write_parquet"), ("a.xlsx", "write_excel"), ("a", "write_ndjson")],
)
def test_other_containers(samples, tmp_path, rows, name, method):
    getattr(pl.read_csv(samples / "tools.csv", infer_schema=False), method)(tmp_path / name)
    assert rows(read_kb([tmp_path / name]).kb) == rows(read_kb([samples / "tools.csv"]).kb)


def test_native_lists_and_numeric_ids(write):
    lines = (
        '{"id": 1, "name": "a", "relations": [{"predicate": "near", "object": 2}]}\n'
        '{"id": 2, "name": "b|c", "synonyms": ["d|e"], "parents": [1], "relations": []}\n'
    )
    kb = read_kb([write("a.jsonl", lines)]).kb
    assert kb.names["text"].to_list() == ["a", "b|c", "d|e"]
    assert kb.edges.rows() == [("1", "near", "2"), ("2", "is_a", "1")]


def test_lists_as_pandas_writes_them(write):
    text = "id,name,relations\n1,a,\"[{'predicate': 'near', 'object': '2'}]\"\n2,b,[]\n"
    assert read_kb([write("a.csv", text)]).kb.edges.rows() == [("1", "near", "2")]


def test_an_untidy_export(write):
    text = "Our terms\r\n\r\n ID ;Name;Owner\r\n 1 ;café;me\r\n1;bistro;\r\n;lost;\r\n2;;you\r\n"
    ingested = read_kb([write("a.txt", text.encode("cp1252"))], options=Reading(encoding="cp1252"))
    assert ingested.kb.names.rows() == [
        ("1", "café", "preferred", None),
        ("1", "bistro", "exact", None),
    ]
    assert ingested.skipped == {
        "columns that a KB does not have": 1,
        "entities without a name": 1,
        "rows without an id": 1,
    }
    assert "Owner" in ingested.warnings[0]
    assert "several names" in ingested.warnings[1]


def test_an_overlong_name_is_skipped_alone(write):
    ingested = read_kb([write("a.csv", f"id,name,synonyms\n1,a,{'b' * 2001}|c\n")])
    assert ingested.kb.names["text"].to_list() == ["a", "c"]
    assert ingested.skipped == {"names over 2,000 characters": 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("code,name\n1,a\n", "no column 'id'; it has code, name"),
        ("id,name\n", "no active entity"),
        ("id,name\n4.5E+17,a\n", r"4\.5E\+17"),
        ("id,name,popularity\n1,a,high\n", "popularity of '1' is 'high'"),
        ("id,name,relations\n1,a,near 2\n", "relations of '1'"),
    ],
)
def test_refusals(write, text, message):
    with pytest.raises(KblinkError, match=message):
        read_kb([write("a.csv", text)])


def test_a_table_retires_entities(tmp_path):
    source = tmp_path / "kb.csv"
    source.write_text("id,name,Active,replaced by\na,Axe,TRUE,\nb,Adze,no,\nc,Hatchet,,a\n")
    entities = read_kb([source]).kb.entities
    assert entities["active", "replaced_by"].rows() == [(True, []), (False, []), (False, ["a"])]
    source.write_text("id,name,active\na,Axe,perhaps\n")
    with pytest.raises(KblinkError, match="'a' is 'perhaps'"):
        read_kb([source])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2", ""], [1.5, 2, None]),
        (["1.200", "0,125"], [1200, 0.125]),
        (["1,200", "2,5"], [1.2, 2.5]),
        (["1,200", "2.5"], [1200, 2.5]),
        (["1,200,000", "1 200", "1e3"], [1_200_000, 1200, 1000]),
        (["1.200", "3"], [1.2, 3]),
        (["3", "1,200"], "'1' is '1,200'. Its comma may"),
        (["1.5", "1,5"], "'1' is '1,5'.*one decimal mark"),
    ],
)
def test_a_popularity_with_either_decimal_mark(write, cells, expected):
    path = write(
        "a.csv", "id;name;popularity\n" + "".join(f"{n};a;{c}\n" for n, c in enumerate(cells))
    )
    if isinstance(expected, str):
        with pytest.raises(KblinkError, match=expected):
            read_kb([path])
    else:
        assert read_kb([path]).kb.entities["popularity"].to_list() == expected


def test_another_programs_database_in_a_folder_is_passed_over(write):
    write("kb/Thumbs.db", b"SQLite format 3\0")
    assert len(read_kb([write("kb/a.csv", "id,name\n1,Saw\n").parent]).kb.entities) == 1
