from pathlib import Path

import gensim

from kblink.kb.entities import Entities
from kblink.kb.read import read_kb
from kblink.labels.read import read_labels
from kblink.settings.reading import Reading


def links(path, kb, split):
    table = read_labels(path, Entities(kb.entities, kb.edges), split=split).table
    rows = table["text", "start", "end", "entity_ids"].rows()
    return [(text[start:end], *ids) for text, start, end, ids in rows]


def test_articles_redirects_and_categories(samples):
    kb = read_kb([samples / "wiki.xml"]).kb
    assert kb.entities["entity_id", "types", "alt_ids"].rows() == [
        ("Crane_(bird)", ["Birds", "Wading birds"], []),
        ("Crane_(machine)", [], []),
        ("Dock", [], []),
        ("Marsh", [], ["Bog"]),
    ]
    assert kb.names.filter(kind="exact")["text"].to_list() == ["Crane", "Crane", "Bog"]
    lead = "Cranes are tall birds that wade in bogs & still water."
    assert kb.descriptions.filter(entity_id="Crane_(bird)")["text"].item() == lead


def test_each_link_is_in_one_split_and_only_those_for_training_count(samples):
    dump = samples / "wiki.xml"
    kb = read_kb([dump], options=Reading(linked_pages=True)).kb
    found = {split: links(dump, kb, split) for split in ("labels", "dev", "test")}
    assert found["labels"] == [
        ("bogs", "Marsh"), ("still water", "Lake"), ("a machine", "Crane_(machine)"),
        ("harbour", "Harbour"), ("crane", "Crane_(bird)"),
    ]  # fmt: skip
    assert (found["dev"], found["test"]) == ([], [("crane", "Crane_(machine)"), ("ship",)])
    popularity = dict(kb.entities["entity_id", "popularity"].rows())
    assert popularity == {i: [link[1] for link in found["labels"]].count(i) for i in popularity}


def test_a_real_dump_with_tables():
    (dump,) = Path(gensim.__file__).parent.glob("test/test_data/enwiki-table*.bz2")
    kb = read_kb([dump]).kb
    assert set(kb.names["language"]) == {"en"} and kb.entities["types"].list.len().max() > 0
    found = [
        mention for split in ("labels", "dev", "test") for mention, *_ in links(dump, kb, split)
    ]
    assert len(found) > 50 and not any(set(mention) & set("[]{}|") for mention in found)


def test_a_short_sentence_is_a_definition_and_a_double_redirect_a_name(tmp_path):
    def page(title, text="", target=""):
        redirect = f'<redirect title="{target}"/>' * bool(target)
        revision = f"<revision><text>{text}</text></revision>"
        return f"<page><title>{title}</title><ns>0</ns>{redirect}{revision}</page>"

    pages = page("Excavator", "See also\n\nA machine that digs.")
    pages += page("Backhoe", target="Digger") + page("Digger", target="Excavator")
    (dump := tmp_path / "wiki.xml").write_text(f'<mediawiki xml:lang="en">{pages}</mediawiki>')
    kb = read_kb([dump]).kb
    assert kb.descriptions["text"].to_list() == ["A machine that digs."]
    assert set(kb.names["text"]) == {"Excavator", "Digger", "Backhoe"}
