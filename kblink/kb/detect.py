"""Detect the format of a KB's sources, and which of their files to read."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from kblink.errors import KblinkError
from kblink.kb.formats import FORMATS
from kblink.kb.sources import SourceFile, files_of

_KNOWN = ", ".join(sorted(FORMATS))
_Selection = tuple[str, list[SourceFile], int]


def choose_files(sources: Sequence[Path], format: str | None, archives: ExitStack) -> _Selection:
    """The format, its files, and how many other files the folders and archives hold."""
    if not sources:
        raise KblinkError("The KB has no source. Name its files, folder or zip archive.")
    asked = _formats_named(format) if format else []
    parts = [_select_in(Path(source), asked, archives) for source in dict.fromkeys(sources)]
    formats, files, unused = zip(*parts, strict=True)
    for other, other_files in zip(formats, files, strict=True):
        if other != formats[0]:
            raise KblinkError(
                f"{files[0][0]} is {formats[0]} but {other_files[0]} is {other}. "
                "The sources of one KB must share a format."
            )
    return formats[0], list(chain(*files)), sum(unused)


def _formats_named(format: str) -> list[str]:
    word = format.strip().lower().replace("_", "-")
    names = [name for name, module in FORMATS.items() if word in (name, *module.ALIASES)]
    if not names:
        raise KblinkError(f"There is no format {format!r}. The formats are {_KNOWN}.")
    return sorted(names, key=lambda name: name != word)


def _select_in(source: Path, asked: list[str], archives: ExitStack) -> _Selection:
    files = files_of(source, archives)
    if len(files) == 1 and files[0].head.lower().startswith(("<!doctype html", "<html")):
        raise KblinkError(f"{files[0]} is a web page, not a KB. Download the raw file.")
    if len(files) == 1 and re.search(r"\0ustar[ \0]", files[0].head[:300]):
        raise KblinkError(f"{files[0]} is a tar archive. Unpack it, and name the folder.")
    found = defaultdict(list)
    for file in files:
        if name := next((n for n in [*asked, *FORMATS] if FORMATS[n].recognises(file)), None):
            found[name].append(file)
    # A table beside a release is its change log or its statistics, and `.txt` says little.
    specific = [name for name in found if name != "table"]
    matching = [name for name in asked if name in found] if asked else specific or list(found)
    if len(matching) > 1 and not asked:
        raise KblinkError(
            f"{source} holds several formats ({', '.join(matching)}). "
            "Name the files to read, or choose with --format."
        )
    if matching:
        return matching[0], found[matching[0]], len(files) - len(found[matching[0]])
    if asked and found:
        actual = (specific or ["a table"])[0]
        raise KblinkError(f"{source} is {actual}, not {asked[0]}. Change or omit --format.")
    if asked and len(files) == 1:
        return asked[0], files, 0
    if asked:
        raise KblinkError(f"{source} holds no {asked[0]} files. Check the path and --format.")
    raise KblinkError(
        f"{source} is in no format that kblink can tell. If it is one of {_KNOWN}, "
        "say which with --format."
    )
