"""Usagi's saves and exports, and OMOP's SOURCE_TO_CONCEPT_MAP. Only approved rows count."""

import re
from collections.abc import Iterator
from pathlib import Path

from kblink.kb.entities import Entities
from kblink.labels.corpora.annotation import Annotation
from kblink.labels.model import NIL
from kblink.tables.columns import column_key
from kblink.tables.read import read_table

_TEXTS, _TARGETS = ("sourcename", "sourcecodedescription"), ("targetconceptid", "conceptid")
_MAIN = ("", "MAPS_TO", "EVENT")
"""The other types of mapping give a value, a unit or an operator of the concept."""


def recognises(path: Path, head: list[str]) -> bool:
    headers = ({column_key(cell) for cell in re.split(r'[,;\t"]', line)} for line in head[:5])
    return any(h & {*_TEXTS} and h & {*_TARGETS} and "entityid" not in h for h in headers)


def read(path: Path, encoding: str, entities: Entities) -> Iterator[Annotation]:
    """A code with several targets means all of them, which a label cannot say: it gets none."""
    targets: dict[tuple[str, str], list[str]] = {}
    for cells in read_table(path, expect=(*_TEXTS, *_TARGETS), encoding=encoding).iter_rows(
        named=True
    ):
        row = {column_key(name): (cell or "").strip() for name, cell in cells.items()}
        text, target = (next(row[n] for n in names if n in row) for names in (_TEXTS, _TARGETS))
        ids = targets.setdefault((row.get("sourcecode", ""), text), [])
        is_approved = row.get("mappingstatus", "APPROVED").upper() == "APPROVED"
        if (
            is_approved
            and row.get("mappingtype", "").upper() in _MAIN
            and not row.get("invalidreason")
        ):
            # Without a status, 0 may only mean that nobody has mapped it yet.
            is_unmatched = target in ("", "0") or row.get("equivalence", "").upper() == "UNMATCHED"
            ids += [NIL] * ("mappingstatus" in row) if is_unmatched else [target.removesuffix(".0")]
    for (_, text), ids in targets.items():
        yield Annotation(text, ids if len(set(ids)) == 1 else [])
