from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from kblink.engine.answerer import Answerer
from kblink.engine.candidates.retriever import Retriever
from kblink.engine.channels.characters import Characters
from kblink.engine.spans import phrase_span
from kblink.errors import KblinkError
from kblink.index.hubness import with_bias, with_penalty
from kblink.index.neighbours import Neighbours, store_product
from kblink.index.postings import Postings, by_term
from kblink.index.tfidf import Tfidf, trigrams_of
from kblink.index.vectors import nearest, quantise
from kblink.kernels.compiled import compiled, interpreted
from kblink.kernels.products import dense_products, sparse_products
from kblink.results import Query
from kblink.workspace.config import Workspace


@pytest.fixture(params=[nullcontext, interpreted])
def kernels(request):
    with request.param():
        yield


@pytest.mark.parametrize("size", [1, 5, 21, 300, 7820, 16_001])
def test_nearest_is_a_stable_sort(size):
    random = np.random.default_rng(0)
    index = quantise(random.normal(size=(50, 8)))[random.integers(50, size=size)]
    queries = quantise(np.vstack([random.normal(size=(520, 8)), np.zeros(8)]))
    wanted = np.argsort(-queries @ index.T, axis=1, kind="stable")[:, :20]
    assert (nearest(queries, index, 20)[0] == wanted).all()
    with interpreted():
        assert (nearest(queries[:3], index, 20)[0] == wanted[:3]).all()


@pytest.mark.parametrize("shared", [0, 5])
def test_a_large_index_gives_the_exact_neighbours_whatever_the_batch(tmp_path, shared):
    random = np.random.default_rng(0)
    points = quantise(random.normal(size=(17_020, 64)) + shared * random.normal(size=64))
    index = with_penalty(points[:16_500], random.uniform(0, 0.02, 16_500))
    index[1::2] = index[::2]  # A tie goes to the lower row.
    queries, rows = with_bias(points[16_500:]), np.arange(100, len(index))
    store_product(tmp_path)
    search = Neighbours(index, rows, tmp_path, 1)
    found, exact = search(queries, 20), rows[nearest(queries, index[rows], 20)[0]]
    assert (found == exact).mean() >= 0.99
    with interpreted():
        assert (search(queries[7:8], 20) == found[7]).all()
    assert set(search(queries[:1], 20_000)[0]) == set(rows)


def test_products_of_pairs_agree_with_dense_arithmetic(kernels):
    random = np.random.default_rng(0)
    left, right = (sparse.random_array((n, 30), density=0.2, rng=random).tocsr() for n in (5, 40))
    phrase, row = random.integers(5, size=60), random.integers(40, size=60)
    wanted = pytest.approx((left.toarray()[phrase] * right.toarray()[row]).sum(axis=1), abs=1e-6)
    assert sparse_products(left, phrase, right, row) == wanted
    assert dense_products(left.toarray(), phrase, right.toarray(), row) == wanted
    with pytest.raises(ValueError, match="30 and 20"):
        dense_products(left.toarray(), phrase, right.toarray()[:, :20], row)
    for wrong in (40, -1):
        with pytest.raises(IndexError):
            dense_products(left.toarray(), phrase[:1], right.toarray(), np.array([wrong]))


def test_a_search_drops_only_common_terms_of_little_weight():
    lengths = np.array([[3], [20_000], [30_000]])
    postings = Postings(sparse.csr_array(np.arange(30_000) < lengths, dtype=np.float32))
    weights = np.array([[5, 5, 1], [5, 5, 2], [0, 0, 1], [0, 0, 0]], dtype=np.float32)
    kept = postings.rarest(sparse.csr_array(weights)).toarray()
    assert kept.tolist() == [[5, 5, 0], [5, 5, 2], [0, 0, 1], [0, 0, 0]]
    kept = postings.rarest(sparse.csr_array(weights), thorough=False).toarray()
    assert kept.tolist() == [[5, 5, 0], [5, 5, 0], [0, 0, 1], [0, 0, 0]]


def test_a_phrase_whose_rare_trigrams_find_nothing_close_gets_a_thorough_search(built, monkeypatch):
    index = Answerer(Workspace.find(built.root), "ail").engine.index
    texts = [*index.text.gather(index.groups["names"]), "xq", "feverish headake", "sleep coughs"]
    phrases = [phrase_span(Query(f"{text} pain"), index) for text in texts]

    def closest(budget):
        monkeypatch.setattr("kblink.index.postings.POSTINGS_READ", budget)
        channel = Characters(index)
        return dict(zip(*next(channel.retrieve(channel.prepare(phrases), 1)), strict=True))

    assert closest(0) == closest(10**9)


