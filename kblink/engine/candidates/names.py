"""The candidates of a mention: the entities that have it as a name or as a label."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import regex

from kblink.index.aliases import MENTION, Alias, AliasIndex, Form
from kblink.index.scanning import edges
from kblink.index.texts import TextIndex
from kblink.kb.entities import NIL
from kblink.kb.texts import NAMES
from kblink.models.k_ned import match_priors as priors
from kblink.models.k_ned.mentions import Candidate, Mention
from kblink.settings.linking import Linking
from kblink.system.memory import CACHE_SIZE
from kblink.text.folding import fold, plain_punctuation
from kblink.text.language import ENGLISH
from kblink.text.spans import Span
from kblink.text.tokens import Shape, lemmas, normal_words, tokenise

_FORMS = frozenset([Form.WORDS, Form.UNQUALIFIED, Form.PARTIAL])
_PRIORS = dict.fromkeys(["preferred", "own", "exact"], priors.EXACT) | {"retired": priors.RETIRED}
_BREAK = regex.compile(r"[.,;:!?][\s\p{Han}]|\((?![-+−]\))|(?<!\([-+−])\)|[\[\]。，；：！？、（）]")
_STOP = regex.compile(r"[.!?]\s")
_NEW_ITEM = regex.compile(r"\n\p{Lu}\p{Ll}")
_ARTICLE = regex.compile(rf"(?i)^(?:{'|'.join(ENGLISH.articles)})\s+")
_OUTER_SIGNS = regex.compile(r"(?<!\w)-(?=\d)|[-+#]+$|\s*\([-+]\)$")
_UNLIKE_A_WORD = regex.compile(r"\p{Lu}.*\p{Lu}|\p{L}-?\d|\d-?\p{L}")
_LONGEST_ABBREVIATION = 6
_MOST_CANDIDATES = 80


class _Matches(NamedTuple):
    """A text's candidates, the likeliest first."""

    whole: list[Candidate]
    """Those that have it as a whole name or as a label."""
    partial: list[Candidate]
    known: dict[int, Candidate]
    """What the KB's names and the labels say of any entity, and of NIL."""


