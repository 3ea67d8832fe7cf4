"""Each approximate search against the exact one, on KBs that other benchmarks have built."""

import time
from pathlib import Path

import numpy as np
import polars as pl
from safetensors.numpy import load_file

import kblink
from benchmarks import harness
from benchmarks.phrases import distinct_phrases
from kblink.cells import DEPTH, Cells, Neighbours
from kblink.mapping import postings
from kblink.mapping.stored_encoder import open_encoder
from kblink.search import quantise
from kblink.space.texts import NAMES
from kblink.workspace.config import Workspace
from kblink.workspace.releases import all_releases


def pruned_terms(runs: Path, data: Path) -> None:
    """The whole rankings of `fast`, on the HPO of `benchmarks.speed`."""
    phrases, rankings, table = distinct_phrases(data, 3000), [], []
    for name, budget in {"every term": 2**40, "pruned": postings.POSTINGS_READ}.items():
        postings.POSTINGS_READ = budget
        kb = kblink.open(runs / "speed" / "fast", "hpo")
        kb.map("a first phrase")
        started = time.process_time()
        rankings.append([[e["id"] for e in m.match_ranking] for m in kb.map(phrases, top=DEPTH)])
        milliseconds = 1000 * (time.process_time() - started) / len(phrases)
        both = [pair for pair in zip(rankings[0], rankings[-1], strict=True) if pair[0]]
        recalls = [np.mean([np.isin(a[:k], b[:k]).mean() for a, b in both]) for k in (1, DEPTH)]
        table.append([name, *(f"{value:.3f}" for value in recalls), f"{milliseconds:.2f}"])
    harness.print_markdown(["search", "recall at 1", f"at {DEPTH}", "ms in a batch"], table)


def encoder_cells(runs: Path, data: Path) -> None:
    """On the WordNet of `benchmarks.mapping`."""
    task = "reverse_dictionary"
    store = Workspace.find(runs / "mapping" / task).store(task)
    outputs = next(r.folders(store) for r in all_releases(store) if "encoder" in r.outputs)
    vectors = load_file(outputs["encoder"] / "vectors.safetensors")["vectors"].astype(np.float32)
    rows = np.flatnonzero(pl.read_parquet(outputs["mapper"] / "index.parquet")["kind"].is_in(NAMES))
    cells = Cells(**load_file(outputs["mapper"] / "names.cells.safetensors"))
    described = pl.read_csv(Path(__file__).with_name("descriptions.tsv"), separator="\t")
    texts = described["description"].to_list() + distinct_phrases(data, 272)
    queries = quantise(open_encoder(outputs["encoder"], 1)(texts))
    exact, table = None, []
    for name, chosen in {"exact": None, "cells": cells}.items():
        search, started = Neighbours(vectors, rows, chosen), time.process_time()
        found, together = search(queries, DEPTH), time.process_time()
        for query in queries[:20]:
            search(query[None], DEPTH)
        seconds = (together - started) / len(queries), (time.process_time() - together) / 20
        exact = found if exact is None else exact
        recall = np.mean([np.isin(*both).mean() for both in zip(found, exact, strict=True)])
        table.append([name, f"{recall:.3f}", *(f"{1000 * each:.1f}" for each in seconds)])
    harness.print_markdown([f"{len(rows):,} names", "recall", "ms in a batch", "ms alone"], table)


def main() -> None:
    tasks = {"tfidf": pruned_terms, "encoder": encoder_cells}
    options = harness.parser(__doc__, list(tasks)).parse_args()
    for task in options.task or tasks:
        tasks[task](options.runs, options.data)


if __name__ == "__main__":
    main()
