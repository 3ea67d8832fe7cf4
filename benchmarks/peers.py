"""Runs one peer, with no score threshold: a JSON request in, a JSON list of rankings out.

It imports nothing of kblink, because it runs in the peers' environment.
"""

import json
import re
import sys
from collections import defaultdict
from typing import Any

Names = list[tuple[str, str, str]]
"""Entity id, text and kind."""

_IRI = "http://purl.obolibrary.org/obo/HP_"
"""Any prefix that text2term knows: with another, it would spend time on a message for each row."""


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


def tfidf(names: Names, texts: list[str], depth: int) -> list[list[str]]:
    """The cosine of character 3- and 4-grams, without punctuation, to an entity's closest name."""
    import numpy as np
    from sklearn.feature_extraction.text import TfidfVectorizer

    def plain(text: str) -> str:
        return re.sub(r"[^\w\s]", "", text.lower())

    vectoriser = TfidfVectorizer(
        analyzer="char_wb", ngram_range=(3, 4), preprocessor=plain, sublinear_tf=True
    )
    by_term, rankings = vectoriser.fit_transform([text for _, text, _ in names]).T.tocsr(), []
    for vector in vectoriser.transform(texts):
        cosines = (vector @ by_term).toarray()[0]
        best = np.argpartition(-cosines, min(10 * depth, len(names) - 1))[: 10 * depth]
        ranked = dict.fromkeys(names[row][0] for row in best[np.argsort(-cosines[best])])
        rankings.append(list(ranked)[:depth])
    return rankings


def encoder(names: list[int], texts: list[str], depth: int, folder: str) -> list[list[int]]:
    """sentence-transformers with a release's own encoder, and exact search among these rows."""
    from safetensors.torch import load_file
    from sentence_transformers import SentenceTransformer, util

    index = load_file(f"{folder}/vectors.safetensors")["vectors"][names].float() / 2048
    vectors = SentenceTransformer(f"{folder}/model").encode(texts, convert_to_tensor=True)
    hits = util.semantic_search(vectors, index, top_k=depth, score_function=util.dot_score)
    return [[int(hit["corpus_id"]) for hit in row] for row in hits]


if __name__ == "__main__":
    peers: dict[str, Any] = {peer.__name__: peer for peer in (gilda, text2term, tfidf, encoder)}
    print(json.dumps(peers[sys.argv[1]](**json.load(sys.stdin))))
