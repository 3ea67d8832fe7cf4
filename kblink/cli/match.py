"""`match`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from kblink.cli.answer import Column, Encoding, Sheet, Top, Under, counted, last_column
from kblink.cli.options import Output, Raw
from kblink.cli.terminal import occasionally, say


def _column(text: str) -> Any:
    return typer.Option(metavar="C", help=text, show_default=False)


def match(
    input_file: Annotated[Path, typer.Argument(metavar="INPUT", help="A table of texts.")],
    reference: Annotated[Path, typer.Argument(help="A KB in any format, or a list of names.")],
    output: Output = None,
    column: Column = None,
    sheet: Sheet = None,
    encoding: Encoding = "utf-8",
    top: Top = None,
    under: Under = None,
    id_column: Annotated[str | None, _column("The reference's column of ids.")] = None,
    name_column: Annotated[str | None, _column("The reference's column of names.")] = None,
    attribute: Annotated[list[str] | None, _column("One that both have, such as a brand.")] = None,
    reference_sheet: Annotated[
        str | None,
        typer.Option("--reference-sheet", "--reference-table", metavar="NAME", help="As --sheet."),
    ] = None,
    raw: Raw = False,
) -> None:
    """Map a file of texts to a reference, with no workspace and no training."""
    from kblink.serving.batch import answered_chunks, output_writer
    from kblink.serving.overwrites import check_match_output
    from kblink.serving.untrained import untrained_answerer
    from kblink.tables.source import Source

    source, output = Source(input_file, last_column(column), sheet, encoding), output or Path("-")
    check_match_output(source, reference, output)
    reading = {"id_column": id_column, "name_column": name_column, "attributes": attribute}
    reading |= {"sheet": reference_sheet, "encoding": encoding}
    progress, statuses = occasionally(), Counter[str]()
    answerer = untrained_answerer(reference, reading, progress)
    options = {"under": under} | ({} if top is None else {"top": top})
    with output_writer(output, answerer, raw=raw or None) as write:
        for chunk in answered_chunks(answerer, "map", source, options):
            write(chunk)
            statuses.update(chunk.answers["match_status"])
            progress(f"answered {chunk.last_row:,} rows")
    say(f"{statuses.total():,} answers: {counted(statuses)}.")
