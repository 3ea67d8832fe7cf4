import pytest

from kblink.errors import KblinkError
from kblink.kb.formats.wordnet import split_gloss
from kblink.kb.read import read_kb


def test_database_files(samples):
    kb = read_kb([samples / "wordnet"]).kb
    assert kb.entities.select("entity_id", "name", "alt_ids", "types", "popularity").rows() == [
        ("00000100-a", "wet", ["wet%3:00:00::"], ["adj.all"], 4),
        ("00000100-n", "river", ["river%1:17:00::"], ["noun.object"], 9),
        ("00000200-n", "Blue Nile", ["blue_nile%1:17:00::", "nan%1:17:10::"], ["noun.object"], 5),
        ("00000300-a", "awash", ["awash%5:00:00:wet:00"], ["adj.all"], 0),
    ]
    assert len(kb.names.filter(entity_id="00000200-n", kind="exact")) == 9
    assert kb.descriptions.filter(entity_id="00000100-n").select("text", "kind").rows() == [
        ("flowing water; larger than a brook", "definition"),
        ("a river of mud", "example"),
        ("the river froze", "example"),
    ]
    assert kb.edges.rows() == [
        ("00000100-a", "similar", "00000300-a"),
        ("00000200-n", "is_a", "00000100-n"),
    ]


@pytest.mark.parametrize(
    ("gloss", "definition", "examples"),
    [
        ('a gain, "they made a killing"', "a gain", ["they made a killing"]),
        ('luck (as in "by chance"); "pure chance";', 'luck (as in "by chance")', ["pure chance"]),
        ('a fib (e.g., "I am fine")', 'a fib (e.g., "I am fine")', []),
        (
            'rest; "sleep; perchance dream"- A Poet; "lie in"',
            "rest",
            ["sleep; perchance dream", "lie in"],
        ),
        ('wait; "hold on"; hang on"', "wait", ["hold on", "hang on"]),
    ],
)
def test_glosses(gloss, definition, examples):
    assert split_gloss(gloss) == (definition, examples)


@pytest.mark.parametrize("cut", ["of Eth", "00000200 17 n", "@i"])
def test_a_cut_data_file(copy_of, cut):
    path = copy_of("wordnet") / "data.noun"
    path.write_text(path.read_text().partition(cut)[0].rstrip(" "))
    with pytest.raises(KblinkError, match="cut short"):
        read_kb([path.parent])


def test_a_count_past_any_number_is_no_popularity(copy_of):
    path = copy_of("wordnet") / "index.sense"
    path.write_text(path.read_text().replace("1 9", "1 " + "9" * 400))
    assert read_kb([path.parent]).kb.entities["popularity"].to_list() == [4, None, 5, 0]


def test_lmf(samples):
    kb = read_kb([samples / "wordnet.xml"], format="wordnet").kb
    assert kb.entities.select("entity_id", "name", "alt_ids", "types", "popularity").rows() == [
        ("t-1-n", "water", ["t-water-1"], [], None),
        ("t-2-n", "stream", ["brook%1:17:00::", "stream%1:17:00::"], ["noun.object"], 7),
    ]
    assert kb.descriptions["text"].to_list() == ["a small river", "they waded the stream"]
    assert kb.edges.rows() == [("t-2-n", "derivation", "t-1-n"), ("t-2-n", "is_a", "t-1-n")]


def test_lmf_in_several_files(samples, write, rows):
    whole = (samples / "wordnet.xml").read_text()
    first, synsets, end = (whole.index(tag) for tag in ("<LexicalEntry", "<Synset ", "</Lexicon>"))
    write("parts/b.xml", whole[:synsets] + whole[end:])
    folder = write("parts/a.xml", whole[:first] + whole[synsets:]).parent
    assert rows(read_kb([folder]).kb) == rows(read_kb([samples / "wordnet.xml"]).kb)
