import pytest

from kblink.errors import KblinkError
from kblink.kb.read import read_kb
from kblink.settings.reading import Reading

EDEMA = "123456789012345103"
CONCEPTS = "id\teffectiveTime\tactive\tmoduleId\tdefinitionStatusId\r\n"


def test_a_snapshot(samples):
    ingested = read_kb([samples / "rf2"])
    kb = ingested.kb
    assert kb.entities.drop("alt_ids", "popularity").rows() == [
        ("100005", "Finding", True, [], [], ["finding"]),
        (EDEMA, "Edema", True, [], [], ["disorder"]),
        ("300005", "Puffiness", False, [EDEMA], ["100005"], ["finding"]),
        ("400005", "Tissue", True, [], [], ["body structure"]),
    ]
    names = kb.names.filter(entity_id=EDEMA)["text"].to_list()
    assert names == ["Edema", '"Dropsy', "Oedema", "Swelling (fluid)"]
    assert kb.descriptions.rows() == [(EDEMA, "Fluid in the tissues.", "definition", "en")]
    assert kb.edges.rows() == [(EDEMA, "363698007", "400005"), (EDEMA, "is_a", "100005")]
    assert ingested.skipped == {
        "associations that are not replacements": 1,
        "earlier or repeated versions of concepts": 1,
        "inactive descriptions": 1,
        "inactive relationships": 1,
        "stated and additional relationships": 1,
    }


def test_british_english(samples):
    assert "Oedema" in read_kb([samples / "rf2"], languages=["en-GB"]).kb.entities["name"]


def test_a_delta_updates_a_snapshot_but_is_refused_alone(samples, write):
    row = "400005\t20210131\t0\t900000000000207008\t900000000000074008\r\n"
    delta = write("delta/sct2_Concept_Delta_INT_20210131.txt", CONCEPTS + row).parent
    entities = read_kb([delta, samples / "rf2"]).kb.entities
    assert entities.filter(active=False)["entity_id"].to_list() == ["300005", "400005"]
    with pytest.raises(KblinkError, match="is a Delta"):
        read_kb([delta])


def test_full_files_stand_in_for_snapshots(samples, copy_of, rows):
    full = copy_of("rf2")
    for path in list(full.iterdir()):
        path.rename(path.with_name(path.name.replace("Snapshot", "Full")))
    expected = rows(read_kb([samples / "rf2"]).kb)
    assert rows(read_kb([full]).kb) == expected
    assert rows(read_kb([full, samples / "rf2"]).kb) == expected


def test_line_numbers_hold_across_batches(samples, copy_of, rows, monkeypatch):
    expected = rows(read_kb([samples / "rf2"]).kb)
    monkeypatch.setattr("kblink.kb.batches._BATCH_BYTES", 150)
    [path] = copy_of("rf2").glob("*_Description_*")
    path.write_bytes(path.read_bytes() + b"\r\n5011\t20200131\r\n")
    ingested = read_kb([path.parent])
    assert rows(ingested.kb) == expected
    assert ingested.warnings == [f"{path}, line 11: skipped a row that does not fit the header."]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content[:-8], "line 6: the file is cut short"),
        (lambda content: content[:-30], "line 6: the file is cut short"),
        (lambda content: content.replace(b"\r\n", b"\r"), "CR alone"),
        (lambda content: b"", "lacks an RF2 header"),
        (lambda content: content.replace(EDEMA.encode(), b"1.23457E+17"), r"1\.23457E\+17"),
    ],
)
def test_damage(copy_of, damage, message):
    [path] = copy_of("rf2").glob("*_Concept_*")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(KblinkError, match=message):
        read_kb([path.parent])


@pytest.fixture
def national(copy_of):
    """The sample with three national sets: 11 for patients, the larger 22, and 33 in Dutch."""
    folder = copy_of("rf2")
    additions = {
        "*Language*": [
            f"b{n}\t20200131\t1\t1\t{refset}\t{description}\t900000000000548007"
            for n, (refset, description) in enumerate(
                [(11, 2012), (22, 2013), (22, 4012), (33, 2017)]
            )
        ],
        "*_Description_*": [
            f"2017\t20200131\t1\t1\t{EDEMA}\tnl\t900000000000013009\toedeem\t1",
            "4012\t20200131\t1\t1\t400005\ten\t900000000000013009\tFlesh\t1",
        ],
    }
    for pattern, lines in additions.items():
        [path] = folder.glob(pattern)
        path.write_bytes(path.read_bytes() + "\r\n".join([*lines, ""]).encode())
    return folder


@pytest.mark.parametrize(
    ("chosen", "languages", "name", "first"),
    [
        ([], [], "Oedema", 22),
        ([11], [], '"Dropsy', 11),
        ([900000000000509007, 11], [], "Edema", 900000000000509007),
        ([], ["nl", "en"], "oedeem", 33),
    ],
)
def test_the_user_chooses_the_language_reference_set(national, chosen, languages, name, first):
    ingested = read_kb([national], languages=languages, options=Reading(language_refsets=chosen))
    assert ingested.kb.entities.filter(entity_id=EDEMA)["name"].item() == name
    assert f"that has one: {first}, " in ingested.notices[0]


@pytest.mark.parametrize(
    ("chosen", "message"), [(44, "lacks .* set 44. It has 22, 11, "), ("33", "--language nl")]
)
def test_a_reference_set_that_would_have_no_effect(national, chosen, message):
    with pytest.raises(KblinkError, match=message):
        read_kb([national], options=Reading(language_refsets=chosen))
