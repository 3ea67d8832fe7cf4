"""Damaged files give labels or a KblinkError. KBLINK_FUZZ_ROUNDS makes the run longer."""

import os
import random

from kblink.errors import KblinkError
from kblink.labels.read import read_labels
from kblink.tables.read import read_table
from kblink.tables.write import table_writer

ROUNDS = int(os.environ.get("KBLINK_FUZZ_ROUNDS", "30"))
SHARDS = [bytes([byte]) for byte in b"\"',;|\t\r\n#[]{}<>:-\\ \0\xff"]
SHARDS += [b"null", b"9" * 30, b"1e999", b"\\ud83d", b"\xef\xbf\xbf", b"[[]]", b"{}", b"text"]


def damaged(content, rng):
    for _ in range(rng.randint(1, 3)):
        start = rng.randrange(len(content) + 1)
        end = start + rng.choice([0, 0, 1, 1, 5, 20, len(content)])
        other = rng.randrange(len(content) + 1)
        shard = rng.choice([b"", rng.choice(SHARDS), rng.choice(SHARDS), content[other:][:20]])
        content = content[:start] + shard + content[end:]
    return content


def test_damage_never_gives_a_traceback(corpora, entities, tmp_path):
    paths = list(corpora.values())
    for name in ("table.tsv", "table.csv.gz", "table.xlsx", "table.parquet"):
        paths.append(tmp_path / name)
        with table_writer(paths[-1]) as write:
            write(read_table(corpora["table.jsonl"]))
    for path in paths:
        content, rng, refused = path.read_bytes(), random.Random(path.name), 0
        for _ in range(ROUNDS):
            path.write_bytes(damaged(content, rng))
            try:
                read_labels(path, entities)
            except KblinkError:
                refused += 1
        assert refused, f"{path.name} was never damaged enough to be refused"
