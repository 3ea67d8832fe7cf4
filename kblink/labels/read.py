"""Labels from a table or a corpus, whose format is told from the file."""

from pathlib import Path

from kblink.kb.entities import Entities
from kblink.labels.check import check_labels
from kblink.labels.model import Labels
from kblink.tables.read import read_table
from kblink.tables.texts import TEXTS_COLUMNS


def read_labels(
    path: Path, entities: Entities, *, encoding: str = "utf-8", sheet: str | None = None
) -> Labels:
    table = read_table(path, expect=(*TEXTS_COLUMNS, "entity_id"), sheet=sheet, encoding=encoding)
    return check_labels(table, entities)
