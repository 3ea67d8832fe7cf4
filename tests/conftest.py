import shutil
from pathlib import Path

import duckdb
import pytest
from hypothesis import settings
from typer.testing import CliRunner

import kblink
from kblink.cli import app

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

FIXTURES = Path(__file__).parent / "fixtures"


class Place:
    """A workspace, driven through the command line in this process."""

    def __init__(self, root):
        self.root = root

    @classmethod
    def create(cls, root):
        place = cls(root)
        place.run("init")
        with (root / "kblink.toml").open("a") as config:
            config.write('executor = "in-process"\n')
        shutil.copy(FIXTURES / "ailments.obo", root)
        return place

    def run(self, *arguments, stdin=None):
        """What the command printed. What the user did wrong is raised, as KblinkError."""
        arguments = [*map(str, arguments), "--workspace", str(self.root)]
        result = CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    def sql(self, query):
        with duckdb.connect(self.root / "warehouse.duckdb", read_only=True) as connection:
            return connection.execute(query).fetchall()

    def open(self, name="ail"):
        return kblink.open(self.root, name)

    def write(self, name, text):
        (self.root / name).write_text(text, encoding="utf-8")
        return self.root / name

    def copy(self, root):
        return Place(shutil.copytree(self.root, root, symlinks=True))


@pytest.fixture
def place(tmp_path):
    """A workspace with `ailments.obo` in it, and no KB yet."""
    return Place.create(tmp_path / "workspace")


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The KB `ail`, built for both tasks with no download. Tests must not change it."""
    place = Place.create(tmp_path_factory.mktemp("built"))
    lstm = ["--set", "ms_lstm.enabled=true", "--set", "ms_lstm.epochs=8"]
    place.run("add", "ail", place.root / "ailments.obo", "--profile", "fast", *lstm)
    place.run("build")
    return place


@pytest.fixture
def copied(built, tmp_path):
    """A copy of `built`, for a test to change."""
    return built.copy(tmp_path / "copy [1]")


@pytest.fixture(scope="session")
def shared_data():
    """Published KBs and corpora, which their licences keep out of this repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the published data sets are not in ../shared/data")
    return folder
