"""One file that answers, with only the packages of the small distribution."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from dataclasses import asdict
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import polars as pl
import pytest

import kblink

ROOT = Path(__file__).parents[2]
TEXTS = ["sore bonce", "no fever, has knee ache", "She cannot sleep, and has ASD.", "ASD"]
ANSWER = """
import dataclasses, json, sys
file, texts, absent = sys.argv[1], *map(json.loads, sys.argv[2:])
sys.modules.update(dict.fromkeys(set(absent) - set(sys.modules)))
import kblink
kb = kblink.open(file)
print(json.dumps([kb.map(texts), kb.link(texts)], default=dataclasses.asdict))
"""


def project(folder):
    return tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]


def absent_from_the_small_install():
    def key(requirement):
        return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")

    present = {key(name) for names in packages_distributions().values() for name in names}
    installed, waiting = {"kblink"}, list(map(key, project("answer")["dependencies"]))
    while waiting:
        if (name := waiting.pop()) in present - installed:
            installed.add(name)
            waiting += [key(each) for each in requires(name) or () if "extra" not in each]
    owners = packages_distributions().items()
    return [module for module, names in owners if installed.isdisjoint(map(key, names))]


@pytest.mark.parametrize("profile", ["fast", "default"])
def test_an_export_answers_alone_as_its_workspace_does(profile, copied, tmp_path):
    if profile == "default":
        budget = "--set=adaptation.max_tokens=500", "--set=ms_lstm.max_steps=5"
        copied.run("add", "ail", "--profile", profile, *budget)
        copied.run("build", "--force")
    else:
        dev = copied.write("dev.csv", "text,start,end,entity_id\nQuagga has a fever,13,18,AIL:40\n")
        copied.run("add", "ail", "--dev", dev)
        copied.run("build")
    copied.run("review", "ail", copied.write("decided.csv", "text,entity_id\nsore bonce,AIL:21\n"))
    copied.run("map", "ail", "--input", copied.write("private.txt", "Quagga"))
    copied.run("export", "ail", file := tmp_path / "ail.kblink")
    kb = copied.open()
    expected = json.loads(json.dumps([kb.map(TEXTS), kb.link(TEXTS)], default=asdict))
    shutil.rmtree(copied.root)
    absent = absent_from_the_small_install()
    assert {"torch", "dagster", "gensim", "transformers"} <= set(absent)
    command = [sys.executable, "-c", ANSWER, file, json.dumps(TEXTS), json.dumps(absent)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout, parse_float=rounded) == json.loads(
        json.dumps(expected), parse_float=rounded
    )
    assert "decided by" in expected[0][0]["match_evidence"]
    with zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            content = archive.read(name)
            if name.endswith(".parquet"):
                content = pl.read_parquet(content).write_ndjson().encode()
            assert b"Quagga" not in content, name


def rounded(number):
    return pytest.approx(float(number), abs=2e-3)


def test_the_small_distribution_asks_for_the_same_versions():
    whole, small = project("."), project("answer")
    wanted = set(small["dependencies"]).union(*small["optional-dependencies"].values())
    assert wanted <= set(whole["dependencies"]) and small["version"] == whole["version"]


def test_a_file_that_is_no_sound_export_is_refused(built, tmp_path):
    built.run("export", "ail", file := tmp_path / "ail.kblink")
    with pytest.raises(kblink.KblinkError, match="holds the KB 'ail'"):
        kblink.open(file, "other")
    with zipfile.ZipFile(later := tmp_path / "later.kblink", "w") as archive:
        archive.writestr("kblink-export.json", '{"format": 2}')
    with pytest.raises(kblink.KblinkError, match="Upgrade kblink"):
        kblink.open(later)
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(kblink.KblinkError, match="cut short"):
        kblink.open(file)
    with pytest.raises(kblink.KblinkError, match="no file that `kblink export` wrote"):
        kblink.open(built.root / "kblink.toml")
    with pytest.raises(kblink.KblinkError):
        built.run("export", "ail", built.root / "ailments.obo")
