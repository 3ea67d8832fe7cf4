"""Many distinct, real phrases about health, for timing `map` against HPO."""

from pathlib import Path

import polars as pl

_LABELLED = ("hpo_lay/dev", "askapatient/train", "ncbi_disease/train")
_KBS = ("ncbi_disease", "ukb_efo", "askapatient")


def distinct_phrases(data: Path, count: int) -> list[str]:
    """Patients' and authors' phrases, and the names in three other KBs, in a fixed random order."""
    tasks = data / "tasks"
    parts = [pl.read_ndjson(tasks / f"{name}.jsonl.gz")["text"] for name in _LABELLED]
    for name in _KBS:
        kb = pl.read_ndjson(tasks / name / "kb.jsonl.gz", infer_schema_length=None)
        parts += [kb["name"], *([kb["synonyms"].explode()] if "synonyms" in kb else [])]
    phrases = pl.concat([part.cast(pl.String) for part in parts]).drop_nulls().sort()
    distinct = phrases.filter(phrases.str.to_lowercase().is_first_distinct())
    return distinct.sample(count, seed=0, shuffle=True).to_list()