class NameMatcher:
    """Gives mentions their candidates, from the exact index that `map` reads too."""

    def __init__(self, index: TextIndex, settings: Linking) -> None:
        self._aliases, self._label_prior = (
            index.shared(AliasIndex),
            priors.EXACT * settings.labelled_names,
        )
        self._kinds = frozenset([*(NAMES if settings.synonyms else ["preferred"]), MENTION])
        self._popularity = index.entities.table["popularity"].fill_null(0).to_list()
        # In a KB that is written in capitals, they don't mark an abbreviation.
        names = index.text.gather(index.groups["names"])
        self._is_cased = names.str.contains(r"^\P{Ll}*\p{Lu}\P{Ll}*$").sum() <= 0.8 * len(names)
        self.matches = lru_cache(maxsize=CACHE_SIZE)(self._matches)

    def marked(self, span: Span, own_label: int | None = None) -> Mention:
        """The mention at a span that the user marked.

        `own_label` is the answer of a training mention, which must not make its own candidate.
        """
        name, is_redefined = self.name_of(span, own_label)
        whole, partial, known = self.matches(name, False, own_label)
        nil_labels = known[NIL].labelled if NIL in known else 0
        if span.given is not None:
            defined = {c.entity for c in whole} if name != span.surface else ()
            given = [entity for entity in span.given if entity in defined] or span.given
            return Mention(span, name, [known.get(e, Candidate(e, 0.0)) for e in given], nil_labels)
        whole = whole or self.matches(_ARTICLE.sub("", name), False, own_label).whole
        if not any(known.get(c.entity, c).match_prior > priors.PARTIAL for c in whole):
            whole = one_per_entity(whole + partial)
        unsigned = name if whole else _OUTER_SIGNS.sub("", plain_punctuation(name))
        if unsigned != name:
            whole = capped(self.matches(unsigned, False, own_label).whole, priors.MISMATCHED)
        candidates = capped(whole[:_MOST_CANDIDATES], priors.REDEFINED if is_redefined else 1)
        return Mention(span, name, candidates, nil_labels, unsigned != name and bool(whole))

    def name_of(self, span: Span, own_label: int | None = None) -> tuple[str, bool]:
        """What to look a span up as, and whether it is defined as something that the KB lacks."""
        surface = span.surface
        if span.expanded == surface or self.matches(span.expanded, False, own_label).whole:
            return span.expanded, False
        return surface, " " not in surface

    def _matches(self, text: str, is_found: bool = False, own_label: int | None = None) -> _Matches:
        """A text's candidates, by whole and partial names.

        With `is_found`, only the aliases that running text may be taken to mean.
        """
        # Texts that differ only in case have the same words, unless that makes a hyphen a sign.
        forms = _FORMS | {Form.TEXT} if "-" in plain_punctuation(text) else _FORMS
        if not (aliases := _closest(text, self._aliases.find(text, self._kinds, forms))):
            return _Matches(self._as_verb(text), [], {})
        if is_found:
            aliases = [alias for alias in aliases if _fits_running_text(text, alias)]
        known = _by_entity(text, aliases)
        cased = [alias for alias in aliases if not self._lacks_capitals(text, alias)]
        whole = self._whole(known if cased == aliases else _by_entity(text, cased), own_label)
        if not whole and not is_found:
            whole = capped(self._whole(known, own_label), priors.MISMATCHED)
        partial = self._sorted(c for c in known.values() if c.match_prior == priors.PARTIAL)
        return _Matches(whole or self._as_verb(text), partial, known)

    def _whole(self, known: dict[int, Candidate], own_label: int | None) -> list[Candidate]:
        """Those that match by a whole name, or by the label of another text."""
        found = []
        for entity, prior, labelled in known.values():
            if entity != NIL and (prior > priors.PARTIAL or labelled > (entity == own_label)):
                found.append(Candidate(entity, prior or self._label_prior, labelled))
        return self._sorted(candidate for candidate in found if candidate.match_prior)

    def _sorted(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        return sorted(candidates, key=lambda c: (-c.match_prior, -self._popularity[c.entity], c))

    def _lacks_capitals(self, text: str, alias: Alias) -> bool:
        """Whether the alias is an abbreviation, and the text does not write it as one: "5 mi"."""
        name = alias.text
        if len(name) > _LONGEST_ABBREVIATION or name == name.lower() or alias.kind == MENTION:
            return False
        is_abbreviation = name.isupper() or tokenise(name).shapes == (Shape.CAPITALS,)
        is_marked = text.isupper() or _UNLIKE_A_WORD.search(text)
        return is_abbreviation and self._is_cased and not is_marked

    def _as_verb(self, text: str) -> list[Candidate]:
        """The entities whose one-word name has the text as its -ed or -ing form."""
        if not (stems := _verb_stems(text.lower())):
            return []
        found = self._sorted(
            Candidate(alias.entity, min(_PRIORS.get(alias.kind, priors.LOOSE), priors.INFLECTED))
            for stem in stems
            for alias in self._aliases.find(stem, self._kinds - {MENTION}, _FORMS - {Form.PARTIAL})
            if lemmas(alias.text) == lemmas(stem) and not self._lacks_capitals(stem, alias)
        )
        return one_per_entity(found)


def capped(candidates: Iterable[Candidate], prior: float) -> list[Candidate]:
    """The candidates, with no match prior above this one."""
    return [c._replace(match_prior=prior) if c.match_prior > prior else c for c in candidates]


def one_per_entity(candidates: Iterable[Candidate]) -> list[Candidate]:
    """The first candidate of each entity."""
    first: dict[int, Candidate] = {}
    for candidate in candidates:
        first.setdefault(candidate.entity, candidate)
    return list(first.values())


def _closest(text: str, aliases: list[Alias]) -> list[Alias]:
    """The aliases that count: current names before retired ones, and the spelling as typed."""
    if len(aliases) < 2:
        return aliases

    def has_name(some: list[Alias]) -> bool:
        return any(alias.kind != MENTION and alias.form != Form.PARTIAL for alias in some)

    def spelling(name: str) -> tuple[list[str], frozenset[str]]:
        return lemmas(name), ENGLISH.symbols.intersection(name)

    current = [alias for alias in aliases if alias.kind != "retired"]
    aliases = current if has_name(current) else aliases
    as_typed = [a for a in aliases if a.text == text or spelling(a.text) == spelling(text)]
    return as_typed if has_name(as_typed) else aliases


def _by_entity(text: str, aliases: Sequence[Alias]) -> dict[int, Candidate]:
    """Each entity's best name match, and its labels. A label's prior would give its answer away."""
    found: dict[int, Candidate] = {}
    labels = {alias.row: alias for alias in aliases if alias.kind == MENTION}  # Each in one form.
    for alias in [*(alias for alias in aliases if alias.kind != MENTION), *labels.values()]:
        _, prior, labelled = found.get(alias.entity, (NIL, 0.0, 0))
        if alias.kind == MENTION:
            found[alias.entity] = Candidate(alias.entity, prior, labelled + alias.count)
        else:
            found[alias.entity] = Candidate(alias.entity, max(prior, _match_prior(text, alias)))
    return found


def _match_prior(text: str, alias: Alias) -> float:
    """The prior of a name's kind, lowered where the match is often chance: "new" for "News"."""
    prior = priors.PARTIAL if alias.form == Form.PARTIAL else _PRIORS.get(alias.kind, priors.LOOSE)
    if alias.text.lower() == text.lower():
        return prior
    ours, theirs = normal_words(text), normal_words(alias.text)
    pairs = zip(ours, theirs, strict=True) if len(ours) == len(theirs) else ()
    is_chance = not all(a == b or (len(a) > len(b) and a[-1] == "s") for a, b in pairs)
    # "End" is seldom "The End", and "two degrees" no "second degree".
    if "".join(ours[:1]).isdecimal() or edges(alias.text)[0] in ENGLISH.stop_words:
        is_chance |= lemmas(text)[:1] != lemmas(alias.text)[:1]
    return min(prior, priors.INFLECTED) if is_chance else prior


def _fits_running_text(text: str, alias: Alias) -> bool:
    """Whether a run of words is the alias, and no chance meeting of words that equals it."""
    if _BREAK.search(text) and (alias.kind == MENTION or not _BREAK.search(alias.text)):
        return False
    if _STOP.search(text) and not _STOP.search(alias.text):
        return False  # "nasal tip. Broad" is not "Nasal tip, broad".
    if "," in alias.text and "," not in text and _NEW_ITEM.search(text):
        return False  # Nor are two lines of a list.
    if alias.text == text:
        return True
    if " ".join(normal_words(text)).isdecimal():
        return lemmas(text) == lemmas(alias.text)  # Alone, "two" is not "Second".
    ours, theirs = edges(text), edges(alias.text)
    if ours[0] not in ("", theirs[0]) or ours[1] not in ("", theirs[1]):
        return False
    if theirs[0] in ENGLISH.stop_words and text.isalpha() and text.islower():
        return False  # "Hague" may be "The Hague", but "car" is not "The Car".
    return len(normal_words(text)) == len(normal_words(alias.text)) or not any(
        normal_words(word)[0] not in normal_words(other)  # "a typical" is not "atypical".
        for one, other in ((text, alias.text), (alias.text, text))
        for word in ENGLISH.function_words.intersection(fold(one).split()) - ENGLISH.stop_words
    )


def _verb_stems(word: str) -> list[str]:
    stem = word.removesuffix("ed") if word.endswith("ed") else word.removesuffix("ing")
    if stem == word or len(stem) < 3 or not stem.isalpha():
        return []
    if stem[-1] == "i":
        return [stem[:-1] + "y"]
    if stem[-1] == stem[-2]:
        return [stem, stem[:-1], stem + "ing"]
    # A short stem would have doubled its last letter: "rated" comes from "rate", not from "rat".
    short = regex.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", stem)
    return [stem + "e", stem + "ing"] + ([] if short else [stem])
