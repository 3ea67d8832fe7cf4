import polars as pl
import pytest

from kblink.kb.entities import Entities
from kblink.kb.model import EDGES, ENTITIES


@pytest.fixture(scope="session")
def entities_of():
    def entities_of(ids, retired=None, alt_ids=None):
        rows = [(i, i, True, [], [], (alt_ids or {}).get(i, []), [], None) for i in ids]
        rows += [(i, i, False, new, [], [], [], None) for i, new in (retired or {}).items()]
        return Entities(pl.DataFrame(rows, ENTITIES, orient="row"), EDGES.to_frame())

    return entities_of


@pytest.fixture(scope="session")
def entities(entities_of):
    ids = ["HP:1", "HP:2", "MESH:D1", "MESH:7", "OMIM:7", "42", "http://example.org/Li_Bai"]
    return entities_of(ids, {"HP:8": ["HP:2"], "HP:9": []}, {"HP:1": ["HP:11"]})


@pytest.fixture
def corpora(tmp_path):
    """One small file in each format. Each labels "Li Bai" and then a NIL."""
    iri = "http://example.org/Li_Bai"
    files = {
        "duel.json": '{"text": "唱Li Bai的人", "mention_data": [{"kb_id": "Li_Bai", "mention": '
        '"Li Bai", "offset": "1"}, {"kb_id": "NIL_Person", "mention": "人", "offset": "8"}]}\n',
        "dev_neel.gs": f"5\t2\t8\t{iri}\t1\tPerson\n5\t11\t13\tNIL7\t1\tPerson\n",
        "nif.ttl": f"""
@prefix nif: <http://persistence.uni-leipzig.org/nlp2rdf/ontologies/nif-core#> .
@prefix its: <http://www.w3.org/2005/11/its/rdf#> .
<d> nif:isString "A Li Bai or Al" .
<a> nif:referenceContext <d> ; nif:anchorOf "Al" ; nif:beginIndex 12 ; nif:endIndex 14 ;
    its:taIdentRef <http://aksw.org/notInWiki/Al> .
<b> nif:referenceContext <d> ; nif:anchorOf "Li Bai" ; nif:beginIndex 2 ; nif:endIndex 8 ;
    its:taIdentRef <{iri}> .
""",
        "pubtator.txt": "\n5|t|Poets.\n5|a|Li Bai, Al\n5\t7\t13\tLi Bai\tPerson\t Li_Bai\n"
        "5\t15\t17\tAl\tPerson\t-1\n5\tCID\tD1\tD2\n",
        "set.tsv": "#curie_map:\n#  ex: http://example.org/\n"
        "subject_label\tpredicate_id\tobject_id\nLi Bai\tskos:exactMatch\tex:Li_Bai\n"
        "Al\tskos:exactMatch\tsssom:NoTermFound\npoet\tskos:narrowMatch\tex:Li_Bai\n",
        "table.csv": f'Poets\n\ntext,start,end,Entity ID\n"Li Bai, Al",0,6,{iri}\nAl,,,NIL\n',
        "table.jsonl": f'{{"text": "Li Bai", "candidates": ["42"], "entity_id": ["{iri}"]}}\n'
        '{"text": "Al", "start": 0, "end": 2, "entity_id": "NIL", "more": {"a": [1.5]}}\n',
    }
    for name, content in (files | {"dev.tsv": "|5|,|A Li Bai | Al|\n"}).items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    return {name: tmp_path / name for name in files}
