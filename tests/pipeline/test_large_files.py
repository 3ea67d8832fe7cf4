import os
import subprocess
import sys

import polars as pl
import pytest


def run(place, *arguments, threads):
    command = [sys.executable, "-m", "kblink", "--workspace", place.root, *arguments]
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture
def texts(copied):
    words = ["fever", "sore knee", "", "headaches at night", "xqzzv"]
    rows = [{"text": words[n % 5], "candidates": "AIL:77" * (n == 2998)} for n in range(3000)]
    pl.DataFrame(rows).write_parquet(copied.root / "texts.parquet")
    return copied.root / "texts.parquet"


def test_workers_give_what_one_process_gives_and_each_run_is_stored_once(copied, texts):
    outputs = [copied.root / f"{threads}.csv" for threads in (1, 2)]
    for threads, output in enumerate(outputs, 1):
        done = run(copied, "map", "ail", "--input", texts, "--output", output, threads=threads)
        assert "row 2,999" in done.stderr
    assert outputs[0].read_bytes() == outputs[1].read_bytes()
    counted = "SELECT count(*), max(row) FROM ail.mappings GROUP BY created_at"
    assert copied.sql(counted) == [(3000, 3000)] * 2


def test_a_workers_error_is_one_message(copied, texts):
    done = run(copied, "map", "ail", "--input", texts, "--under", "AIL:77", threads=2)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "AIL:77" in done.stderr
