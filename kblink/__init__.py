"""Learn any knowledge base, then map phrases and link mentions to its entities."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from kblink.errors import KblinkError
from kblink.results import Link, Match
from kblink.system.extras import needing
from kblink.system.memory import collecting_rarely

if TYPE_CHECKING:
    from kblink.serving.api import KB

__all__ = ["KblinkError", "Link", "Match", "match", "open"]


def open(workspace: str | os.PathLike[str] | None, name: str | None = None) -> "KB":
    """Open the live release of a KB, or an export. It answers from that until opened again.

    A `workspace` of None is `KBLINK_WORKSPACE`, else the current folder. `name` may be left out
    where there is only one KB.
    """
    from kblink.serving.api import open_kb

    if not isinstance(workspace, str | os.PathLike | None) or not isinstance(name, str | None):
        raise KblinkError(f"Give a folder and a KB's name, not {workspace!r:.60} and {name!r:.60}.")
    return open_kb(workspace, name)


def match(
    texts: Any,
    reference: Any,
    *,
    column: str | None = None,
    context: str | None = None,
    top: int = 5,
    under: str | None = None,
    id_column: str | None = None,
    name_column: str | None = None,
    attributes: Sequence[str] = (),
) -> Any:
    """Map texts to a reference, with no workspace and no training.

    `texts` and the result are as for `map`. `reference` is a KB's file, a frame, a list of names,
    or a dict from ids to names. `attributes` are columns that a table of texts shares with it.
    """
    with collecting_rarely():
        with needing("the whole of kblink, in place of kblink-answer"):
            from kblink.serving.untrained import untrained_kb

        kb = untrained_kb(reference, id_column, name_column, attributes)
        return kb.map(texts, column=column, context=context, top=top, under=under)
