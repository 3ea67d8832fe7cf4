import gzip
import io
import json
import sys
import zipfile
from datetime import date, time, timedelta
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from kblink.errors import KblinkError
from kblink.tables import lines
from kblink.tables.columns import as_lists, as_strings
from kblink.tables.read import read_batches, read_table
from kblink.tables.texts import TEXTS_COLUMNS, read_queries
from kblink.tables.write import table_writer

ROWS = [("007", "Folie à deux"), ("450000000000000123", "fever, high"), ("null", "NA")]
CLEAN = 'id,text\n007,Folie à deux\n450000000000000123,"fever, high"\nnull,NA\n'
SEMICOLONS = "id;text\n007;Folie à deux\n450000000000000123;fever, high\nnull;NA\n"


@pytest.fixture
def read(tmp_path):
    def read(content, name="t.csv", expect=TEXTS_COLUMNS, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, expect=expect, **options)

    return read


def workbook(**sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


@pytest.mark.parametrize("expect", [TEXTS_COLUMNS, ()])
@pytest.mark.parametrize("name", ["t.csv", "t.TSV"])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        "sep=;\n" + SEMICOLONS,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n" * 99 + CLEAN.replace("\n", "\n\n,\n"),
        "Monthly export\n\n" + CLEAN,
        "Export, March;\n;\n" + SEMICOLONS,
        CLEAN.replace("\n", ",,\n"),
        'id, text\n007, Folie à deux\n450000000000000123, "fever, high"\nnull, NA',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content, name, expect):
    table = read(content, name, expect)
    assert (table.columns, table.rows()) == (["id", "text"], ROWS)


@pytest.mark.parametrize(
    ("content", "name", "texts"),
    [
        ("start\n\nfever, high\ntext\n", "t.txt", ["start", "fever, high", "text"]),
        ("fever, high\ncough, dry\n", "t.txt", ["fever, high", "cough, dry"]),
        ("pain\n2,4-D\n1,2-diol\n", "t.txt", ["pain", "2,4-D", "1,2-diol"]),
        ('"big" toe\n"open\n', "t.txt", ['"big" toe', '"open']),
        ("Text\nfever\n", "t.txt", ["fever"]),
        ("id\ttext\n1\tfever\n", "t.txt", ["fever"]),
        ('text\nfever, high\n""\n\n"a, b"\n', "t.csv", ["fever, high", "", "a, b"]),
        ("phrase\nfever\ntext\ncontext\n", "t.csv", ["fever", "text", "context"]),
        ("Monthly export\ntext\nfever\n", "t.csv", ["fever"]),
        ('id,text\n1,\n2,"two\r\nlines"\n3\n', "t.csv", ["", "two\r\nlines", ""]),
        ('text,id\n"big" toe,1\n5" cut,2\n', "t.csv", ['"big" toe', '5" cut']),
        ('text\tid\n"open\t1\nfever\t2\n', "t.tsv", ['"open', "fever"]),
        ("id,text,source,moment\n2,headache,text,end\n", "t.csv", ["headache"]),
        ("id,text,source,moment\n\nb,headache,text,end\n", "t.csv", ["headache"]),
        (",text,source\n0,text,end\n", "t.csv", ["text"]),
        ("id;text\n1;a,text,end\n2;b\n", "t.csv", ["a,text,end", "b"]),
        ("Start,May,End,June\nid,text,context,n\n1,fever,,2\n", "t.csv", ["fever"]),
        ("text\nfever\ntext, end\n", "t.csv", ["fever", "text, end"]),
        ('text\n"bad back\nMS\nnail 5"\n', "t.csv", ['"bad back', "MS", 'nail 5"']),
        ('text\n"bad back\nMS\n"a, b"\n"open', "t.csv", ['"bad back', "MS", "a, b", '"open']),
        ('text\n"two\nlines"\n"BP\n120"\n', "t.csv", ["two\nlines", "BP\n120"]),
        ('text\r\n"BP\n120"\r\n', "t.csv", ["BP\n120"]),
        ("text\nfever\n  \ncough\n", "t.csv", ["fever", "cough"]),
        ("2,4-D\n1,2-diol\n", "t.txt", ["2,4-D", "1,2-diol"]),
        ("pain,back\nfever,high\n", "t.txt", ["pain,back", "fever,high"]),
        ("fever\ncough\nfree,text\n", "t.txt", ["fever", "cough", "free,text"]),
        ('[\n {"text": "a"},\n {"text": "b"}\n]', "t.json", ["a", "b"]),
        ("", "t.csv", []),
        ("id,text\n", "t.csv", []),
    ],
)
def test_no_phrase_is_lost_or_invented(read, content, name, texts):
    assert [query.text for query in read_queries(read(content, name))] == texts


