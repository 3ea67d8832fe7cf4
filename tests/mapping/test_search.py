import numpy as np
import pytest
from scipy import sparse

from kblink.mapping.hubness import discounted, paying
from kblink.mapping.neighbours import Neighbours, store_product
from kblink.mapping.postings import LongPostings, Postings
from kblink.mapping.tfidf import Overlap, paired_products
from kblink.search import nearest, quantise
from kblink.sparse_rows import unit_rows


@pytest.mark.parametrize("size", [1, 5, 21, 300, 7820, 16_001])
def test_nearest_is_a_stable_sort(size):
    random = np.random.default_rng(0)
    index = quantise(random.normal(size=(50, 8)))[random.integers(50, size=size)]
    queries = quantise(np.vstack([random.normal(size=(520, 8)), np.zeros(8)]))
    wanted = np.argsort(-queries @ index.T, axis=1, kind="stable")[:, :20]
    assert (nearest(queries, index, 20)[0] == wanted).all()


@pytest.mark.parametrize("shared", [0, 5])
def test_a_large_index_gives_the_exact_neighbours_whatever_the_batch(tmp_path, shared):
    random = np.random.default_rng(0)
    points = quantise(random.normal(size=(17_020, 64)) + shared * random.normal(size=64))
    index = discounted(points[:16_500], random.uniform(0, 0.02, 16_500))
    index[1::2] = index[::2]  # A tie goes to the lower row.
    queries, rows = paying(points[16_500:]), np.arange(100, len(index))
    store_product(tmp_path)
    search = Neighbours(index, rows, tmp_path, 1)
    found, exact = search(queries, 20), rows[nearest(queries, index[rows], 20)[0]]
    assert (found == exact).mean() >= 0.99
    assert (search(queries[7:8], 20) == found[7]).all()
    assert set(search(queries[:1], 20_000)[0]) == set(rows)


def test_both_ways_to_multiply_pairs_agree_with_dense_arithmetic():
    random = np.random.default_rng(0)
    left, right = (sparse.random_array((n, 30), density=0.2, rng=random).tocsr() for n in (5, 40))
    phrase, row = np.sort(random.integers(5, size=60)), random.integers(40, size=60)
    wanted = pytest.approx((left.toarray()[phrase] * right.toarray()[row]).sum(axis=1), abs=1e-6)
    overlap = Overlap(left, phrase, row)
    assert overlap.product(left, overlap.found_in(right)) == wanted
    assert paired_products(left, phrase, right, row) == wanted


def test_a_search_drops_only_the_commonest_terms():
    lengths = [3, 20_000, 30_000]
    postings = Postings(sparse.csr_array(np.arange(30_000)[:, None] < lengths, dtype=np.float32))
    phrases = sparse.csr_array(np.array([[1, 1, 1], [0, 0, 1], [0, 0, 0]], dtype=np.float32))
    assert postings.rarest(phrases).toarray().tolist() == [[1, 1, 0], [0, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize("size", [1, 7, 3000])
def test_long_postings_rank_by_the_coarse_product_and_give_only_rows_that_share_a_term(size):
    random = np.random.default_rng(0)
    rows, phrases = (
        unit_rows(sparse.random_array((n, 60), density=0.08, rng=random).tocsr())
        for n in (size, 800)
    )
    scores = np.floor(phrases.toarray() * 255) @ np.floor(rows.toarray() * 255).T
    best = np.argsort(-scores, axis=1, kind="stable")[:, :10]
    wanted = [(at, row) for at, ranking in enumerate(best) for row in ranking if scores[at, row]]
    assert list(zip(*LongPostings(rows).top(phrases, 10), strict=True)) == wanted
