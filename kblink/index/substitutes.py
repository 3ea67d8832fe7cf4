"""The words that a KB's synonyms swap, as "renal" for "kidney", and those that they leave out."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import combinations
from math import sqrt

_MOST_NAMES, _MOST_SUBSTITUTES = 30, 6
_LEAST_SUBSTITUTIONS, _LEAST_STRENGTH = 2, 0.03
_LEAST_OMISSIONS, _LEAST_OMITTED = 5, 0.12


def synonym_differences(
    synonyms: Iterable[list[frozenset[str]]], entities: Counter[str]
) -> tuple[dict[str, dict[str, float]], dict[str, float]]:
    """Each word's substitutes with a strength up to 1, and how often a word is left out.

    They come from names of one entity that differ in one word. `entities` counts each word's.
    """
    swapped: Counter[tuple[str, str]] = Counter()
    omitted: Counter[str] = Counter()
    for names in synonyms:
        pairs = combinations(list(dict.fromkeys(names))[:_MOST_NAMES], 2)
        differences = {(one - other, other - one) for one, other in pairs if one & other}
        swaps = {(*a, *b) for a, b in differences if len(a) == len(b) == 1}
        swapped.update({pair for a, b in swaps for pair in ((a, b), (b, a))})
        omitted.update({next(iter(a | b)) for a, b in differences if len(a | b) == 1})
    substitutes: dict[str, dict[str, float]] = defaultdict(dict)
    strengths = {
        (a, b): n / sqrt((entities[a] + 1) * (entities[b] + 1)) for (a, b), n in swapped.items()
    }
    for (a, b), strength in sorted(strengths.items(), key=lambda pair: (-pair[1], pair[0])):
        is_sure = swapped[a, b] >= _LEAST_SUBSTITUTIONS and strength >= _LEAST_STRENGTH
        if is_sure and a.isalpha() and b.isalpha() and len(substitutes[a]) < _MOST_SUBSTITUTES:
            substitutes[a][b] = strength
    return substitutes, {
        each: n / entities[each]
        for each, n in omitted.items()
        if n >= max(_LEAST_OMISSIONS, _LEAST_OMITTED * entities[each]) and each.isalpha()
    }
