import json
import random
import resource
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kblink.errors import KblinkError
from kblink.tables import workbook
from kblink.tables.formulas import unescape_formulas
from kblink.tables.read import read_table
from kblink.tables.write import table_writer

FORMATS = ["csv", "tsv", "csv.gz", "jsonl", "jsonl.gz", "xlsx", "parquet"]
AWKWARD = ["NA", "null", "007", "450000000000000123", "=1+1", "'=1", "-5", "<r>&</r>", "_x000D_"]
CELLS = st.one_of(
    st.none(),
    st.sampled_from(AWKWARD),
    st.text("\"',;|\t\r\n =+-@a1", min_size=1),
    st.text(st.characters(codec="utf-8", exclude_characters="\ufffe\uffff"), min_size=1),
)


def save(path, *frames, **options):
    with table_writer(path, **options) as write:
        for frame in frames:
            write(frame)
    return path


@pytest.mark.parametrize("extension", FORMATS)
@settings(max_examples=40)
@given(cells=st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6))
def test_any_text_survives_a_round_trip(tmp_path_factory, extension, cells):
    rows = [(text, f"0{number}", note) for number, (text, note) in enumerate(cells)]
    frame = pl.DataFrame(rows, dict.fromkeys(["text", "^id$", "=note"], pl.String), orient="row")
    path = save(tmp_path_factory.getbasetemp() / f"trip.{extension}", frame[:1], frame[1:])
    table = read_table(path, expect=["text"])
    if extension[1:3] == "sv":
        table = unescape_formulas(table)
    assert (table.columns, table.rows()) == (frame.columns, rows)


@pytest.mark.parametrize("extension", FORMATS)
def test_rankings_are_nested_or_json(tmp_path, extension):
    rankings = [[{"id": "007", "name": 'é "x"', "score": 0.5}], [], None]
    frame = pl.DataFrame({"text": ["a", "b", "c"], "match_ranking": rankings})
    column = read_table(save(tmp_path / f"t.{extension}", frame))["match_ranking"]
    assert (column.dtype == pl.String) == (extension.split(".")[0] in ("csv", "tsv", "xlsx"))
    assert [json.loads(c) if isinstance(c, str) else c for c in column.to_list()] == rankings


@pytest.mark.parametrize("extension", FORMATS)
def test_every_type_of_a_users_column_can_be_written(tmp_path, extension):
    values = [b"\xff", timedelta(1), Decimal("1.50"), float("nan"), None, date(1800, 1, 1)]
    values += [datetime(2024, 1, 1, tzinfo=UTC), {"a": [1]}, [timedelta(1)], 450000000000000123]
    frame = pl.DataFrame({f"c{n}": [value] for n, value in enumerate(values)})
    table = read_table(save(tmp_path / f"t.{extension}", frame))
    assert table.shape == frame.shape
    assert str(table["c9"].item()) == "450000000000000123"


def test_nested_bytes_need_parquet(tmp_path):
    with pytest.raises(KblinkError, match="'image' nests bytes"):
        save(tmp_path / "t.csv", pl.DataFrame({"image": [{"parts": [b"x"]}]}))


def test_csv_escapes_formulas_but_not_numbers(capfd):
    frame = pl.DataFrame({"@a": ["=1", "+x", "-2+3", "\t=1", "-5", "+1.5e3", "a=b", "'tis"]})
    save(Path("-"), frame.cast(pl.Categorical))
    assert capfd.readouterr().out == "'@a\n'=1\n'+x\n'-2+3\n'\t=1\n-5\n+1.5e3\na=b\n'tis\n"
    save(Path("-"), frame[:1], raw=True)
    assert capfd.readouterr().out == "@a\n=1\n"


def test_xlsx_text_is_never_a_formula_or_a_link(tmp_path):
    texts = ["=1+1", "{=1}", "@x", "https://example.org", "007"]
    sheet = openpyxl.load_workbook(save(tmp_path / "t.xlsx", pl.DataFrame({"=a": texts}))).active
    cells = [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"]]
    assert cells == [(text, "s", None) for text in ["=a", *texts]]


def test_the_limits_of_xlsx_are_errors(tmp_path, monkeypatch):
    with pytest.raises(KblinkError, match="Row 2, column 1 has 40,000 characters"):
        save(tmp_path / "t.xlsx", pl.DataFrame({"text": ["a", "x" * 40_000]}))
    monkeypatch.setattr(workbook, "MAX_ROWS", 3)
    with pytest.raises(KblinkError, match="at most 3 rows"):
        save(tmp_path / "t.xlsx", *[pl.DataFrame({"text": ["a"]})] * 3)


@pytest.mark.parametrize("extension", FORMATS)
def test_a_failure_leaves_the_old_file(tmp_path, extension):
    path = tmp_path / f"t.{extension}"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), table_writer(path) as write:
        write(pl.DataFrame({"text": ["a"]}))
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("extension", FORMATS)
def test_running_out_of_room_is_a_clear_error(tmp_path, extension):
    rng = random.Random(0)
    frame = pl.DataFrame({"text": [rng.randbytes(500).hex() for _ in range(3_000)]})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(KblinkError, match="cannot be written"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
        try:
            save(tmp_path / f"t.{extension}", frame)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.pdf", "no output format"), ("no/t.csv", "does not exist"), ("d.csv", "is a folder")],
)
def test_a_bad_destination_is_refused_before_any_work(tmp_path, name, message):
    (tmp_path / "d.csv").mkdir()
    with pytest.raises(KblinkError, match=message), table_writer(tmp_path / name):
        pytest.fail("the block ran")
