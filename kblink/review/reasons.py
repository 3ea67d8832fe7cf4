"""Sorts stored answers by why they are in doubt. A batch keeps that only in its evidence."""

import polars as pl

from kblink.engine.decide import LABELLED_NIL
from kblink.engine.review_reasons import (
    ATTRIBUTE_DIFFERS,
    NO_WORD,
    NUMBERS_DIFFER,
    OTHER_CODES,
    SIGN_DIFFERS,
)
from kblink.results import DECIDED_BY

_IN_EVIDENCE = {
    "Entities share this name": ["a tie with "],
    "A number, sign or code differs": [
        SIGN_DIFFERS,
        NUMBERS_DIFFER,
        OTHER_CODES,
        "in another order",
    ],
    "Another column disagrees": [ATTRIBUTE_DIFFERS, "the legal form differs"],
    "May mean the opposite": ["it says the opposite", "one of them is negated"],
    "May be more general": ["more general than this entity", "its siblings are close"],
    "No word matches": [NO_WORD, "only its initials match", "the text has no letters"],
    "Names a retired entity": ["retired with no replacement"],
    "Decided or labelled otherwise": [DECIDED_BY, "an earlier decision", LABELLED_NIL],
}
_SEVERAL, _NOT_AFFIRMED = "Several concepts", "Denied, doubted or about a relative"
_NOTHING_FITS, _UNSURE = "Nothing fits well", "Low confidence"
REASONS = (_SEVERAL, _NOT_AFFIRMED, *_IN_EVIDENCE, _NOTHING_FITS, _UNSURE)


def reasons_of(answers: pl.DataFrame) -> pl.DataFrame:
    """For each row and each of `REASONS`, whether it holds. An accepted row has none."""
    unquoted = pl.col("match_evidence").str.replace_all(r'"[^"]*"', "")
    holds = {reason: unquoted.str.contains_any(said) for reason, said in _IN_EVIDENCE.items()}
    holds[_NOTHING_FITS] = pl.col("match_status") == "none"
    if "match_parts" in answers:  # An assertion keeps no mention of `link` from being accepted.
        holds[_SEVERAL] = pl.col("match_parts").list.len() > 1
        holds[_NOT_AFFIRMED] = ~pl.col("match_assertion").is_in(["affirmed", "historical"])
    holds[_UNSURE] = ~pl.any_horizontal(each.fill_null(False) for each in holds.values())
    in_doubt = pl.col("match_status").is_in(["review", "none"])
    return answers.select(
        (in_doubt & holds.get(reason, False)).fill_null(False).alias(reason) for reason in REASONS
    )
