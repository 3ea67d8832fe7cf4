"""The span stage: a whole phrase, a marked mention, or the names that are found in a text."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np
import regex

from kblink.engine.candidates.names import NameMatcher, capped, one_per_entity
from kblink.engine.expansion import Expander
from kblink.index.aliases import AliasIndex
from kblink.index.scanning import Scanner, key_piece
from kblink.index.texts import TextIndex
from kblink.kb.entities import NIL, Entities
from kblink.models.k_ned.match_priors import MISMATCHED, REDEFINED
from kblink.models.k_ned.mentions import Candidate, Mention
from kblink.results import Query
from kblink.settings.linking import Linking
from kblink.system.memory import CACHE_SIZE
from kblink.text.abbreviations import defined_abbreviations, expand_abbreviations
from kblink.text.folding import plain_punctuation
from kblink.text.language import ENGLISH
from kblink.text.sentences import BLOCK_BREAK
from kblink.text.spans import Span
from kblink.text.tokens import (
    DECIMAL_POINT,
    FUNCTION_LEMMAS,
    TRAILING_HYPHEN,
    Shape,
    Tokens,
    tokenise,
)

# Nothing after this changes what a phrase means, and the cost of a text must stay bounded.
_LONGEST_PHRASE = 1000
_LONGEST_HEADLINE = 3
"""In a text of more tokens that is all capitals, they mark no word as a name."""
_NEARBY = 200
_IN_LOWER_CASE = Shape.LOWER, Shape.JOINED
_SIGNS = frozenset((word,) for word in ENGLISH.signs.values())


def given_candidates(ids: Sequence[str] | None, entities: Entities) -> tuple[int, ...] | None:
    """The active entities that a row's candidates stand for, or None if it gives none."""
    if ids is None:
        return None
    return tuple(dict.fromkeys([entities.number[now] for i in ids for now in entities.meant_by(i)]))


def allowed_entities(
    query: Query, branch: np.ndarray | None, entities: Entities
) -> Callable[[int], bool]:
    """Whether an entity is among a row's candidates, if it gives any, and in the branch."""
    given = given_candidates(query.candidates, entities)
    return lambda entity: (given is None or entity in given) and (branch is None or branch[entity])


def phrase_span(query: Query, index: TextIndex) -> Span:
    """A query's whole text, as one phrase."""
    given = given_candidates(query.candidates, index.entities)
    empty = Span("", query.context or "", 0, 0, "", given, query.attributes)
    return as_phrase(" ".join(query.text.split())[:_LONGEST_PHRASE], empty, index)


def as_phrase(text: str, row: Span, index: TextIndex) -> Span:
    """Some words as a phrase, spelt out, with the context, candidates and attributes of a row."""
    expanded = index.shared(Expander)(expand_abbreviations(text, row.context))
    return Span(text, row.context, 0, len(text), expanded, row.given, row.attributes)


def marked_span(query: Query, entities: Entities) -> Span:
    assert query.start is not None and query.end is not None
    given = given_candidates(query.candidates, entities)
    return Span.of(query.text, query.context or "", query.start, query.end, given)


def in_context(phrase: Span) -> Span:
    """A phrase as a mention: where its context has it as whole words, else in front of that."""
    text, (*_, starts, ends) = phrase.context, map(set, tokenise(phrase.context))
    for flags in (0, regex.IGNORECASE):
        for found in regex.finditer(regex.escape(phrase.surface), text, flags, overlapped=True):
            if found.start() in starts and found.end() in ends:
                return Span.of(text, "", found.start(), found.end(), phrase.given)
    return Span.of(f"{phrase.surface}: {text}", "", 0, len(phrase.surface), phrase.given)


