"""The manual's commands, queries and Python, run as written on a small KB called hpo."""

import ast
import json
import re
import shlex
import shutil
import tomllib
from collections.abc import Sized
from pathlib import Path

import duckdb
import polars as pl
import pytest
from typer.testing import CliRunner

import kblink
from kblink.cli import app
from kblink.settings import declared, flatten, resolve
from kblink.settings.profiles import PROFILES

ROOT = Path(__file__).parents[2]
_IN_ORDER = (
    "workspaces mapping linking studies operating sql review service match duckdb dagster export"
)
PAGES = ["README.md", *(f"docs/{page}.md" for page in _IN_ORDER.split())]
WALKTHROUGHS = {"docs/records.md": ["P04"], "docs/languages.md": ["E2", "E4", "E8"]}
"""With the ids that their typed texts get."""
SERVERS = ("ui", "worker", "serve")
QUICK = ["--profile=fast", "--set=ms_lstm.enabled=true", "--set=ms_lstm.epochs=1"]
QUICK += ["--set=holdout.share=0.5", "--set=walks.per_node=2", "--set=skipgram.dimensions=16"]
NAMED_IN_EXAMPLES = ["Can't sleep", "Migraine", "Tremor"]


def blocks(page):
    return re.findall(r"^```(sh|sql|python)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def query(statement):
    with duckdb.connect("warehouse.duckdb", read_only=True) as connection:
        return connection.execute(statement).fetchall()


def state():
    """The live release, and how many rows the tables of records have."""
    if not Path("warehouse.duckdb").exists():
        return {}
    tables = ("mappings", "links", "decisions")
    live = query("SELECT release_id FROM hpo.releases WHERE live")[0][0]
    return {"live": live} | {table: len(query(f"FROM hpo.{table}")) for table in tables}


def run(line, monkeypatch):
    command, _, then = line.partition(" && cd ")
    arguments = shlex.split(command.replace("$USER", "reviewer-a"), comments=True)[1:]
    if arguments[0] in SERVERS:
        arguments.append("--help")
    if arguments[:2] == ["add", "hpo"]:
        arguments += QUICK
    if arguments[0] == "review":  # The person's part.
        pl.read_excel(arguments[2]).with_columns(entity_id=pl.lit("AIL:40")).write_excel(
            arguments[2]
        )
    before = state()
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    assert had_its_effect(arguments, result.stdout, before, state()), f"{line}\n{result.output}"
    if then:
        monkeypatch.chdir(then)
        bring_files(Path())


def had_its_effect(arguments, printed, before, after):
    match arguments:
        case ["init", folder]:
            return Path(folder, "kblink.toml").is_file()
        case ["add", name, *options]:
            written = dict(flatten(tomllib.loads(Path("kblink.toml").read_text())["kbs"][name]))
            keys = re.findall(r"--set[ =]([\w.]+)=|--(labels|dev|test)\b", " ".join(options))
            return {setting or file for setting, file in keys} <= written.keys()
        case ["build" | "releases", *_]:
            return after["live"] in printed.split()
        case ["map", *options] if "--distinct" in options:
            return "match_1_definition" in pl.read_excel(options[options.index("--output") + 1])
        case ["map" | "link" as task, *options] if "--input" in options:
            output = Path(options[options.index("--output") + 1])
            answers = (pl.read_excel if output.suffix == ".xlsx" else pl.read_parquet)(output)
            table = {"map": "mappings", "link": "links"}[task]
            return "AIL:40" in answers["match_id"] and after[table] == before[table] + len(answers)
        case ["match", *_, "--output", output]:
            return "AIL:40" in pl.read_excel(output)["match_id"]
        case ["doctor"]:
            return printed.count(" ok\n") == 5 and "free space" in printed
        case ["export", _, file]:
            return kblink.open(file).release == after["live"]
        case ["map" | "link" | "search" | "show", *_]:
            return "AIL:" in printed
        case ["sql", statement]:
            cells = [str(cell) for row in query(statement) for cell in row]
            return cells and all(cell in printed for cell in cells)
        case ["rollback", _]:
            return after["live"] != before["live"]
        case ["rollback", _, release]:
            return after["live"] == release
        case ["review", _, file, *_]:
            return after["decisions"] == before["decisions"] + len(pl.read_excel(file))
        case [server, *_] if server in SERVERS:
            return "Usage" in printed
    pytest.fail(f"Say here what `kblink {arguments[0]}` must have done.")


def run_python(code, names):
    """Each line that only shows a value must show an answer."""
    for statement in ast.parse(code).body:
        line = ast.unparse(statement)
        if isinstance(statement, ast.Expr) and not re.search(r"\.(register|close)\(", line):
            shown = eval(line, names)
            assert len(shown) if isinstance(shown, Sized) else shown, line
        else:
            exec(line, names)


def bring_files(folder):
    """From the second time on, the KB has retired an entity that was an answer."""
    kb = (ROOT / "tests/fixtures/ailments.obo").read_text(encoding="utf-8")
    for number, name in enumerate(NAMED_IN_EXAMPLES, 70):
        kb += f"\n[Term]\nid: AIL:{number}\nname: {name}\nis_a: AIL:01\n"
    kb = kb.replace("name: Tremor\n", "name: Tremor\nalt_id: HP:0001337\n")
    for number in range(100, 130):  # A smaller KB has no texts held out.
        kb += f'\n[Term]\nid: AIL:{number}\nname: Rash {number}\ndef: "{number} spots." []\n'
        kb += f'synonym: "Exanthem {number}" EXACT []\n'
    if (folder / "hp.obo").exists():
        kb = kb.replace("id: AIL:23\n", "id: AIL:23\nis_obsolete: true\nreplaced_by: AIL:22\n")
    (folder / "hp.obo").write_text(kb, encoding="utf-8")
    symptoms = ["fever", "left knee pain", "ASD"]
    pl.DataFrame({"Symptom": symptoms}).write_excel(folder / "notes.xlsx")
    for name in ("train.csv", "dev.csv"):
        (folder / name).write_text("text,entity_id\nburning up,AIL:40\n")
    (folder / "may.csv").write_text("text\nso hot\npyrexia\n")
    with duckdb.connect(folder / "clinic.duckdb") as clinic:
        clinic.execute("CREATE OR REPLACE TABLE visits AS SELECT 1 AS visit, 'fever' AS complaint")
    config = folder / "kblink.toml"
    if "executor =" not in re.sub("#.*", "", config.read_text()):
        config.write_text(
            config.read_text().replace("version = 1", 'version = 1\nexecutor = "in-process"')
        )


def test_the_manual_runs_from_start_to_end(tmp_path, monkeypatch):
    monkeypatch.delenv("KBLINK_WORKSPACE", raising=False)
    for page in PAGES:
        assert blocks(page), page
        names = {"frame": pl.DataFrame({"Symptom": ["fever"]})}
        for language, code in blocks(page):
            if language == "sh":
                for line in re.findall(r"^kblink .*", code, re.M):
                    if line.startswith("kblink init"):
                        monkeypatch.chdir(tmp_path)
                    run(line, monkeypatch)
            elif language == "sql":
                for statement in duckdb.extract_statements(code):
                    assert query(statement.query), statement.query
            else:
                with monkeypatch.context() as outside:
                    for name in {"hp.obo", "hpo.kblink", "clinic.duckdb"} & set(
                        re.findall(r'"([\w.]+)"', code)
                    ):
                        if Path(name).exists():
                            shutil.copy(name, tmp_path)
                    outside.chdir(tmp_path)
                    run_python(code, names)


@pytest.mark.parametrize("page", WALKTHROUGHS)
def test_a_walkthrough_gives_the_answers_that_it_shows(page, place, monkeypatch):
    monkeypatch.chdir(place.root)
    for name in ("catalogue.csv", "energies.csv"):
        shutil.copy(ROOT / "tests/fixtures" / name, name)
    text, printed = (ROOT / page).read_text(), ""
    shown = re.findall(r"^\| (.*) \| ?(.*?) ?\| ?(.*?) ?\| (P\d+) \| (\w+) \| (.*) \|$", text, re.M)
    pl.DataFrame([row[:3] for row in shown], ["Item", "Maker", "Price"], orient="row").write_csv(
        "orders.csv"
    )
    for line in re.findall(r"^kblink ((?:add|build|map) .*)", text, re.M):
        printed = (
            place.run(*shlex.split(line), *["--profile=fast"] * line.startswith("add")).stdout
            or printed
        )
    assert re.findall(r" ([PE]\d+) ", printed) == WALKTHROUGHS[page]
    if page == "docs/records.md":
        answers = pl.read_parquet("matched.parquet")["match_id", "match_status", "match_evidence"]
        assert len(shown) == 4
        for (*_, entity, status, evidence), answer in zip(shown, answers.rows(), strict=True):
            assert (entity, status) == answer[:2] and evidence in answer[2]


def test_no_page_with_examples_is_left_out():
    pages = [page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/*.md")]
    assert {page for page in pages if blocks(page)} == {*PAGES, *WALKTHROUGHS} - {"README.md"}


def test_the_settings_page_gives_each_setting_its_defaults_and_meaning():
    def written(value):
        if value in (None, []):
            return ""
        return value if isinstance(value, str) else json.dumps(value)

    def defaults(profile):
        settings = resolve({"sources": ["kb.csv"], "profile": profile}).model_dump(mode="json")
        return dict(flatten(settings)) | {"sources": None, "profile": "default"}

    usual, profiles = defaults("default"), {name: defaults(name) for name in PROFILES}
    expected = []
    for key, field in declared():
        others = [f"{n}: {written(p[key])}" for n, p in profiles.items() if p[key] != usual[key]]
        expected.append((key, "; ".join([written(usual[key]), *others]), field.description))
    page = (ROOT / "docs/settings.md").read_text()
    assert re.findall(r"^\| `([\w.]+)` \| (.*?) \| (.*) \|$", page, re.M) == expected


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda p: p.stem
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            prose = re.sub(r"^```.*?^```", "", path.read_text(), flags=re.M | re.S)
            titles = re.findall(r"^#+ (.*)", prose, re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
