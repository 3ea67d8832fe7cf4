"""The KB as K-NED reads it: each entity's words, word vectors, and links between entities."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array

from kblink.index.vectors import unit
from kblink.kb.entities import Entities
from kblink.kb.model import KnowledgeBase
from kblink.kernels.ragged import offsets_of, owners, padded
from kblink.kernels.sparse_rows import unit_rows
from kblink.models.k_ned.arrays import Arrays, bags
from kblink.models.k_ned.mentions import Mention
from kblink.settings.resolve import Settings
from kblink.text.normal_forms import without_qualifier
from kblink.text.tokens import FUNCTION_LEMMAS, lemmas

UNKNOWN = 1
"""The id of a word that is not in the vocabulary. 0 is padding."""

_MOST_WORDS = 200_000
_WORD2VEC_TOKENS = 3_000_000
_SYNONYMS_SHOWN = 3
_LONGEST_TEXT = 2000
_NAME_WORDS = 8
_ENTITY_WORDS = 128
_MOST_LINKS = 200
_ENOUGH_TEXTS = 1000
"""With fewer, English function words are ignored: even "the" may be rare by chance."""


@dataclass(frozen=True)
class Corpus(Arrays):
    """Arrays by word and by entity. Those by entity end with an empty row, which NIL indexes."""

    word_vectors: np.ndarray
    idf: np.ndarray
    """By word. It is 0 for padding, punctuation, and unknown or ignored words."""
    entity_words: np.ndarray
    name_words: np.ndarray
    qualified: np.ndarray
    """Whether the name ends in a bracket that tells namesakes apart."""
    tfidf: csr_array
    links: csr_array
    """1 where an edge joins two entities, or the description of one names the other."""
    popularity: np.ndarray
    labelled: np.ndarray
    """In how many labelled texts the entity is mentioned."""

    @cached_property
    def popularity_counts_labels(self) -> bool:
        """Whether popularity seems to be a count that takes in the labels, as WordNet's does."""
        seen = self.labelled > 0
        whole = np.array_equal(self.popularity, self.popularity.round())
        return bool(whole and seen.any() and np.mean(self.popularity[seen] >= 1) > 0.9)

    @cached_property
    def neighbourhoods(self) -> csr_array:
        """Each entity with those that it is linked to. One with many links counts less, or not."""
        degree = np.diff(self.links.indptr)
        weights = diags_array((degree < _MOST_LINKS) / np.sqrt(1 + degree), dtype=np.float32)
        return csr_array(self.links @ weights + weights)

    def mean_vectors(self, weights: csr_array) -> np.ndarray:
        """A unit vector for each weighted bag of words."""
        return unit(weights @ self.word_vectors)


def entity_texts(kb: KnowledgeBase, entities: Entities) -> list[str]:
    """Each entity in a line: its names, its types, and its definition or else its parents."""
    synonyms = _by_entity(entities, kb.names.filter(kind="exact"))
    definitions = _by_entity(entities, kb.descriptions.filter(kind="definition"))
    comments = _by_entity(entities, kb.descriptions.filter(kind="comment"))
    texts = []
    for entity, (name, types) in enumerate(entities.table.select("name", "types").iter_rows()):
        names = ", ".join([name, *synonyms.get(entity, [])[:_SYNONYMS_SHOWN]])
        kinds = f" ({', '.join(type_name(kind, entities) for kind in types[:3])})" if types else ""
        description = " ".join(definitions.get(entity, []) + comments.get(entity, []))
        parents = ", ".join(entities.names[parent] for parent in entities.parents[entity][:3])
        texts.append(f"{names}{kinds}: {description or parents}"[:_LONGEST_TEXT])
    return texts


def type_name(kind: str, entities: Entities) -> str:
    """A type may be given as the id of an entity."""
    return entities.names[entities.number[kind]] if kind in entities.number else kind


def _by_entity(entities: Entities, table: pl.DataFrame) -> dict[int, list[str]]:
    grouped = entities.numbered(table).group_by("entity", maintain_order=True).agg("text")
    return dict(grouped.iter_rows())


