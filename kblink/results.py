"""The query and result types of `map` and `link`."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypedDict

MAX_TEXT = 100_000
"""The longest text or context that is answered, in code points."""

DECIDED_BY = "decided by "
"""How the evidence starts where a reviewer has decided."""

HYBRID, MS_LSTM = "hybrid", "ms-lstm"
"""The models that can answer `map`."""

Status = Literal["accept", "review", "none", "error"]
Assertion = Literal["negated", "family", "hypothetical", "possible", "historical", "affirmed"]
"""What a text says of a concept. Where several hold, the first of these counts."""


Attributes = tuple[tuple[str, str], ...]
"""A row's attributes that have a value: each name as the KB has it, with that value."""


class Query(NamedTuple):
    """One row of a Texts table."""

    text: str
    context: str | None = None
    start: int | None = None
    end: int | None = None
    candidates: tuple[str, ...] | None = None
    attributes: Attributes = ()


class Ranked(TypedDict):
    """One entry of a ranking."""

    id: str
    name: str
    score: float


class Part(TypedDict):
    """One concept of a phrase, which is said by `text[start:end]`."""

    id: str
    name: str
    confidence: float
    assertion: Assertion
    start: int
    end: int


@dataclass(frozen=True)
class Match:
    """The answer for one phrase. The fields are the result columns."""

    match_id: str | None
    match_name: str | None
    match_confidence: float
    match_status: Status
    match_evidence: str
    match_ranking: list[Ranked]
    match_release: str
    match_assertion: Assertion | None = field(default=None, kw_only=True)
    match_parts: list[Part] = field(default_factory=list, kw_only=True)
    """Each concept in the phrase. Only `map` has this column."""


@dataclass(frozen=True)
class Link(Match):
    """The answer for one mention, which is `text[start:end]`. A refused row may lack all three."""

    start: int | None
    end: int | None
    mention: str | None
