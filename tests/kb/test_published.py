"""The readers on KBs as their makers publish them."""

import gzip

import pytest

from kblink.errors import KblinkError
from kblink.kb.read import read_kb


@pytest.fixture(scope="module")
def kbs(shared_data):
    return shared_data / "kbs"


def counts(kb):
    return kb.entities["active"].sum(), len(kb.entities)


def test_hpo_with_a_malformed_line(kbs, write):
    lines = gzip.decompress((kbs / "hpo/hp.obo.gz").read_bytes()).splitlines(keepends=True)
    lines.insert(19, b'property_value "no colon\n')
    ingested = read_kb([write("hp.obo", b"".join(lines))])
    assert counts(ingested.kb) == (19_034, 19_484)
    [warning] = ingested.warnings
    assert "hp.obo, line 20" in warning
    assert ingested.kb.names.filter(text="Folie à deux")["entity_id"].to_list() == ["HP:5200418"]
    assert ingested.skipped["obsolete synonyms"] == 4


def test_a_branch_of_hpo(kbs):
    assert counts(read_kb([kbs / "hpo/hp.obo.gz"], roots=["HP:0000707"]).kb)[0] == 2_765


def test_hpo_cut_inside_a_name(kbs, write):
    whole = gzip.decompress((kbs / "hpo/hp.obo.gz").read_bytes())
    with pytest.raises(KblinkError, match="cut short"):
        read_kb([write("hp.obo", whole[: whole.index(b"\nname: ", 500_000) + 10])])


@pytest.mark.parametrize(
    ("source", "entities"), [("umls", 769), ("omop", 442), ("mesh/desc-samples.xml.gz", 43)]
)
def test_health_vocabularies(kbs, source, entities):
    assert counts(read_kb([kbs / source]).kb)[1] == entities


def test_icd10cm_has_each_diag_element(kbs):
    ids = read_kb([kbs / "icd10cm"]).kb.entities["entity_id"]
    assert (~ids.str.contains("-")).sum() == 46_881


def test_wordnet(kbs):
    kb = read_kb([kbs / "wordnet30"]).kb
    assert counts(kb) == (117_659, 117_659)
    assert len(kb.descriptions.filter(kind="definition")) == 117_659
    dog = kb.entities.filter(entity_id="02084071-n").row(0, named=True)
    assert (dog["name"], dog["types"], dog["popularity"]) == ("dog", ["noun.animal"], 42)
    assert "dog%1:05:00::" in dog["alt_ids"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("pato/*", (1_887, 2_785)),
        ("schemaorg/*", (1_466, 1_466)),
        ("yso/*", (130, 130)),
        ("physh/physh.*", (3_847, 3_847)),
    ],
)
def test_syntaxes_agree(kbs, pattern, expected):
    def essence(path):
        kb = read_kb([path]).kb
        assert counts(kb) == expected
        entities = kb.entities.select("entity_id", "name", "active", "replaced_by")
        tables = (entities, kb.names.drop("language"), kb.edges.filter(predicate="is_a"))
        return [table.rows() for table in tables]

    first, *others = map(essence, sorted(kbs.glob(pattern)))
    assert others
    assert all(other == first for other in others)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("hpo/hp-2016-04-01.obo.gz", (11_673, 11_785)),
        ("physh/physh_skos_compat.ttl.gz", (3_925, 3_925)),
        ("rf2/snowstorm_dummy", (101, 103)),
        ("duel/kb_data.gz", (801, 801)),
        ("wikidata/sample_wikidata_items.json.bz2", (100, 100)),
        ("wn_lmf", (4_730, 4_730)),
    ],
)
def test_counts(kbs, source, expected):
    assert counts(read_kb([kbs / source]).kb) == expected


def test_a_wikidata_dump_stripped_of_its_labels(kbs):
    with pytest.raises(KblinkError, match="55 entities without a name"):
        read_kb([kbs / "wikidata/sample-dump-20150815.json.gz"])


def test_every_rf2_release_loads_or_needs_its_edition(kbs):
    for release in filter(lambda path: path.is_dir(), kbs.glob("rf2/*/*")):
        if release.name.endswith("_delta") or "_SE_" in release.name:
            with pytest.raises(KblinkError, match=r"is a Delta|the edition that it builds on"):
                read_kb([release])
        else:
            assert read_kb([release]).format == "rf2"


def test_an_edition_with_a_swedish_extension(kbs):
    sources = sorted((kbs / "rf2/snowstorm_lite").iterdir())
    entities = read_kb(sources, languages=["sv", "en"]).kb.entities
    assert entities.filter(entity_id="12481008")["name"].item() == "incision i mellanöra"
