"""`search` and `show`."""

from typing import TYPE_CHECKING, Annotated

import typer

from kblink.cli.answer import Under
from kblink.cli.options import Folder, Name, find
from kblink.cli.terminal import print_table, say

if TYPE_CHECKING:
    from kblink.kb.details import Relative

_DEFINITION_SHOWN = 80


def search(
    name: Name,
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="Words, or an id.")],
    limit: Annotated[int, typer.Option(metavar="K", help="The most entities to list.")] = 20,
    under: Under = None,
    workspace: Folder = None,
) -> None:
    """Find entities by their id, or by the beginnings of the words of any of their names."""
    from kblink.engine.answerer import Answerer
    from kblink.serving.lookup import Lookup

    answerer = Answerer(find(workspace), name)
    typed = " ".join(text).encode(errors="replace").decode()
    rows = [
        (each["id"], each["name"], each["matched"], _shortened(each["definition"]))
        for each in Lookup(answerer.engine).search(typed, limit, under)
    ]
    if rows:
        print_table(["id", "name", "matched", "definition"], rows)
    else:
        say("No entity was found.")


def show(
    name: Name,
    entity_id: Annotated[str, typer.Argument(metavar="ID")],
    workspace: Folder = None,
) -> None:
    """Print an entity's names, definition, parents and children."""
    from kblink.engine.answerer import Answerer
    from kblink.serving.lookup import Lookup

    answerer = Answerer(find(workspace), name)
    entity = Lookup(answerer.engine).details.entity(entity_id.strip())
    if answerer.entities.find(entity_id.strip()) in answerer.entities.retired:
        say(f"{entity_id} is retired, and replaced by {entity['id']}.")
    rows = [("name", entity["name"])]
    rows += [("definition", entity["definition"])] * bool(entity["definition"])
    rows += [("synonym", synonym) for synonym in entity["synonyms"]]
    rows += [*(("type", kind) for kind in entity["types"]), *entity["attributes"]]
    rows += [("parent", _named(each)) for each in entity["parents"]]
    rows += [("child", _named(each)) for each in entity["children"]]
    rows += [(predicate, _named(each)) for predicate, each in entity["relations"]]
    print_table(["id", entity["id"]], rows)


def _named(relative: "Relative") -> str:
    return f"{relative['id']}  {relative['name']}"


def _shortened(text: str) -> str:
    return text if len(text) <= _DEFINITION_SHOWN else f"{text[: _DEFINITION_SHOWN - 1]}…"
