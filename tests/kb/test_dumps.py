import pytest

from kblink.errors import KblinkError
from kblink.kb.read import read_kb


def test_wikidata(samples):
    ingested = read_kb([samples / "wikidata.json"], languages=["en"])
    kb = ingested.kb
    assert kb.entities.select("entity_id", "name", "types", "popularity").rows() == [
        ("Q1", "lake", [], 0),
        ("Q2", "Saimaa", ["Q1"], 2),
        ("Q3", "Meer", [], 0),
    ]
    assert kb.names["text"].to_list() == ["lake", "Saimaa", "Lake Saimaa", "Meer"]
    assert kb.descriptions["text"].to_list() == ["a lake in Finland"]
    assert kb.edges.rows() == [("Q2", "is_a", "Q1")]
    assert ingested.skipped == {
        "deprecated statements": 1,
        "descriptions in other languages": 1,
        "names in other languages": 1,
        "properties": 1,
        "statements whose value is not an item": 2,
    }


def test_duel(samples):
    kb = read_kb([samples / "kb_data"]).kb
    assert kb.entities.select("name", "types").rows() == [
        ("李白", ["Human"]),
        ("李白", ["Song", "Work"]),
        ("静夜思", ["Work"]),
    ]
    assert ("1", "太白", "exact", None) in kb.names.rows()
    texts = kb.descriptions.filter(entity_id="1").select("text", "kind").rows()
    assert texts == [("唐代的诗人。", "definition"), ("作品：静夜思", "comment")]
    assert kb.edges.rows() == [("1", "作品", "3")]  # The poem's author is one of two namesakes.


@pytest.mark.parametrize(
    ("name", "lost"),
    [("wikidata.json", 2), ("wikidata.json", 20), ("kb_data", 9), ("fruit.json", 9)],
)
def test_a_cut_dump(samples, write, name, lost):
    with pytest.raises(KblinkError, match="cut short"):
        read_kb([write(name, (samples / name).read_bytes()[:-lost])])


def test_a_record_of_the_wrong_shape_is_located(samples, write):
    text = (samples / "kb_data").read_text("utf-8").replace('"object": "一首歌"', '"object": []')
    with pytest.raises(KblinkError, match=r"line 2: .*string at data\.0\.object"):
        read_kb([write("kb_data", text)])
