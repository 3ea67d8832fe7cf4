import bz2
import gzip
import io
import tarfile
import zipfile

import pytest

from kblink.errors import KblinkError
from kblink.kb.read import detect_format, read_kb

FORMATS = {
    "fruit.obo": "obo",
    "fruit.ttl": "rdf",
    "fruit.json": "obographs",
    "rf2": "rf2",
    "wordnet": "wordnet",
    "wordnet.xml": "wn-lmf",
    "wikidata.json": "wikidata",
    "kb_data": "duel",
    "tools.csv": "table",
}
TERM = b"[Term]\nid: A:1\nname: a\n"


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_told_and_read_from_a_zip(samples, write, rows, name):
    paths = list((samples / name).glob("*")) or [samples / name]
    members = {f"release/{path.name}": path.read_bytes() for path in paths}
    archive = write("kb.zip", zipped(members | {"README": "Hello", "__MACOSX/._a.obo": TERM}))
    ingested = read_kb([archive])
    assert ingested.format == detect_format([samples / name]) == FORMATS[name]
    assert rows(ingested.kb) == rows(read_kb([samples / name]).kb)
    assert ingested.skipped["files that the format has no use for"] == 1


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress])
@pytest.mark.parametrize("name", ["fruit.obo", "fruit.ttl", "tools.csv"])
def test_content_tells_the_packing_and_the_format(samples, write, rows, name, compress):
    packed = write("download", compress((samples / name).read_bytes()))
    assert rows(read_kb([packed]).kb) == rows(read_kb([samples / name]).kb)


@pytest.mark.parametrize("name", ["fruit.obo", "fruit.ttl", "kb_data"])
def test_a_gzip_cut_past_its_head(samples, write, name):
    packed = gzip.compress((samples / name).read_bytes() * 400)
    with pytest.raises(KblinkError, match="cut short"):
        read_kb([write("kb.gz", packed[:-20])])


def test_archive_members_are_never_written(write, tmp_path):
    archive = write("in/kb.zip", zipped({"../out.obo": TERM, f"{tmp_path}/out.obo": TERM}))
    assert len(read_kb([archive]).kb.entities) == 1
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [archive]


def test_expansion_is_limited(write):
    swollen = TERM + b" " * 70 * 2**20
    for name, content in (
        ("a.gz", gzip.compress(swollen[: 2**20] + b"\n") * 70),
        ("a.zip", zipped({"a": swollen})),
    ):
        with pytest.raises(KblinkError, match="expands to more than 200 times"):
            read_kb([write(name, content)])


@pytest.mark.parametrize(
    ("name", "content", "format", "message"),
    [
        ("a.obo", b"", None, "is empty"),
        ("a.obo.gz", gzip.compress(b" \n", mtime=0), None, "is empty"),
        ("a.obo.gz", gzip.compress(TERM, mtime=0)[:-9], None, "cut short"),
        ("a.zip", zipped({"a.obo": TERM})[:-30], None, "cut short"),
        ("a.zip", zipped({}), None, "holds no files"),
        ("a.zip", zipped({"a.obo": TERM, "a.ttl": "@prefix : <a> ."}), None, "several formats"),
        ("a.obo", b"Dear diary", None, "no format that kblink can tell"),
        ("a.owl", b"<!DOCTYPE html><html>Not found", None, "web page"),
        ("a.tar", tarfile.TarInfo("a.obo").tobuf(), None, "tar archive"),
        ("a.obo", TERM, "owl", "is obo, not rdf"),
        ("a.csv", b"id,name\n1,a", "rf2", "is a table, not rf2"),
        ("a.obo", TERM, "hl7", "no format 'hl7'. The formats are duel, "),
    ],
    ids=range(12),
)
def test_sources_refused_at_once(write, name, content, format, message):
    with pytest.raises(KblinkError, match=message):
        detect_format([write(name, content)], format)


def test_missing_and_mixed_sources(samples):
    with pytest.raises(KblinkError, match="does not exist"):
        detect_format([samples / "absent.obo"])
    with pytest.raises(KblinkError, match="must share a format"):
        detect_format([samples / "fruit.obo", samples / "tools.csv"])


def test_only_retired_entities(write):
    with pytest.raises(KblinkError, match=r"no active entity.*1 retired"):
        read_kb([write("a.obo", TERM + b"is_obsolete: true\n")])


@pytest.mark.parametrize(
    ("roots", "kept"),
    [
        (["FR:1"], "1 2 3 5 7"),
        (["FR:20"], "2 5"),
        (["FR:5"], "2 5"),
        (["FR:3", "FR:4"], "3 4 5"),
        (["http://purl.obolibrary.org/obo/FR_4"], "4"),
    ],
)
def test_roots_keep_their_branches_and_what_leads_there(samples, roots, kept):
    ingested = read_kb([samples / "fruit.obo"], roots=roots)
    kb, ids = ingested.kb, [f"FR:{number}" for number in kept.split()]
    assert kb.entities["entity_id"].to_list() == ids
    assert {*kb.names["entity_id"], *kb.edges["subject_id"], *kb.edges["object_id"]} == set(ids)
    assert ingested.skipped["entities outside the roots"] == 6 - len(ids)


def test_a_root_in_a_cycle(write):
    path = write("a.csv", "id,name,parents\n1,a,2\n2,b,1\n3,c,3\n")
    assert read_kb([path], roots=["1"]).kb.entities["name"].to_list() == ["a", "b"]


def test_an_unknown_root(samples):
    with pytest.raises(KblinkError, match=r"root 'Apple' is not the id.*Did you mean 'FR:2'"):
        read_kb([samples / "fruit.obo"], roots=["Apple"])
