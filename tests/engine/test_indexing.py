"""An index of another version is made again from the release's own tables."""

import hashlib
import json
import os
import subprocess
import sys
import time
from importlib.resources import files

import pytest

from kblink import KblinkError
from kblink.index import VERSION
from kblink.index.aliases import _KEYED, _key
from kblink.index.scanning import key_piece
from kblink.text.tokens import tokenise

TEXTS = ["Ménière's disease", "hedache", "type II diabetes", "ASD", "night fever"]


def answers(place):
    kb = place.open()
    return kb.map(TEXTS), kb.link(TEXTS)


def outdate(place):
    """As if an earlier kblink had keyed the index, whose files this one cannot read."""
    (folder,) = place.root.glob("kbs/ail/outputs/index/*")
    for path in set(folder.iterdir()) - {folder / "manifest.json"}:
        path.write_text(json.dumps({"format": 1, "version": VERSION - 1}))
    (place.root / "ailments.obo").unlink()
    return place.root / "kbs/ail/releases/r1"


def test_the_version_is_raised_with_any_change_of_the_keys():
    """If this fails, raise `kblink.index.VERSION`, and then put the new pair here."""
    sample = "Łódź's HER2- anaemias, of the 21st α-Type XIV & 李白诗 at -20 (MIs) can’t C++"
    keyed = [_key(sample, form) for form in _KEYED], list(map(key_piece, tokenise(sample).normal))
    languages = sorted((files("kblink.text") / "languages").glob("??.toml"))
    lists = b"".join(path.read_bytes() for path in languages)
    digest = hashlib.sha256(json.dumps(keyed).encode() + lists).hexdigest()[:12]
    assert (VERSION, digest) == (3, "c6bdee3ecd2d")


def test_an_older_index_is_made_again_once(built, copied, caplog):
    release = outdate(copied)
    assert answers(copied) == answers(built)
    assert (release / f"index-v{VERSION}").is_dir()
    assert answers(copied) == answers(built)
    assert caplog.text.count("Indexing the release again") == 1


def test_indexing_that_is_killed_at_any_file_finishes_next_time(built, copied):
    release, wanted = outdate(copied), answers(built)
    code = "import kblink, sys; kblink.open(sys.argv[1], 'ail').map('fever')"
    killed = 0
    for files_written in (0, 3, 20):
        process = subprocess.Popen([sys.executable, "-c", code, copied.root])
        older = set(release.glob(".*.draft"))
        while process.poll() is None:
            drafts = set(release.glob(".*.draft")) - older
            if drafts and sum(len(f) for _, _, f in os.walk(drafts.pop())) >= files_written:
                process.kill()
            time.sleep(0.0002)
        killed += not (release / f"index-v{VERSION}").exists()
    assert killed
    assert answers(copied) == wanted
    assert not list(release.glob(".*.draft"))


@pytest.mark.parametrize("name", ["aliases.safetensors", "texts.parquet"])
def test_a_damaged_index_that_was_made_again_is_discarded(built, copied, name):
    release = outdate(copied)
    answers(copied)
    (release / f"index-v{VERSION}" / name).write_bytes(b"")
    with pytest.raises(KblinkError, match="was damaged"):
        answers(copied)
    assert answers(copied) == answers(built)
