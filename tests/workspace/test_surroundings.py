"""Commands among odd file names, read-only folders and terminals."""

import os
import pty
import shlex
import shutil
import subprocess
import sys

import pytest

from kblink import KblinkError

LATIN_1 = os.fsdecode(b"caf\xe9")
CLEAR = "\x1b[2J"


def kblink(place, *arguments, prefix=(), **options):
    command = [*prefix, sys.executable, "-m", "kblink", *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT} | options
    return subprocess.run(command, cwd=place.root, text=True, **options)


def test_files_whose_names_are_not_utf8_are_answered_and_reviewed(copied):
    given = copied.write(f"{LATIN_1}.csv", "text,entity_id\nhot,AIL:40\n")
    for task in ("map", "link"):
        copied.run(task, "ail", "--input", given, "--output", given.with_suffix(".xlsx"))
    copied.run("review", "ail", given, "--author", LATIN_1)
    copied.run("sql", "FROM ail.decisions", "--output", given.with_suffix(".tsv"))
    assert "AIL:40\tcaf?" in given.with_suffix(".tsv").read_text()
    assert copied.sql("SELECT text FROM ail.mappings") == [("hot",)]


def test_a_source_folder_may_hold_names_that_are_not_utf8(place):
    (place.root / "kb").mkdir()
    place.write(f"kb/{LATIN_1}.obo", "[Term]\nid: A:1\nname: one\n\n[Term]\nno colon\n")
    place.run("add", "kb", place.root / "kb", "--profile", "fast")
    place.run("build", "--until", "entities")
    assert place.sql("SELECT name FROM kb.entities") == [("one",)]


def test_a_name_that_is_not_utf8_is_refused_where_it_would_be_stored(place):
    source = place.write(f"{LATIN_1}.csv", "id,name\n1,one\n")
    for arguments in ([source], [place.root / "ailments.obo", "--labels", source]):
        with pytest.raises(KblinkError, match=r"udce9\.csv' is not valid UTF-8"):
            place.run("add", "kb", *arguments)
    place.root = place.root.rename(place.root.with_name(LATIN_1))
    with pytest.raises(KblinkError, match="not valid UTF-8"):
        place.run("build")


@pytest.fixture
def read_only(copied):
    """Runs a command in a read-only workspace, which has lost its warehouse."""
    prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    if os.geteuid():
        prefix = []
    elif not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("root may write anywhere")
    copied.write("in.csv", "text,entity_id\nfever,AIL:40\n")
    (copied.root / "warehouse.duckdb").unlink()
    subprocess.run(["chmod", "-R", "a-w", copied.root], check=True)
    yield lambda line: kblink(copied, *shlex.split(line), prefix=prefix)
    subprocess.run(["chmod", "-R", "u+w", copied.root], check=True)


@pytest.mark.parametrize(
    ("line", "status", "printed"),
    [
        ("map ail --input in.csv", 0, "not kept in `mappings`"),
        ("sql 'FROM ail.entities'", 0, "AIL:40"),
        ("map ail fever --output out.csv", 1, "out.csv cannot be written: Permission denied"),
        ("add ail --set seed=1", 1, "is read-only"),
        ("build", 1, "is read-only"),
        ("review ail in.csv", 1, "is read-only"),
        ("rollback ail r1", 1, "is read-only"),
    ],
)
def test_a_read_only_workspace_answers_and_refuses_changes(read_only, line, status, printed):
    done = read_only(line)
    assert (done.returncode, printed in done.stdout) == (status, True), done.stdout
    assert "Traceback" not in done.stdout


def test_a_table_shows_control_characters_as_text(built):
    printed = built.run("sql", f"SELECT 'a{CLEAR}\n\x9b\u202eé' AS \"b\a\"").stdout
    assert printed.splitlines() == [r"b\x07", r"a\x1b[2J\n\x9b\u202eé"]


def test_progress_warnings_and_errors_show_control_characters_as_text(copied):
    (copied.root / "kbs/ail/mappings").mkdir(exist_ok=True)
    copied.write(f"kbs/ail/mappings/warned{CLEAR}.parquet", "damaged")
    copied.run("add", "ail", "--labels", copied.write(f"bad{CLEAR}.csv", "a,b\n1,2\n"))
    printed = kblink(copied, "build", "--until", "labels").stdout
    assert "\x1b" not in printed
    for start, shown in [("/", "warned"), ("ail/labels: failed", "bad"), ("kblink: ", "bad")]:
        lines = [line for line in printed.splitlines() if line.startswith(start)]
        assert any(rf"{shown}\x1b[2J" in line for line in lines), printed


def test_csv_is_escaped_for_a_terminal_and_not_for_a_pipe(built):
    arguments = "sql", f"SELECT 'a{CLEAR}' AS t", "--output", "-"
    assert f"a{CLEAR}" in built.run(*arguments).stdout
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb", 0) as shown, os.fdopen(terminal, "wb") as stdout:
        kblink(built, *arguments, stdout=stdout)
        assert shown.read(1000).split() == [b"t", rb"a\x1b[2J"]
