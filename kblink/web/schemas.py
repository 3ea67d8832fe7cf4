"""The bodies of the JSON API's requests and replies, as OpenAPI describes them."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from kblink.engine.answerer import DEFAULT_TOP, MAX_TOP
from kblink.errors import KblinkError
from kblink.kb.attributes import attribute_named
from kblink.kb.entities import Entities
from kblink.results import MAX_TEXT, Assertion, Query, Status
from kblink.tables.texts import given_values
from kblink.web.limits import MAX_AUTHOR, MAX_COMMENT, MAX_TEXTS

Author = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_AUTHOR)
]
Short = Annotated[str, Field(max_length=1000)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _Texts(Body):
    texts: list[Any] = Field(
        max_length=MAX_TEXTS,
        description="Strings, or rows with `text` and any of `context`, `start`, `end`, "
        "`candidates` and the KB's attributes.",
        examples=[
            ["can't sleep", {"text": "MS", "context": "Multiple sclerosis (MS) since 2019."}]
        ],
    )
    top: int = Field(DEFAULT_TOP, ge=1, le=MAX_TOP, description="The length of each ranking.")
    under: Short | None = Field(None, description="Answer only within this entity's branch.")


class MapRequest(_Texts):
    model: Literal["hybrid", "ms-lstm"] = "hybrid"


class LinkRequest(_Texts):
    nested: bool = Field(False, description="Also give mentions that lie inside longer ones.")


class Ranked(BaseModel):
    id: str
    name: str
    score: float


class Part(BaseModel):
    id: str
    name: str
    confidence: float
    assertion: Assertion
    start: int
    end: int


class _Result(BaseModel):
    match_id: str | None
    match_name: str | None
    match_confidence: float
    match_status: Status
    match_evidence: str
    match_ranking: list[Ranked]
    match_release: str
    match_assertion: Assertion | None


class MapResult(_Result):
    match_parts: list[Part]


class LinkResult(_Result):
    row: int = Field(description="The position of its text, from 1.")
    start: int | None
    end: int | None
    mention: str | None


class _Reply(BaseModel):
    release: str


class MapReply(_Reply):
    results: list[MapResult]


class LinkReply(_Reply):
    results: list[LinkResult]


class Relative(BaseModel):
    id: str
    name: str
    children: int


class _Summary(BaseModel):
    id: str
    name: str
    definition: str
    synonyms: list[str]
    parents: list[Relative]
    attributes: list[tuple[str, str]]


class Found(_Summary):
    matched: str


class SearchReply(_Reply):
    results: list[Found]


class EntityReply(_Summary, _Reply):
    children: list[Relative]
    types: list[str]
    relations: list[tuple[str, Relative]]


class Subject(Body):
    """A phrase or, with `start` and `end`, a mention."""

    text: str = Field(max_length=MAX_TEXT)
    context: str | None = Field(None, max_length=MAX_TEXT)
    start: int | None = None
    end: int | None = None
    attributes: dict[Short, Short] = {}

    def query(self, entities: Entities) -> Query:
        names = list(entities.attribute_kinds)
        values = given_values((attribute_named(n, names), v) for n, v in self.attributes.items())
        asked = Query(self.text, self.context or None, attributes=values)
        return with_span(asked, self.start, self.end)


class Choice(Body):
    entity_ids: list[Short] | None = Field(
        max_length=100, description='Empty for "not in the KB". Null withdraws the decision.'
    )
    comment: str = Field("", max_length=MAX_COMMENT)
    replaces: Short | None = Field(None, description="`decided_at` of the record that it replaces.")


class NewDecision(Subject, Choice):
    pass


class DecisionsRequest(Body):
    author: Author
    decisions: list[NewDecision] = Field(max_length=MAX_TEXTS)


class Record(Subject):
    entity_ids: list[str] | None
    names: list[str | None]
    all_of: bool
    comment: str
    author: str
    decided_at: str


class Recorded(_Reply):
    results: list[Record]


class RecordWithHistory(Record):
    history: list[Record] = Field(description="The earlier records, the newest first.")


class DecisionsReply(_Reply):
    total: int
    results: list[RecordWithHistory]


class Problem(BaseModel):
    detail: str


def with_span(query: Query, start: int | None, end: int | None) -> Query:
    if (start is None) != (end is None):
        raise KblinkError("A span needs both start and end.")
    if start is not None and end is not None and not 0 <= start < end <= len(query.text):
        raise KblinkError(f"The span {start}-{end} is empty, or outside its text.")
    return query._replace(start=start, end=end)
