"""What an entity's names say about the cues in and around its mention."""

from collections.abc import Iterable, Sequence

from kblink.text.assertion_layout import Layout
from kblink.text.assertion_matching import Cue
from kblink.text.language import ENGLISH
from kblink.text.tokens import tokenise

_STEM, _ROOT = 6, 3
"""How many first letters make two words the same word, and how many make them related."""


def own_cues(layout: Layout, mention: range, cues: list[Cue], names: Sequence[str]) -> list[Cue]:
    """Those of the cues in a mention that belong to its entity's name, in any wording."""
    spelt = [tokenise(name).lemmas for name in names]
    stems = _stems(layout.lemmas[mention.start : mention.stop])
    own = []
    for cue in cues:
        phrase = layout.lemmas[max(cue.start, mention.start) : min(cue.end, mention.stop)]
        rest = [layout.lemmas[at] for at in mention if not cue.start <= at < cue.end]
        with_cue = [name for name in spelt if _contains(name, phrase)]
        if _has_name(rest, spelt):
            # "No alopecia" has a cue, although "No hair" is another name of Alopecia.
            is_own = any(_stems(rest) <= _stems(name) <= stems for name in with_cue)
        else:
            is_own = _is_reworded(layout, cue, rest, spelt, with_cue)
        if is_own:
            own.append(cue)
    return own


def has_name(words: Sequence[str], names: Sequence[str]) -> bool:
    """Whether these lemmas hold all the words of one of the names."""
    return _has_name(words, (tokenise(name).lemmas for name in names))


def _has_name(words: Sequence[str], names: Iterable[Sequence[str]]) -> bool:
    stems = _stems(words)
    return any(needed and needed <= stems for needed in map(_stems, names))


def _is_reworded(
    layout: Layout,
    cue: Cue,
    rest: list[str],
    names: list[tuple[str, ...]],
    with_cue: list[tuple[str, ...]],
) -> bool:
    """Whether some name says in other words what the cue says: "no speech" for Absent speech."""
    roots = _stems(rest, _ROOT)
    if any(roots <= _stems(name, _ROOT) for name in with_cue):
        return True
    if cue.rule.sense == "normal":
        return any(roots & _stems(name, _ROOT) for name in with_cue)
    if cue.rule.assertion != "negated":
        marks = layout.words[cue.rule.assertion]
        return bool(with_cue) or any(not marks.isdisjoint(name) for name in names)
    lacking = layout.words["lacking"]
    negative = lacking | layout.words["deficient"]
    if not (negative | layout.words["faults"]).isdisjoint(rest):  # "no loss of speech"
        return False
    if any(roots & _stems(set(n) - negative, _ROOT) for n in names if not negative.isdisjoint(n)):
        return True
    missing = sum(not lacking.isdisjoint(name) for name in names)
    return missing > (0 if cue.rule.sense == "inaction" else len(names) / 2)


def _contains(name: tuple[str, ...], phrase: tuple[str, ...]) -> bool:
    return any(name[at : at + len(phrase)] == phrase for at in range(len(name)))


def _stems(words: Iterable[str], letters: int = _STEM) -> set[str]:
    return {w[:letters] for w in words if w[0].isalnum() and w not in ENGLISH.stop_words}
