import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def samples():
    return Path(__file__).parent / "samples"


@pytest.fixture
def copy_of(samples, tmp_path):
    """Copy a sample, file or folder, so that a test can change it."""

    def copy(name):
        copier = shutil.copytree if (samples / name).is_dir() else shutil.copy
        return Path(copier(samples / name, tmp_path / name))

    return copy


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def rows():
    """All of a KB, in a form that compares with `==`."""
    return lambda kb: {name: table.rows() for name, table in vars(kb).items()}
