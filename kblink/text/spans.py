"""The unit that is given an entity: a whole phrase, or a mention in a text."""

from typing import NamedTuple, Self

from kblink.results import Attributes
from kblink.text.abbreviations import expand_abbreviations


class Span(NamedTuple):
    """`text[start:end]`, in the document `context`."""

    text: str
    context: str
    start: int
    end: int
    expanded: str
    """The span's text, with the abbreviations that its text or context defines spelt out."""
    given: tuple[int, ...] | None
    """The only entities that it may mean, if the user gave any, the likeliest first."""
    attributes: Attributes = ()

    @classmethod
    def of(
        cls, text: str, context: str, start: int, end: int, given: tuple[int, ...] | None = None
    ) -> Self:
        surface = text[start:end]
        expanded = expand_abbreviations(surface, context, "" if surface == text else text)
        return cls(text, context, start, end, expanded, given)

    @property
    def surface(self) -> str:
        return self.text[self.start : self.end]
