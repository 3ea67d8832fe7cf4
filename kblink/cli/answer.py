"""`map` and `link`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kblink.cli.options import Folder, Name, Output, Raw, find
from kblink.cli.terminal import occasionally, print_table, say
from kblink.errors import KblinkError

if TYPE_CHECKING:
    import polars as pl

    from kblink.answerer import Answerer
    from kblink.batch import Source
    from kblink.settings.resolve import Task

Texts = Annotated[list[str] | None, typer.Argument(metavar="[TEXT]...", show_default=False)]
Input = Annotated[
    Path | None,
    typer.Option("--input", metavar="FILE", help="A table of texts; - is standard input."),
]
Column = Annotated[str | None, typer.Option(metavar="C", help="The column that holds the text.")]
Top = Annotated[
    int | None, typer.Option(metavar="K", help="The length of each ranking; 5 by default.")
]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of an XLSX input.")]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="The encoding of the input.")]
Context = Annotated[str | None, typer.Option(metavar="TEXT", help="The document around each TEXT.")]
ForReview = Annotated[
    bool,
    typer.Option("--for-review", help="Add `entity_id` to fill in, and put doubtful rows first."),
]


def map_(
    name: Name,
    texts: Texts = None,
    input_file: Input = None,
    output: Output = None,
    column: Column = None,
    top: Top = None,
    under: Annotated[
        str | None, typer.Option(metavar="ID", help="Answer within this branch.")
    ] = None,
    model: Annotated[str, typer.Option(metavar="hybrid|ms-lstm")] = "hybrid",
    context: Context = None,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    for_review: ForReview = False,
    raw: Raw = False,
    workspace: Folder = None,
) -> None:
    """Map each whole phrase to an entity."""
    answerer, given = _prepare(workspace, name, texts, context, input_file, column, sheet, encoding)
    _answer(answerer, "map", given, output, raw, for_review, top, under=under, model=model)


def link(
    name: Name,
    texts: Texts = None,
    input_file: Input = None,
    output: Output = None,
    column: Column = None,
    top: Top = None,
    context: Context = None,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    for_review: ForReview = False,
    raw: Raw = False,
    workspace: Folder = None,
) -> None:
    """Link each mention in a text to an entity."""
    answerer, given = _prepare(workspace, name, texts, context, input_file, column, sheet, encoding)
    _answer(answerer, "link", given, output, raw, for_review, top)


def _prepare(
    workspace: Path | None,
    name: str,
    texts: list[str] | None,
    context: str | None,
    input_file: Path | None,
    column: str | None,
    sheet: str | None,
    encoding: str,
) -> "tuple[Answerer, Source | pl.DataFrame]":
    if bool(texts) == bool(input_file):
        raise KblinkError("Give either some texts or --input FILE.")
    if input_file and context:
        raise KblinkError("--context goes with texts. In a file, give each row a `context` column.")
    import polars as pl

    from kblink.answerer import Answerer
    from kblink.batch import Source

    answerer = Answerer(find(workspace), name)
    if input_file:
        return answerer, Source(input_file, column, sheet, encoding)
    if texts and len(texts) == 1 and "." in texts[0] and os.path.isfile(texts[0]):  # noqa: PTH113
        say(f"Taking {texts[0]!r} as a text. To read that file, put --input before it.")
    table = pl.DataFrame({"text": [text.encode(errors="replace").decode() for text in texts or []]})
    return answerer, table.with_columns(context=pl.lit(context)) if context else table


def _answer(
    answerer: "Answerer",
    task: "Task",
    given: "Source | pl.DataFrame",
    output: Path | None,
    raw: bool,
    review: bool,
    top: int | None,
    **options: Any,
) -> None:
    from kblink.batch import Source, answer_file, answer_table, output_writer
    from kblink.workspace import warehouse

    if top is not None:
        options["top"] = top
    if isinstance(given, Source):
        with output_writer(output or Path("-"), answerer.store.kb, raw=raw, review=review) as write:
            outcome = answer_file(answerer, task, given, write, progress=occasionally(), **options)
        warehouse.refresh(answerer.workspace)
        if outcome.stale_rows:
            say(outcome.stale)
        statuses = outcome.statuses
        counts = ", ".join(f"{count:,} {status}" for status, count in sorted(statuses.items()))
        say(f"{statuses.total():,} answers from release {answerer.release}: {counts or 'none'}.")
    elif output or review:
        with output_writer(output or Path("-"), answerer.store.kb, raw=raw, review=review) as write:
            write(*answer_table(answerer, task, given, None, 1, **options))
    else:
        _show(answer_table(answerer, task, given, None, 1, **options)[1], with_rankings=bool(top))


def _show(answers: "pl.DataFrame", with_rankings: bool) -> None:
    asked = ["row", "start", "end", "mention"] if "mention" in answers else ["text"]
    shown = ["match_id", "match_name", "match_confidence", "match_status", "match_evidence"]
    rows = []
    for answer in answers.iter_rows(named=True):
        answer["match_confidence"] = f"{answer['match_confidence']:.3f}"
        rows.append([answer[column] for column in asked + shown])
        others = [
            e for e in answer["match_ranking"] if with_rankings and e["id"] != answer["match_id"]
        ]
        rows += [
            [*[""] * len(asked), e["id"], e["name"], "", "", f"score {e['score']:.3f}"]
            for e in others
        ]
    if rows:
        print_table(asked + [column.removeprefix("match_") for column in shown], rows)
    else:
        say("No mention was found.")