class MentionFinder:
    """Finds the names in a text: from left to right, the longest, and none inside another."""

    def __init__(self, index: TextIndex, settings: Linking) -> None:
        self.names, self._scanner = NameMatcher(index, settings), Scanner(index.outputs["index"])
        self._has_words = lru_cache(maxsize=CACHE_SIZE)(index.shared(AliasIndex).has_words)
        self.find = lru_cache(maxsize=256)(self._find)
        self._read = lru_cache(maxsize=1)(_read)

    def others(self, text: str, context: str) -> dict[tuple[int, int], list[Candidate]]:
        """What the text is about: the candidates of its mentions and of its capitalised words.

        Such a word may be a shortened proper name, which is too loose to report as a mention.
        """
        found = {(m.span.start, m.span.end): m.candidates for m in self.find(text, context)}
        starts, ends = [start for start, _ in found], [end for _, end in found]
        for _, shape, words, start, end in zip(*tokenise(text), strict=True):
            if shape != Shape.CAPITALISED or not self._has_words(key_piece(words)):
                continue
            before = bisect_right(starts, start) - 1
            is_free = (start, end) in found or before < 0 or ends[before] <= start
            if is_free and (partial := self.names.matches(text[start:end]).partial):
                found[start, end] = one_per_entity(found.get((start, end), []) + partial)
        return found

    def inside(self, mention: Mention) -> list[Mention]:
        """The other names that start inside a mention that was found."""
        text, context, start, end, *_ = mention.span
        tokens, pieces, defined = self._read(text, context)
        firsts = range(bisect_left(tokens.starts, start), bisect_left(tokens.starts, end))
        if len(firsts) < 2:
            return []
        found = (
            m for at in firsts for m, _ in self._from(text, context, tokens, pieces, defined, at)
        )
        return [each for each in found if each.span[2:4] != (start, end)]

    def _find(self, text: str, context: str) -> list[Mention]:
        (tokens, pieces, defined), found, first = self._read(text, context), [], 0
        while first < len(pieces):
            for mention, last in self._from(text, context, tokens, pieces, defined, first):
                found.append(mention)
                first = last
                break
            first += 1
        return found

    def _from(
        self,
        text: str,
        context: str,
        tokens: Tokens,
        pieces: list[str],
        defined: dict[str, str],
        first: int,
    ) -> Iterator[tuple[Mention, int]]:
        """The names that start at a token, the longest first, each with its last token."""
        start, piece = tokens.starts[first], pieces[first]
        lasts = self._scanner.lasts(pieces, first)
        is_short_form = defined and text[start : tokens.ends[first]].removesuffix("s") in defined
        is_verb = piece.endswith(("ed", "ing")) and self._scanner.has_prefix(piece[:-4])
        if is_short_form or is_verb:
            lasts.append(first)  # It may lead to a name that it does not equal.
        for last in lasts:
            end = tokens.ends[last]
            span = Span(text, context, start, end, text[start:end], None)
            span = Span.of(*span[:4]) if is_short_form and last == first else span
            if mention := self._mention(span, tokens, first, last):
                yield mention, last

    def _mention(self, span: Span, tokens: Tokens, first: int, last: int) -> Mention | None:
        is_one_word = first == last and tokens.shapes[first] in _IN_LOWER_CASE
        is_plain = is_one_word and tokens.lemmas[first].isalpha()
        if is_plain and tokens.lemmas[first] in FUNCTION_LEMMAS:
            return None
        if not is_plain and not _may_be_a_name(span.text, tokens, first, last):
            return None
        surface, (name, is_redefined) = span.surface, self.names.name_of(span)
        whole, _, known = self.names.matches(name, name == surface)
        is_negative = surface[0].isdecimal() and _is_sign(tokens, first - 1, first)
        sign_differs = is_negative or _is_sign(tokens, last + 1, last)
        if not whole and " -" in surface:  # "Covid -19" may have a minus, or a stray space.
            whole, sign_differs = self.names.matches(surface.replace(" -", " "), True).whole, True
        if not whole:
            return None
        if is_redefined or sign_differs:
            whole = capped(whole, REDEFINED if is_redefined else MISMATCHED)
        return Mention(span, name, whole, known[NIL].labelled if NIL in known else 0, sign_differs)


def _read(text: str, context: str) -> tuple[Tokens, list[str], dict[str, str]]:
    """A text's tokens, their parts of a key, and the abbreviations that hold in it."""
    tokens, defined = tokenise(text), defined_abbreviations(context) | defined_abbreviations(text)
    return tokens, list(map(key_piece, tokens.normal)), defined


def _may_be_a_name(text: str, tokens: Tokens, first: int, last: int) -> bool:
    """Whether the words and the layout of a text let these tokens be one name."""
    start, end, run = tokens.starts[first], tokens.ends[last], slice(first, last + 1)
    both = zip(tokens.lemmas[run], tokens.shapes[run], strict=True)
    words = [(lemma, shape) for lemma, shape in both if shape != Shape.MARK]
    if not words or _splits_a_number(tokens, first - 1) or _splits_a_number(tokens, last + 1):
        return False
    if first < last and (found := BLOCK_BREAK.search(text, start, end + 2)) and found.start() < end:
        return False
    if tokens.lemmas[last] == "-":
        around = plain_punctuation(text[start : end + _NEARBY])
        return bool(TRAILING_HYPHEN.match(around, end - start - 1))
    if tokens.lemmas[first] == "-":  # "IL-6" has no -6.
        return tokens.normal[first] in _SIGNS or text[start - 1 : start].isspace() or not start
    if all(lemma in FUNCTION_LEMMAS for lemma, _ in words):  # Only capitals make them a name.
        (lemma, shape), opens = words[-1], last == 0 or tokens.shapes[last - 1] == Shape.MARK
        is_proper = shape == Shape.CAPITALISED and not opens and lemma != "i"
        around = text[max(0, start - _NEARBY) : end + _NEARBY]
        is_shouted = len(tokens.lemmas) > _LONGEST_HEADLINE and around.isupper()
        return (is_proper or shape == Shape.CAPITALS) and not is_shouted
    return True


def _is_sign(tokens: Tokens, at: int, beside: int) -> bool:
    """Whether a token is a sign that is bracketed, or that touches the one `beside` it."""
    if not 0 <= at < len(tokens.ends) or tokens.normal[at] not in _SIGNS:
        return False
    touches = tokens.ends[min(at, beside)] == tokens.starts[max(at, beside)]
    return tokens.shapes[at] == Shape.MARK and (touches or tokens.lemmas[at][0] == "(")


def _splits_a_number(tokens: Tokens, at: int) -> bool:
    """Whether the token at a position belongs to a number, as in ".5", "2,5" or "twenty-five"."""
    if not 0 <= at < len(tokens.ends) - 1 or tokens.lemmas[at] not in (".", ",", "-"):
        return False
    sides = "".join(tokens.normal[at - 1][-1:]), "".join(tokens.normal[at + 1][:1])
    is_inside = tokens.ends[at - 1] + 1 == tokens.starts[at + 1] and all(map(str.isdecimal, sides))
    return is_inside or tokens.normal[at] == (DECIMAL_POINT,)
