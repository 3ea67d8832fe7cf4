"""A made-up UMLS release with the Metathesaurus's number of concepts and names, or a share."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from benchmarks.synthetic_names import Language

_CONCEPTS, _NAMES, _TYPES = 3_000_000, 8_000_000, 127
_DEFINED = 0.08


def write_release(folder: Path, share: float) -> None:
    count, luck = int(_CONCEPTS * share), np.random.default_rng(0)
    language = Language(count)
    parents = (luck.random(count) ** 1.5 * np.arange(count)).astype(int)
    names: list[list[str]] = []
    for concept, parent in enumerate(parents.tolist()):
        names.append(language.name_under(names[parent] if concept >= _TYPES else []))
    folder.mkdir(parents=True, exist_ok=True)

    texts = dict.fromkeys((concept, " ".join(name)) for concept, name in enumerate(names))
    while lacking := int(_NAMES * share) - len(texts):
        for concept in (luck.random(lacking) ** 2 * count).astype(int).tolist():
            texts[concept, " ".join(language.synonym(names[concept]))] = None
    concepts, strings = zip(*texts, strict=True)
    preferred = pl.when(pl.int_range(pl.len()) < count).then(pl.lit("P")).otherwise(pl.lit("S"))
    atom = {0: _ids(concepts), 1: "ENG", 2: preferred, 4: "PF", 6: "Y", 11: "SAB", 16: "N"}
    _write(folder / "MRCONSO.RRF", 18, atom | {14: pl.Series(strings)})

    defined = luck.integers(count, size=int(count * _DEFINED)).tolist()
    definitions = pl.Series([" ".join(names[each] + language.words(18)) for each in defined])
    _write(folder / "MRDEF.RRF", 8, {0: _ids(defined), 4: "SAB", 5: definitions, 6: "N"})
    types = "Type " + pl.Series(luck.integers(_TYPES, size=count)).cast(pl.String)
    _write(folder / "MRSTY.RRF", 6, {0: _ids(np.arange(count)), 3: types})
    ends = np.arange(_TYPES, count), parents[_TYPES:]
    relation = {0: _ids(np.concatenate(ends)), 4: _ids(np.concatenate(ends[::-1]))}
    kinds = pl.Series(["PAR", "CHD"]).gather(np.repeat([0, 1], count - _TYPES))
    _write(folder / "MRREL.RRF", 16, relation | {3: kinds, 10: "SAB", 14: "N"})


def _ids(concepts: object) -> pl.Series:
    return "C" + pl.Series(np.array(concepts)).cast(pl.String).str.zfill(7)


def _write(path: Path, width: int, columns: dict[int, Any]) -> None:
    """Write these columns, by their position. The others are empty, and a row ends in a bar."""
    cells = {str(at): columns.get(at, "") for at in range(width + 1)}
    named = {at: pl.lit(cell) if isinstance(cell, str) else cell for at, cell in cells.items()}
    table = pl.DataFrame(columns[0]).select(**named)
    table.write_csv(path, separator="|", include_header=False, quote_style="never")
