"""Unattended runs of files: each is stored once, and the inbox's go to the outbox."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from kblink.engine.answerer import Answerer
from kblink.errors import KblinkError
from kblink.review.batch import Batch, all_batches, overview
from kblink.review.download import write_reviewed
from kblink.serving.batch import answer_file
from kblink.settings.resolve import Task
from kblink.system.atomic import replacing
from kblink.tables.source import Source
from kblink.tables.write import EXTENSIONS
from kblink.workspace.batches import KINDS, sound_batches
from kblink.workspace.files import digest, file_digests

_NEEDS = "The inbox takes no options: it needs UTF-8, and a column `text` or only one column."


class AnsweredFile(NamedTuple):
    batch: Batch
    statuses: Counter[str]
    stale: str | None
    """What is wrong with its rows' candidates. None if none were looked at."""
    outbox: Path | None


def answer_once(
    answerer: Answerer, task: Task, source: Source, progress: Callable[[str], None]
) -> AnsweredFile:
    """Answer a file, unless a batch has it as it is, from this release and with these decisions."""
    workspace = answerer.workspace
    if not source.path.is_relative_to(inbox := workspace.root / "inbox"):
        return _stored(answerer, task, source, progress)
    output = workspace.root / "outbox" / source.path.relative_to(inbox)
    note = output.with_name(f"{output.name}.error.txt")
    if not output.name.lower().endswith(EXTENSIONS) or output.name.lower().endswith(".sssom.tsv"):
        output = output.with_name(f"{output.name}.csv")
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        answered = _stored(answerer, task, source, progress)
        write_reviewed(answerer, answered.batch, {}, output)
    except KblinkError as error:
        with replacing(note) as draft:
            draft.write_text(f"{error}\n{_NEEDS}\n", encoding="utf-8", errors="replace")
        raise
    note.unlink(missing_ok=True)
    return answered._replace(outbox=output)


def _stored(
    answerer: Answerer, task: Task, source: Source, progress: Callable[[str], None]
) -> AnsweredFile:
    store, asked = answerer.store, source.record(answerer.workspace.root)
    state = answerer.release, len(answerer.decisions().log)
    key, stale = digest([task, asked, file_digests(source.path), state])[:8], None
    alike = (batch for batch in all_batches(store) if batch.id.endswith(key))
    batch = next((b for b in alike if sound_batches(store, KINDS[task], [b.path.name])), None)
    if not batch:
        summary = answer_file(answerer, task, source, progress=progress, key=key)
        batch = Batch(store, task, summary.batch)
        if summary.has_candidates:
            stale = f"{source.path.name}: {summary.stale}" if summary.stale_rows else ""
    return AnsweredFile(batch, Counter(overview(store, task, batch.id)["statuses"]), stale, None)
