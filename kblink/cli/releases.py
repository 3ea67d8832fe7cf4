"""`review`, `releases`, `rollback` and `export`."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from kblink.cli.answer import Column, Encoding, Sheet, last_column
from kblink.cli.options import Folder, Name, find
from kblink.cli.terminal import occasionally, print_table, say
from kblink.errors import KblinkError

_ROWS_SHOWN = 20


def review(
    name: Name,
    file: Annotated[Path, typer.Argument(help="A table with `entity_id` filled in on some rows.")],
    author: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who decided; by default, your user name.")
    ] = None,
    revert: Annotated[
        bool, typer.Option("--revert", help="Let rows bring back decisions that were replaced.")
    ] = False,
    column: Column = None,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    workspace: Folder = None,
) -> None:
    """Record reviewers' decisions. They hold at once, and outrank the models."""
    from kblink.engine.answerer import Answerer
    from kblink.operations.review import read_review, record_review

    answerer = Answerer(find(workspace).require_writable(), name)
    table = read_review(file, last_column(column), sheet, encoding)
    done = record_review(answerer, table, author or _user(), file.name, revert)
    say(
        f"Decisions recorded: {done.recorded:,}. In force already: {done.known:,}. "
        f"Rows with no entity_id: {done.blank:,}."
    )
    for row, old in list(done.replaced.items())[:_ROWS_SHOWN]:
        was = "|".join(old.entity_ids) or "NIL"
        say(f"Row {row} replaced the decision of {old.author} on {old.text[:80]!r}: {was}.")
    if len(done.replaced) > _ROWS_SHOWN:
        say(f"In all, {len(done.replaced):,} decisions of other reviewers were replaced.")
    if done.refused:
        first = list(done.refused.items())[:_ROWS_SHOWN]
        raise KblinkError(
            f"{len(done.refused):,} of the rows were not recorded. Mend them, and hand in the file "
            "again. Counting from below the header:"
            + "".join(f"\n  row {row}: {problem}" for row, problem in first)
        )


def releases(name: Name, workspace: Folder = None) -> None:
    """List a KB's releases, with the live one marked."""
    from kblink.workspace.releases import all_releases, effective_pointer, live_release

    store = find(workspace).store(name)
    live = live_release(store)
    if live is None:
        say(f"{name} has no release yet. Build one with `kblink build {name}`.")
        return
    rows = [
        (each.release_id, each.created_at, each.build_id[:8], "live" if each == live else "")
        for each in all_releases(store)
    ]
    print_table(["release", "created", "build", "status"], rows)
    if effective_pointer(store).rolled_back:
        say(_held(name))


def rollback(
    name: Name,
    release: Annotated[
        str | None, typer.Argument(metavar="RELEASE", help="By default, the one live before.")
    ] = None,
    workspace: Folder = None,
) -> None:
    """Make an earlier release live, at once."""
    from kblink.workspace import warehouse
    from kblink.workspace.releases import roll_back

    opened = find(workspace).require_writable()
    pointer = roll_back(opened.store(name), release)
    print(f"Release {pointer.release_id} of {name} is live.")
    warehouse.refresh(opened)
    if pointer.rolled_back:
        say(_held(name))


def export(
    name: Name,
    file: Annotated[Path, typer.Argument(help="The file to write, such as hpo.kblink.")],
    workspace: Folder = None,
) -> None:
    """Write the live release and the decisions as one file, which `kblink.open` answers from."""
    from kblink.engine.answerer import Answerer
    from kblink.serving.export import export
    from kblink.workspace.exports import is_export

    answerer = Answerer(find(workspace), name)
    if file.is_file() and not is_export(file):
        raise KblinkError(f"{file} exists, and is no earlier export. Name another file.")
    with_torch = export(answerer, file, occasionally())
    say(f"Release {answerer.release} of {name} is in {file} ({file.stat().st_size / 1e6:,.1f} MB).")
    if with_torch:
        say(f"Its {' and '.join(with_torch)} can run only in torch, so it needs a full install.")


def _held(name: str) -> str:
    return (
        f"{name} is rolled back, so schedules and sensors release nothing. That ends when "
        "`kblink build` makes a release, or you roll back to the newest."
    )


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise KblinkError("This account has no user name. Give one with --author.") from None
