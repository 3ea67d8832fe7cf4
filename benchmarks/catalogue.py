"""A made-up KB of 200 goods, which builds in seconds."""

import csv
from itertools import product
from pathlib import Path

_STUFFS = "oak steel glass wool copper bamboo granite leather paper rubber"
_THINGS = (
    "chair table lamp bowl basket ladder mirror bucket shelf bench "
    "kettle hammer curtain drawer pillow whistle funnel saddle barrel candle"
)

Row = dict[str, str]


def catalogue() -> list[Row]:
    return [
        {
            "id": f"G:{number:03}",
            "name": f"{stuff} {thing}",
            "synonyms": f"{thing} made of {stuff}|plain {stuff} {thing}s",
            "description": f"A {thing} for the home, built from {stuff}.",
        }
        for number, (stuff, thing) in enumerate(product(_STUFFS.split(), _THINGS.split()))
    ]


def write_catalogue(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
