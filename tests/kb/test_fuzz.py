"""Damaged input gives a sound KB or a KblinkError. KBLINK_FUZZ_CASES asks for a longer run."""

import gzip
import io
import os
import random
import zipfile

import pytest
import rdflib

from kblink.errors import KblinkError
from kblink.kb.model import EDGES, ENTITIES, TEXTS
from kblink.kb.read import read_kb

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:rdflib")

CASES = int(os.environ.get("KBLINK_FUZZ_CASES", "25"))
SAMPLES = [
    *("fruit.obo", "fruit.ttl", "fruit.json", "boats.ttl", "tools.csv", "kb_data"),
    *("wikidata.json", "wordnet.xml", "wordnet", "rf2"),
]
INSERTS = [
    *(bytes([byte]) for byte in b'\0\xff\t\r\n "\\|[]{}<>&:,!#@-0'),
    *(b"null", b"[]", b"{}", b"1e999", b"9" * 400, b"\\ud800", b"&#0;", b"\xef\xbb\xbf", b"\n\n"),
]


def damaged(content, dice):
    for _ in range(dice.randint(1, 3)):
        at = dice.randrange(len(content) + 1)
        end = at + dice.choice([0, 1, 1, 4, 30])
        lines = content.splitlines(keepends=True)
        content = dice.choice(
            [
                content[:at],
                content[:at] + content[end:],
                content[:at] + dice.choice(INSERTS) + content[end:],
                content[:at] + dice.choice(INSERTS) + content[end:],
                content[:end] + content[dice.randrange(len(content) + 1) :],
                b"".join(line for line in lines if dice.random() < 0.8),
            ]
        )
    return content


def fuzz(source, paths):
    dice = random.Random(source.name)
    for _ in range(CASES):
        path = dice.choice(paths)
        whole = path.read_bytes()
        path.write_bytes(damaged(whole, dice))
        try:
            kb = read_kb([source]).kb
        except KblinkError:
            pass
        else:
            assert [table.schema for table in vars(kb).values()] == [ENTITIES, TEXTS, TEXTS, EDGES]
            shown = kb.names.filter(kind="preferred").select("entity_id", "text").rows()
            assert shown == kb.entities.select("entity_id", "name").rows()
            assert {*kb.edges["subject_id"], *kb.edges["object_id"]} <= {*kb.entities["entity_id"]}
            assert not kb.edges["predicate"].has_nulls()
        path.write_bytes(whole)


@pytest.mark.parametrize("name", SAMPLES)
def test_damaged_files(copy_of, name):
    source = copy_of(name)
    fuzz(source, sorted(source.glob("*")) or [source])


@pytest.mark.parametrize("name", ["a.json-ld", "a.xml", "dtd.xml", "a.n3"])
def test_damaged_rdf(samples, write, name):
    text = rdflib.Graph().parse(samples / "fruit.ttl").serialize(format=name.partition(".")[2])
    path = write(name, text.replace("?>", "?><!DOCTYPE rdf:RDF>") if "dtd" in name else text)
    fuzz(path, [path])


def test_damaged_archives(samples, write):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        packed = gzip.compress((samples / "fruit.obo").read_bytes(), mtime=0)
        archive.writestr(zipfile.ZipInfo("a.obo.gz"), packed, zipfile.ZIP_DEFLATED)
    for path in (write("a.zip", buffer.getvalue()), write("a.gz", packed)):
        fuzz(path, [path])