def test_a_data_row_is_not_taken_for_a_header_that_names_no_text(read):
    assert read("id,phrase,source,moment\n2,headache,text,end\n").columns[1] == "phrase"


def test_a_column_is_found_whether_or_not_its_accents_are_composed(read):
    table = read("n;Sympto\u0302me\n1;fever\n", "t.txt", expect=["Symptôme"])
    assert read_queries(table, "Symptôme")[0].text == "fever"


def test_repeated_and_missing_names_are_made_distinct(read):
    table = read(",note,note,note_2,text,\n0,a,b,c,d,e\n")
    assert table.columns == ["column_1", "note", "note_3", "note_2", "text", "column_6"]
    assert read(",phrase\n0,fever\n1,cough\n").rows() == [("0", "fever"), ("1", "cough")]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN.encode("cp1252"), "t.csv", "--encoding"),
        (CLEAN.encode("utf-16"), "t.csv", "--encoding"),
        ("text\nfever".encode("utf-16-le"), "t.csv", "--encoding"),
        ("\nid,text\n1,a\n2,fever, high\n", "t.csv", "line 4: 3 cells"),
        ('id,text\n1,a\n2,"fever\n3,b\n', "t.csv", "line 3: a quote"),
        ("text,text\na,b\n", "t.csv", "two columns called 'text'"),
        ('{"text": "a"}\n{"text": \n', "t.jsonl", "line 2: not valid JSON"),
        ('[{"text": "a"},', "t.json", "not valid JSON"),
        ('["a"]\n', "t.jsonl", "line 1: not a JSON object"),
        ('{"a":' + "[" * 40 + "]" * 40 + "}", "t.jsonl", "levels deep"),
        ('{"a":' + "[" * 9999, "t.jsonl", "levels deep"),
        (json.dumps(dict.fromkeys(range(1001))), "t.jsonl", "over 1,000 keys"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "t.csv.gz", "cut short"),
        (CLEAN, "t.xlsx", "not a readable XLSX"),
        (CLEAN, "t.parquet", "not a readable Parquet"),
        (CLEAN, "t.pdf", "not a table format"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_is_refused_with_its_cause(read, content, name, message):
    with pytest.raises(KblinkError, match=message):
        read(content, name)


def test_another_encoding_can_be_named(read):
    assert read(CLEAN.encode("cp1252"), encoding="cp1252").rows() == ROWS
    assert read(CLEAN.encode("utf-16"), encoding="utf-16").rows() == ROWS
    with pytest.raises(KblinkError, match="not a text encoding"):
        read(CLEAN, encoding="rot13")


def test_an_over_long_row_is_refused_alone_and_an_endless_line_quickly(read, monkeypatch):
    content = f"id,text\n1,{'x' * 200_000}\n2,fever\n"
    long, short = read_queries(read(content))
    assert "longer than the limit" in long
    assert short.text == "fever"
    monkeypatch.setattr(lines, "MAX_LINE", 1_000)
    with pytest.raises(KblinkError, match="line 2: over 1,000"):
        read(content)


@pytest.mark.parametrize("content", ["a\nb\n", "id,text\n1,a\n2,b", '{"text":"a"}\n{"text":"b"}'])
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
    assert read_table(Path("-"), expect=["text"])["text"].to_list() == ["a", "b"]
    assert not sys.stdin.closed


def test_batches_arrive_before_the_end_is_read(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("id,text\n" + "1,a\n" * 30_000 + "1,a,surplus\n")
    batches = read_batches(path, size=100)
    assert next(batches).height == 100
    with pytest.raises(KblinkError, match="line 30002"):
        list(batches)


def test_json_lines_have_one_schema_and_keep_every_digit(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_text(
        '{"id": 450000000000000123, "tags": "a|b", "text": "cut \\ud83d"}\n\n'
        '{"id": 1.5, "tags": ["c|d"], "late": {"n": 1}}\n'
    )
    first, second = read_batches(path, size=1)
    assert first.schema == second.schema
    table = pl.concat([first, second])
    assert table["id"].to_list() == ["450000000000000123", "1.5"]
    assert as_lists(table["tags"]).to_list() == [["a", "b"], ["c|d"]]
    assert table.select("text", "late").rows() == [("cut \ufffd", None), (None, {"n": 1})]


def test_xlsx_cells_keep_their_values(read):
    rows = [
        ["Monthly export"],
        [],
        ["text", "code", "count", "dose", "day", "seen"],
        ["NA", "007", 1, 0.1234567891234, date(2024, 2, 1), True],
        [],
        [None, 12, 2, 1e-12, None, False],
        ["null", "NA", None, None, None, None],
    ]
    assert read(workbook(Sheet=rows), "t.xlsx").rows() == [
        ("NA", "007", 1, 0.1234567891234, date(2024, 2, 1), True),
        (None, "12", 2, 1e-12, None, False),
        ("null", "NA", None, None, None, None),
    ]


@pytest.mark.parametrize("extension", ["xlsx", "parquet"])
def test_xlsx_durations_survive_from_input_to_output(read, tmp_path, extension):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        hours, clock = (book.add_format({"num_format": f}) for f in ("[h]:mm", "hh:mm"))
        sheet.write_row("B3", ["text", "long", "short", "clock", "mixed", "or clock"])
        sheet.write_row("B4", ["a", 1.125, 0.25, None, 1.125], hours)
        sheet.write_row("B5", ["b", 70.5, 0, None, "unknown", "noon"], hours)
        for cell in ("E4", "G4"):
            sheet.write(cell, 0.25, clock)
    with table_writer(tmp_path / f"out.{extension}") as write:
        write(read(content.getvalue(), "t.xlsx"))
    assert read_table(tmp_path / f"out.{extension}").rows() == [
        ("a", timedelta(hours=27), timedelta(hours=6), time(6), "27:00:00", "06:00:00"),
        ("b", timedelta(days=70.5), timedelta(0), None, "unknown", "noon"),
    ]


@pytest.mark.parametrize("other", [12, "HP:1"])
def test_an_id_that_a_spreadsheet_rounded_is_refused_by_name(read, other):
    table = read(workbook(Sheet=[["id"], [other], [4.5e17]]), "t.xlsx")
    with pytest.raises(KblinkError, match=r"4\.5E\+17"):
        as_strings(table["id"])


def test_the_sheet_is_evident_or_must_be_named(read):
    notes, data = [["Read me"], ["Nothing here"]], [["text"], ["fever"]]
    assert read(workbook(Empty=[], Notes=notes, Data=data), "t.xlsx").item() == "fever"
    both = workbook(March=[["text"], ["cough"]], April=data)
    assert read(both, "t.xlsx", sheet="april").item() == "fever"
    for sheet in (None, "May"):
        with pytest.raises(KblinkError, match="'March', 'April'"):
            read(both, "t.xlsx", sheet=sheet)


def test_a_workbook_that_would_fill_the_memory_is_refused(read):
    sparse, packed = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(sparse) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "text")
        sheet.write("CA1048576", "stray")
    with pytest.raises(KblinkError, match="row 1,048,576"):
        read(sparse.getvalue(), "t.xlsx")
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(65 * 2**20))
    with pytest.raises(KblinkError, match="expands"):
        read(packed.getvalue(), "t.xlsx")


@pytest.mark.parametrize(
    ("name", "sheet", "column", "count", "first"),
    [
        ("UK_Biobank_master_file.tsv", None, "zooma query", 1565, "Vascular disorders"),
        ("PsyTAR_dataset.xlsx", "ADR_Mapped", "ADRs", 4813, "extreme weight"),
    ],
)
def test_published_tables_read_as_they_are(shared_data, name, sheet, column, count, first):
    table = read_table(shared_data / "corpora" / name, expect=[column], sheet=sheet)
    queries = read_queries(table, column)
    assert len(queries) == count
    assert queries[0].text.startswith(first)


def test_a_damaged_name_inside_a_parquet_type_is_refused(read):
    content = io.BytesIO()
    pq.write_table(pa.table({"a": [{"inner": 1}]}), content, store_schema=False)
    with pytest.raises(KblinkError, match="not a readable Parquet"):
        read(content.getvalue().replace(b"inner", b"in\xffer"), "t.parquet")


@pytest.mark.parametrize(
    ("name", "content", "notice"),
    [
        ("a.csv", "May's notes\n\ntext,n\nfever,1\n", "skipped what stands above the header"),
        ("a.csv", "fever\ncough\n", "took 'fever' for the header"),
        ("a.tsv", 'text\tn\n"big\t1\ntoe"\t2\n', "lines 2 to 3: quotes join these"),
        ("a.csv", 'text\n"big\ntoe"\n', "lines 2 to 3: quotes join these"),
        ("a.csv", 'text\n"big\ntoe 5"\n', "lines 2 to 3: took these for several rows"),
        ("a.txt", "id,phrase\n1,fever\n", "If it is a table, give --column"),
        ("a.csv", 'text,n\n"big\ntoe",2\n', None),
    ],
)
def test_a_guess_that_may_cost_rows_is_announced(tmp_path, caplog, name, content, notice):
    (tmp_path / name).write_text(content)
    read_table(tmp_path / name, expect=["text"])
    assert notice in caplog.text if notice else not caplog.text


@pytest.mark.parametrize("title", ["", "Ward A, May\n"])
def test_decimal_commas_do_not_outvote_semicolons_whose_rows_are_short(tmp_path, title):
    rows = '1;Tamby;4,50;"two\nlines, here"\n2;Arden;3,50\n3;Zürwick;9,50;x;y\n'
    (path := tmp_path / "towns.csv").write_text(f"{title}Nr;Ort;Betrag;Notiz;Mehr\n{rows}", "utf-8")
    (table,) = read_batches(path, expect=["text"])
    assert table["Ort", "Betrag"].rows() == [
        ("Tamby", "4,50"),
        ("Arden", "3,50"),
        ("Zürwick", "9,50"),
    ]


@pytest.mark.parametrize("flaw", ["a separator too many", "one in each row", "a footer"])
@pytest.mark.parametrize(
    ("suffix", "separator", "inner"), [("tsv", "\t", ","), ("csv", *",;"), ("csv", *";,")]
)
def test_a_ragged_row_does_not_make_a_mark_inside_cells_the_separator(
    tmp_path, suffix, separator, inner, flaw
):
    lines = ["nr|town|codes", "1|Tamby|4~5", "2|Arden|3~5", "3|Hull|9~5"]
    for at in {"a separator too many": [2], "one in each row": [1, 2, 3]}.get(flaw, []):
        lines[at] += "|"
    text = "\n".join(lines + ["Exported~ 2024"] * (flaw == "a footer"))
    (path := tmp_path / f"towns.{suffix}").write_text(
        text.replace("|", separator).replace("~", inner)
    )
    assert read_table(path, expect=["text"])["town"].to_list()[:3] == ["Tamby", "Arden", "Hull"]
