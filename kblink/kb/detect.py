"""Tell the format of a KB's sources, and which of their files to read."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from kblink.errors import KblinkError
from kblink.kb.formats import FORMATS
from kblink.kb.sources import SourceFile, files_of

_KNOWN = ", ".join(sorted(FORMATS))


@dataclass(frozen=True)
class Selection:
    format: str
    files: list[SourceFile]
    passed_over: int
    """How many files of folders and archives the format has no use for."""


def select(sources: Sequence[Path], format: str | None, archives: ExitStack) -> Selection:
    if not sources:
        raise KblinkError("The KB has no source. Name its files, folder or zip archive.")
    asked = _called(format) if format else []
    parts = [_select_in(Path(source), asked, archives) for source in dict.fromkeys(sources)]
    for part in parts:
        if part.format != parts[0].format:
            raise KblinkError(
                f"{parts[0].files[0]} is {parts[0].format} but {part.files[0]} is {part.format}. "
                "The sources of one KB must share a format."
            )
    return Selection(
        parts[0].format,
        [file for part in parts for file in part.files],
        sum(part.passed_over for part in parts),
    )


def _refuse_lookalikes(file: SourceFile) -> None:
    if file.head.lower().startswith(("<!doctype html", "<html")):
        raise KblinkError(f"{file} is a web page, not a KB. Download the raw file.")
    if re.search(r"\0ustar[ \0]", file.head[:300]):
        raise KblinkError(f"{file} is a tar archive. Unpack it, and name the folder.")


def _called(format: str) -> list[str]:
    word = format.strip().lower().replace("_", "-")
    names = [name for name, module in FORMATS.items() if word in (name, *module.ALIASES)]
    if not names:
        raise KblinkError(f"There is no format {format!r}. The formats are {_KNOWN}.")
    return sorted(names, key=lambda name: name != word)


def _select_in(source: Path, asked: list[str], archives: ExitStack) -> Selection:
    files = files_of(source, archives)
    if len(files) == 1:
        _refuse_lookalikes(files[0])
    found = defaultdict(list)
    for file in files:
        if name := next((n for n in [*asked, *FORMATS] if FORMATS[n].recognises(file)), None):
            found[name].append(file)
    # A table beside a release is its change log or its statistics, and `.txt` says little.
    telling = [name for name in found if name != "table"]
    fitting = [name for name in asked if name in found] if asked else telling or list(found)
    if len(fitting) > 1 and not asked:
        raise KblinkError(
            f"{source} holds several formats ({', '.join(fitting)}). "
            "Name the files to read, or choose with --format."
        )
    if fitting:
        return Selection(fitting[0], found[fitting[0]], len(files) - len(found[fitting[0]]))
    if asked and found:
        actual = (telling or ["a table"])[0]
        raise KblinkError(f"{source} is {actual}, not {asked[0]}. Change or omit --format.")
    if asked and len(files) == 1:
        return Selection(asked[0], files, 0)
    if asked:
        raise KblinkError(f"{source} holds no {asked[0]} files. Check the path and --format.")
    raise KblinkError(
        f"{source} is in no format that kblink can tell. If it is one of {_KNOWN}, "
        "say which with --format."
    )