@pytest.mark.parametrize("share", [0.0005, 0.5])
def test_postings_are_searched_across_stretches_of_rows(share):
    random = np.random.default_rng(0)
    rows = random.integers(1, 64, (70_000, 12)) * (random.random((70_000, 12)) < share) / 256
    phrases = random.integers(0, 8, (5, 12)) / 32
    wanted = np.argsort(-phrases @ rows.T, axis=1, kind="stable")[:, :10]
    postings = Postings(by_term(sparse.csr_array(rows)))
    assert postings.top(sparse.csr_array(phrases), 10)[1].tolist() == wanted.ravel().tolist()


def test_terms_count_alike_whole_or_in_parts():
    texts, entity = ["fever", "high fever", "", "cough", "dry cough"], np.array([0, 0, 1, 2, 2])
    whole, counts = Tfidf.fit([trigrams_of(texts)], entity)
    parts, stacked = Tfidf.fit(map(trigrams_of, [texts[:2], texts[2:3], texts[3:]]), entity)
    assert (whole.codes == parts.codes).all() and (whole.idf == parts.idf).all()
    assert (counts != stacked).nnz == 0 == (counts != whole.count(trigrams_of(texts))).nnz
    assert whole.idf[whole.columns(trigrams_of(["fev"]).code)] == pytest.approx(np.log(4) + 1)


@pytest.mark.parametrize("size", [1, 7, 3000])
def test_postings_rank_as_a_stable_sort_and_give_only_rows_that_share_a_term(kernels, size):
    random = np.random.default_rng(0)
    rows, phrases = (
        sparse.csr_array(random.integers(1, 4, (n, 60)) * (random.random((n, 60)) < 0.08) / 8)
        for n in (size, 80)
    )
    scores = (phrases @ rows.T).toarray()
    best = np.argsort(-scores, axis=1, kind="stable")[:, :10]
    wanted = [(at, row) for at, ranking in enumerate(best) for row in ranking if scores[at, row]]
    assert list(zip(*Postings(by_term(rows)).top(phrases, 10), strict=True)) == wanted


def test_a_damaged_posting_is_an_error_and_no_stray_write(kernels):
    terms = sparse.csr_array(np.ones((2, 3), dtype=np.float32))
    terms.indices[1] = 10**9
    with pytest.raises(IndexError):
        Postings(terms).top(sparse.csr_array(np.ones((1, 2), dtype=np.float32)), 2)


@pytest.mark.parametrize("matrix", ["trigrams", "word_counts", "word_vectors"])
def test_a_damaged_matrix_is_named_before_a_branch_makes_its_own(copied, matrix):
    (path,) = copied.root.joinpath("kbs").rglob(f"{matrix}.indices.npy")
    np.save(path, np.load(path) + 10**9)
    with pytest.raises(KblinkError, match="stored index of ail is damaged"):
        copied.run("map", "ail", "a fever", "--under", "AIL:01")


def test_a_loop_runs_where_its_machine_code_cannot_be_kept():
    assert compiled()(eval("lambda number: number + 1"))(1) == 2  # It has no file to keep it by.


@pytest.mark.parametrize("model", ["hybrid", "ms-lstm"])
def test_answers_are_the_same_without_compiled_code(built, model):
    texts = ["a high fever", "hedache", "pain in the head", "zzz", "fever"]
    with interpreted():
        plain = built.open().map(texts, top=25, model=model)
    assert plain[0].match_ranking
    assert plain == built.open().map(texts, top=25, model=model)


def test_stored_matrices_equal_those_that_a_branch_makes_for_itself(built):
    index = Answerer(Workspace.find(built.root), "ail").engine.index
    everything = replace(index, branch=np.ones(len(index.entities), dtype=bool))
    phrases = [phrase_span(Query(t, "an ache"), index) for t in ("high fevers", "hedache")]
    stored, made = (
        (search := Retriever(each, ["characters", "words", "context"])).retrieve(
            phrases, search.prepare(phrases)
        )
        for each in (index, everything)
    )
    assert stored.features["words_bm25"].any()
    np.testing.assert_equal(vars(stored), vars(made))
