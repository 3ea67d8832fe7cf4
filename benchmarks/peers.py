"""Runs one peer, with no score threshold: a JSON request in, a JSON list of rankings out.

It imports nothing of kblink, because it runs in the peers' environment.
"""

import json
import sys
from collections import defaultdict

Names = list[tuple[str, str, str]]
"""Entity id, text and kind."""

_IRI = "https://example.org/"


def gilda(names: Names, texts: list[str], depth: int) -> list[list[str]]:
    from gilda import Grounder, Term
    from gilda.process import normalize

    terms = [
        Term(
            normalize(text),
            text,
            "KB",
            entity,
            text,
            "name" if kind == "preferred" else "synonym",
            "kb",
        )
        for entity, text, kind in names
    ]
    grounder = Grounder(terms)
    return [[match.term.id for match in grounder.ground(text)[:depth]] for text in texts]


def text2term(names: Names, texts: list[str], depth: int) -> list[list[str]]:
    from text2term import OntologyTerm
    from text2term.tfidf_mapper import TFIDFMapper

    labels: dict[str, set[str]] = defaultdict(set)
    synonyms: dict[str, set[str]] = defaultdict(set)
    for entity, text, kind in names:
        (labels if kind == "preferred" else synonyms)[entity].add(text)
    terms = {e: OntologyTerm(_IRI + e, labels[e], synonyms=sorted(synonyms[e])) for e in labels}
    # It merges neighbouring rows with the same text, so each text is asked once.
    distinct = list(dict.fromkeys(texts))
    table = TFIDFMapper(terms).map(distinct, distinct, max_mappings=depth, min_score=0.0)
    rankings = defaultdict(list)
    for text, iri in zip(table["Source Term ID"], table["Mapped Term IRI"], strict=True):
        rankings[text].append(iri.removeprefix(_IRI))
    return [rankings[text] for text in texts]


if __name__ == "__main__":
    peer = {"gilda": gilda, "text2term": text2term}[sys.argv[1]]
    print(json.dumps(peer(**json.load(sys.stdin))))