def word2vec(
    sentences: Sequence[Sequence[str]], vocabulary: list[str], dimensions: int, seed: int
) -> np.ndarray:
    """Centred skip-gram vectors. A word that occurs once has none."""
    from gensim.models import Word2Vec

    epochs = _WORD2VEC_TOKENS / max(1, sum(map(len, sentences)))
    sentences = sentences[:: max(1, int(1 / epochs))]
    # More workers would make the vectors differ from build to build.
    model = Word2Vec(vector_size=dimensions, sg=1, min_count=2, sample=2e-4, seed=seed, workers=1)
    vectors = np.zeros((len(vocabulary), dimensions), dtype=np.float32)
    if len(set(chain.from_iterable(sentences))) == sum(map(len, sentences)):
        return vectors
    model.build_vocab(sentences)
    passes = int(np.clip(epochs, 1, 15))
    model.train(sentences, total_examples=len(sentences), epochs=passes, start_alpha=0.05)
    known = [number for number, word in enumerate(vocabulary) if word in model.wv]
    learnt = model.wv[[vocabulary[number] for number in known]]
    vectors[known] = unit(learnt - learnt.mean(axis=0))
    return vectors


def inverse_document_frequencies(
    sentences: Sequence[Sequence[str]], vocabulary: list[str]
) -> np.ndarray:
    counts = Counter(chain.from_iterable(map(set, sentences)))
    ignored = FUNCTION_LEMMAS if len(sentences) < _ENOUGH_TEXTS else frozenset()
    documents = np.array(
        [counts[w] if w[:1].isalnum() and w not in ignored else np.inf for w in vocabulary]
    )
    return np.log(np.maximum(1, (len(sentences) + 1) / documents)).astype(np.float32)


def build_corpus(
    entities: Entities,
    sentences: Sequence[Sequence[str]],
    named: Sequence[Sequence[int]],
    labelled: np.ndarray,
    settings: Settings,
) -> tuple[list[str], Corpus]:
    """The vocabulary and the corpus. `sentences` are each entity's text, then any others."""
    counts = Counter(chain.from_iterable(sentences))
    vocabulary = ["<padding>", "<unknown>", *(word for word, _ in counts.most_common(_MOST_WORDS))]
    number = {word: number for number, word in enumerate(vocabulary)}
    idf, size = inverse_document_frequencies(sentences, vocabulary), settings.linking.dimensions
    if settings.linking.word2vec:
        word_vectors = word2vec(sentences, vocabulary, size, settings.seed)
    else:
        random = np.random.default_rng(settings.seed)
        word_vectors = unit(random.standard_normal((len(vocabulary), size), dtype=np.float32))
        word_vectors[: UNKNOWN + 1] = 0

    def ids(texts: Iterable[Sequence[str]], width: int) -> np.ndarray:
        return padded([[number.get(w, UNKNOWN) for w in text] for text in (*texts, ())], width)

    words = ids(sentences[: len(entities)], _ENTITY_WORDS)
    tfidf = bags(words, 1.0, len(idf))
    tfidf.data = (1 + np.log(tfidf.data)) * idf[tfidf.indices]
    bare = [without_qualifier(name) for name in entities.names]
    return vocabulary, Corpus(
        word_vectors=word_vectors,
        idf=idf,
        entity_words=words,
        name_words=ids(map(lemmas, bare), _NAME_WORDS),
        qualified=np.array([*map(str.__ne__, bare, entities.names), False]),
        tfidf=unit_rows(tfidf),
        links=_links(entities, named),
        popularity=np.append(entities.table["popularity"].fill_null(0).clip(0).to_numpy(), 0),
        labelled=np.append(labelled, 0),
    )


def named_entities(entity: int, mentions: Iterable[Mention]) -> list[int]:
    """An entity and those that its text names without ambiguity, in place of hyperlinks."""
    named = (mention.candidates[0].entity for mention in mentions if len(mention.candidates) == 1)
    return list(dict.fromkeys([entity, *named]))


def _links(entities: Entities, named: Sequence[Sequence[int]]) -> csr_array:
    one = np.append(owners(offsets_of(list(map(len, named)))), entities.edges["subject"])
    other = np.append(np.fromiter(chain.from_iterable(named), int), entities.edges["object"])
    one, other = one[one != other], other[one != other]
    ends = np.append(one, other).astype(np.int32), np.append(other, one).astype(np.int32)
    links = csr_array((np.ones(2 * len(one), np.float32), ends), shape=(len(entities) + 1,) * 2)
    links.data[:] = 1
    return links
