"""The manual's commands, queries and Python, run as written on a small KB called hpo."""

import re
import shlex
import shutil
from pathlib import Path

import duckdb
import polars as pl
import pytest
from typer.testing import CliRunner

from kblink.cli import app
from kblink.settings import declared

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", "docs/workspaces.md", "docs/mapping.md", "docs/linking.md"]
PAGES += ["docs/studies.md", "docs/operating.md", "docs/sql.md"]
SERVERS = ("ui", "worker")


def blocks(page):
    return re.findall(r"^```(sh|sql|python)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run(line, monkeypatch):
    command, _, then = line.partition(" && cd ")
    arguments = shlex.split(command.replace("$USER", "someone"), comments=True)[1:]
    if arguments[0] in SERVERS:
        arguments.append("--help")
    if arguments[:2] == ["add", "hpo"]:
        arguments += [
            "--profile",
            "fast",
            "--set",
            "ms_lstm.enabled=true",
            "--set=ms_lstm.epochs=1",
        ]
    if arguments[0] == "review":  # The person's part.
        pl.read_excel(arguments[2]).with_columns(entity_id=pl.lit("AIL:40")).write_excel(
            arguments[2]
        )
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    if then:
        monkeypatch.chdir(then)
        bring_files(Path())


def bring_files(folder):
    shutil.copy(ROOT / "tests/fixtures/ailments.obo", folder / "hp.obo")
    pl.DataFrame({"Symptom": ["fever", "sore knee"]}).write_excel(folder / "notes.xlsx")
    for name in ("train.csv", "dev.csv"):
        (folder / name).write_text("text,entity_id\nburning up,AIL:40\n")
    (folder / "may.csv").write_text("text\nso hot\n")
    config = folder / "kblink.toml"
    if "executor =" not in re.sub("#.*", "", config.read_text()):
        config.write_text(
            config.read_text().replace("version = 1", 'version = 1\nexecutor = "in-process"')
        )


def test_the_manual_runs_from_start_to_end(tmp_path, monkeypatch):
    monkeypatch.delenv("KBLINK_WORKSPACE", raising=False)
    ran = {"sh": 0, "sql": 0, "python": 0}
    for page in PAGES:
        for language, code in blocks(page):
            ran[language] += 1
            if language == "sh":
                for line in re.findall(r"^kblink .*", code, re.M):
                    if line.startswith("kblink init"):
                        monkeypatch.chdir(tmp_path)
                    run(line, monkeypatch)
            elif language == "sql":
                with duckdb.connect("warehouse.duckdb", read_only=True) as connection:
                    connection.execute(code)
            else:
                with monkeypatch.context() as outside:
                    outside.chdir(tmp_path)
                    exec(code, {"frame": pl.DataFrame({"Symptom": ["fever"]})})
    assert all(ran.values())


def test_the_settings_page_lists_every_setting():
    listed = re.findall(r"^\| `([\w.]+)` \|", (ROOT / "docs/settings.md").read_text(), re.M)
    assert listed == [key for key, _ in declared()]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda p: p.stem
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
