"""The encoder's approximate search against exact search, on `benchmarks.mapping`'s WordNet."""

import time
from pathlib import Path

import numpy as np
import polars as pl
from safetensors.numpy import load_file

from benchmarks import harness
from benchmarks.phrases import distinct_phrases
from kblink.cells import DEPTH, Cells, Neighbours
from kblink.mapping.stored_encoder import open_encoder
from kblink.search import quantise
from kblink.space.texts import NAMES
from kblink.workspace.config import Workspace
from kblink.workspace.releases import all_releases


def main() -> None:
    options = harness.parser(__doc__, []).parse_args()
    task = "reverse_dictionary"
    store = Workspace.find(options.runs / "mapping" / task).store(task)
    outputs = next(r.folders(store) for r in all_releases(store) if "encoder" in r.outputs)
    vectors = load_file(outputs["encoder"] / "vectors.safetensors")["vectors"].astype(np.float32)
    rows = np.flatnonzero(pl.read_parquet(outputs["mapper"] / "index.parquet")["kind"].is_in(NAMES))
    cells = Cells(**load_file(outputs["mapper"] / "names.cells.safetensors"))
    described = pl.read_csv(Path(__file__).with_name("descriptions.tsv"), separator="\t")
    texts = described["description"].to_list() + distinct_phrases(options.data, 272)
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


if __name__ == "__main__":
    main()
