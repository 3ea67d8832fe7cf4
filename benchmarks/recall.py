"""Each approximate search against the exact one, on KBs that other benchmarks have built."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from safetensors.numpy import load_file

import kblink
from benchmarks import harness
from benchmarks.phrases import distinct_phrases
from kblink.index import neighbours, postings
from kblink.index.vectors import nearest, quantise
from kblink.kb.texts import NAMES
from kblink.models.encoder.stored import open_encoder
from kblink.workspace.config import Workspace
from kblink.workspace.releases import all_releases

DEPTH = 20
Search = Callable[[np.ndarray, int], np.ndarray]


def hpo_terms(runs: Path, data: Path) -> None:
    """On the HPO of `benchmarks.speed`."""
    _pruned_terms(runs / "speed" / "fast", "hpo", distinct_phrases(data, 3000))


def large_terms(runs: Path, _: Path) -> None:
    """On the large KB of `benchmarks.scale`, for its names less their first word."""
    workspace = runs / "scale" / "large"
    names = pl.read_parquet(harness.live_outputs(workspace, "sct")["names"] / "names.parquet")
    shortened = names["text"].str.extract(r"^\S+ (.+)").drop_nulls()
    _pruned_terms(workspace, "sct", shortened.sample(1000, seed=0).to_list())


def _pruned_terms(workspace: Path, kb_name: str, phrases: list[str]) -> None:
    """The whole rankings of `fast`."""
    rankings, table = [], []
    for name, budget in {"every term": 2**40, "pruned": postings.POSTINGS_READ}.items():
        postings.POSTINGS_READ = budget
        kb = kblink.open(workspace, kb_name)
        kb.map("a first phrase")
        started = time.process_time()
        rankings.append([[e["id"] for e in m.match_ranking] for m in kb.map(phrases, top=DEPTH)])
        milliseconds = 1000 * (time.process_time() - started) / len(phrases)
        both = [pair for pair in zip(rankings[0], rankings[-1], strict=True) if pair[0]]
        recalls = [np.mean([np.isin(a[:k], b[:k]).mean() for a, b in both]) for k in (1, DEPTH)]
        table.append([name, *(f"{value:.3f}" for value in recalls), f"{milliseconds:.2f}"])
    harness.print_markdown(["search", "recall at 1", f"at {DEPTH}", "ms in a batch"], table)


def rough_vectors(runs: Path, data: Path) -> None:
    """On the WordNet of `benchmarks.mapping`, and on samples of its names."""
    task = "reverse_dictionary"
    store = Workspace.find(runs / "mapping" / task).store(task)
    outputs = next(
        r.folders(store) for r in reversed(all_releases(store)) if "encoder" in r.outputs
    )
    vectors = _name_vectors(outputs)
    described = pl.read_csv(Path(__file__).with_name("descriptions.tsv"), separator="\t")
    texts = described["description"].to_list() + distinct_phrases(data, 272)
    queries, table = quantise(open_encoder(outputs["encoder"], 1)(texts)), []
    neighbours.APPROXIMATE_FROM = 0
    for size in (2000, 5000, 10_000, 40_000, len(vectors)):
        index = vectors[np.random.default_rng(0).choice(len(vectors), size, replace=False)]
        rough = neighbours.Neighbours(index, np.arange(size), outputs["mapper"], 1)
        exact = partial(_exact, index)
        both = zip(rough(queries, DEPTH), exact(queries, DEPTH), strict=True)
        recall = np.mean([np.isin(*pair).mean() for pair in both])
        costs = [
            f"{_milliseconds(exact, asked):.2f}, {_milliseconds(rough, asked):.2f}"
            for asked in (queries, queries[:1])
        ]
        table.append([f"{size:,}", f"{recall:.4f}", *costs])
    harness.print_markdown(["names", "recall", "ms in a batch: exact, int8", "ms alone"], table)


def graph_index(runs: Path, data: Path) -> None:
    """Our 8-bit scan beside FAISS's HNSW, on the names of `benchmarks.encoder_graph`'s MEDIC."""
    import faiss

    faiss.omp_set_num_threads(1)
    task = "ncbi_disease"
    outputs = harness.live_outputs(runs / "encoder_graph" / task, task)
    index, table = _name_vectors(outputs), []
    texts = pl.read_ndjson(data / "tasks" / "askapatient" / "train.jsonl.gz")["text"]
    queries = quantise(open_encoder(outputs["encoder"], 1)(texts.unique().sort()[::4].to_list()))
    wanted = _exact(index, queries, DEPTH)

    def row(name: str, search: Search, seconds: float) -> list[str]:
        both = zip(search(queries, DEPTH), wanted, strict=True)
        recall = np.mean([np.isin(*pair).mean() for pair in both])
        return [name, f"{seconds:.1f}", f"{recall:.4f}", f"{_milliseconds(search, queries):.2f}"]

    started = time.process_time()
    ours = neighbours.Neighbours(index, np.arange(len(index)), outputs["mapper"], 1)
    table.append(row(f"8-bit scan of {len(index):,}", ours, time.process_time() - started))
    started = time.process_time()
    graph = faiss.IndexHNSWFlat(index.shape[1], 32, faiss.METRIC_INNER_PRODUCT)
    graph.add(index)
    seconds = time.process_time() - started
    for breadth in (64, 256):
        name, graph.hnsw.efSearch = f"HNSW, efSearch {breadth}", breadth
        table.append(row(name, lambda asked, k: graph.search(asked, k)[1], seconds))
    harness.print_markdown(["search", "seconds to build", "recall", "ms in a batch"], table)


def _name_vectors(outputs: dict[str, Path]) -> np.ndarray:
    rows = np.flatnonzero(pl.read_parquet(outputs["index"] / "texts.parquet")["kind"].is_in(NAMES))
    return load_file(outputs["encoder"] / "vectors.safetensors")["vectors"][rows].astype(np.float32)


def _exact(index: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    return nearest(queries, index, k)[0]


def _milliseconds(search: Search, queries: np.ndarray) -> float:
    seconds = timeit.repeat(lambda: search(queries, DEPTH), timer=time.process_time, number=1)
    return 1000 * min(seconds) / len(queries)


def main() -> None:
    tasks = {"hpo": hpo_terms, "large": large_terms, "encoder": rough_vectors, "hnsw": graph_index}
    options = harness.parser(__doc__, list(tasks)).parse_args()
    for task in options.task or tasks:
        tasks[task](options.runs, options.data)


if __name__ == "__main__":
    main()
