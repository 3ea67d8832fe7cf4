"""Names that stand inside the phrase, as an organisation's does in an address, or as initials."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from kblink.engine.channels.base import Channel, Feature, Retrieved, first_distinct, texts_of
from kblink.index.pairs import Pairs
from kblink.index.texts import TextIndex
from kblink.index.windows import INITIALS, NameMatches, Sequences, WindowIndex, write_windows
from kblink.kernels.products import sparse_products
from kblink.kernels.ragged import offsets_of
from kblink.text.analysis import legal_forms
from kblink.text.normal_forms import same_letters
from kblink.text.spans import Span
from kblink.text.tokens import normal_words

_RARE = 1.4
"""A name counts as rare from so many times the IDF of a word that only one entity has."""
_LONGEST_ACRONYM = 7
_OPENS_WITH_CAPITALS = re.compile(r"\W*((?:[A-Z]\.? ?)*[A-Z])\b")


class Prepared(NamedTuple):
    names: NameMatches
    features: dict[str, np.ndarray]
    """For each of `names`."""
    initials: NameMatches


class InnerNames(Channel):
    name = "inner_names"
    features: ClassVar = {
        "same_stems": Feature(0.5, 0.5),
        "same_content": Feature(5.0, 5.0),
        "legal_form_differs": Feature(1.0, 1.0),
        "inner_name": Feature(1.5, 0.7, (0.8, 0.0), needs_labels=True, similarity=True),
        "inner_name_is_an_item": Feature(2.8, 1.2, (2.6, 0.7), needs_labels=True),
        "inner_name_edges": Feature(-1.0, 1.3, (-0.5, 1.2), needs_labels=True),
        "inner_name_in_a_longer": Feature(-0.8, -2.0, (-1.0, -1.1), needs_labels=True),
        "inner_name_reordered": Feature(-0.1, 0.0, (0.4, -0.3), needs_labels=True),
        "inner_name_place": Feature(-0.1, -2.3, (0.0, -2.0), needs_labels=True),
        "parent_named_too": Feature(-0.4, 1.6, (-1.1, 0.5), needs_labels=True),
        "child_named_too": Feature(1.2, 1.5, (0.1, 0.6), needs_labels=True),
        "same_initials": Feature(6.0, 0.0),
    }

    @classmethod
    def write_index(cls, index: TextIndex) -> None:
        write_windows(index)

    def __init__(self, index: TextIndex) -> None:
        super().__init__(index)
        self._windows, self._children = WindowIndex(index), index.is_a.T.tocsr()
        self._rare = _RARE * (np.log(len(index.entities) + 1) + 1)

    def prepare(self, phrases: Sequence[Span]) -> Prepared:
        texts, language = texts_of(phrases), self.index.analyser.language
        items = list(map(self.index.analyser.items, texts))
        read = Sequences.of([list(chain.from_iterable(each)) for each in items], language)
        found = self._windows.inside(read)
        first, last = read.offsets[found.text], read.offsets[found.text + 1]
        is_whole = (found.start == first) & (found.end == last)
        kept = is_whole | self._fits_its_case(found, texts)
        found, first, last, is_whole = found.where(kept), first[kept], last[kept], is_whole[kept]

        is_edge = np.zeros(len(read.codes) + 1)
        is_edge[offsets_of(list(map(len, chain.from_iterable(items))))] = 1
        edges, rarity = (
            (is_edge[found.start] + is_edge[found.end]) / 2,
            np.tanh(found.rarity / self._rare),
        )
        is_longest = ~_lies_in_another(found, len(read.codes))
        inner = is_longest & ~is_whole
        features = {
            "same_stems": is_whole,
            **self._variants(found, is_whole & found.is_in_order, texts),
            "inner_name": inner * rarity,
            "inner_name_is_an_item": inner * rarity * (edges == 1),
            "inner_name_edges": inner * edges,
            "inner_name_in_a_longer": ~is_longest,
            "inner_name_reordered": inner & ~found.is_in_order,
            "inner_name_place": inner * (found.end - first) / (last - first),
        }
        return Prepared(found, features, self._by_initials(texts, items))

    def retrieve(self, prepared: Prepared, k: int) -> Iterator[Retrieved]:
        names, is_longest = prepared.names, ~prepared.features["inner_name_in_a_longer"]
        for found in (names.where(is_longest), prepared.initials):
            found = found.where(np.lexsort((-found.rarity, found.text)))
            yield first_distinct(found.text, self.index.entity[found.row], 2 * k)

    def featurize(self, prepared: Prepared, pairs: Pairs) -> dict[str, np.ndarray]:
        _, features, initials = prepared
        best = self._best(prepared, pairs)
        found = {name: np.append(values, 0.0)[best] for name, values in features.items()}
        found |= self._relatives(pairs, found["inner_name"] > 0)
        rivals = np.bincount(initials.text)[initials.text]
        entity = self.index.entity[initials.row]
        return found | {"same_initials": pairs.highest(initials.text, entity, rivals**-0.25)}

    def explain(self, prepared: Prepared, pairs: Pairs) -> Iterator[tuple[int, str]]:
        names, features, initials = prepared
        best = self._best(prepared, pairs)
        for at in np.flatnonzero(best >= 0).tolist():
            if features["same_stems"][best[at]]:
                yield at, f"a variant of {self.index.quote(names.row[best[at]])}"
            elif features["inner_name_is_an_item"][best[at]]:
                yield at, f"contains {self.index.quote(names.row[best[at]])}"
        places = pairs.find(initials.text, self.index.entity[initials.row])
        for at, row in zip(places[places >= 0].tolist(), initials.row[places >= 0], strict=True):
            yield at, f"has the initials of {self.index.quote(row)}"

    def _relatives(self, pairs: Pairs, is_named: np.ndarray) -> dict[str, np.ndarray]:
        """For the pairs that are named inside their phrase, whether a parent or a child is too."""
        at = np.flatnonzero(is_named)
        cells = np.ones(len(at), dtype=np.float32), (pairs.phrase[at], pairs.entity[at])
        named = sparse.csr_array(
            cells, shape=(pairs.phrase.max(initial=0) + 1, len(self.index.entities))
        )
        found = {name: np.zeros(len(pairs)) for name in ("parent_named_too", "child_named_too")}
        for values, relatives in zip(
            found.values(), (self.index.is_a, self._children), strict=True
        ):
            values[at] = sparse_products(named, pairs.phrase[at], relatives, pairs.entity[at]) > 0
        return found

    def _best(self, prepared: Prepared, pairs: Pairs) -> np.ndarray:
        """For each pair, which of the found names speaks most for it, or -1."""
        names, features, _ = prepared
        worth = (
            3 * features["same_stems"]
            + features["same_content"]
            + features["inner_name"]
            + features["inner_name_edges"]
        )
        order, ranks = np.argsort(worth, kind="stable"), np.full(len(pairs) + 1, -1)
        places = pairs.find(names.text, self.index.entity[names.row])[order]
        np.maximum.at(ranks, places, np.arange(len(order)))
        return np.append(order, -1)[ranks[:-1]]

    def _variants(
        self, found: NameMatches, is_whole: np.ndarray, texts: Sequence[str]
    ) -> dict[str, np.ndarray]:
        """Which names differ from their text only in light words, inflections or a legal form."""
        analyser, (same, other_form) = self.index.analyser, np.zeros((2, len(is_whole)), dtype=bool)

        def content(text: str) -> list[str]:
            return list(map(analyser.inflected, chain.from_iterable(analyser.items(text))))

        for at in np.flatnonzero(is_whole).tolist():
            name, text = self.index.text[int(found.row[at])], texts[found.text[at]]
            differs = same_letters(normal_words(name)) != same_letters(normal_words(text))
            if differs and content(name) == content(text):
                ours, theirs = legal_forms(text), legal_forms(name)
                same[at] = ours <= theirs or theirs <= ours
                other_form[at] = not same[at]
        return {"same_content": same, "legal_form_differs": other_form}

    def _fits_its_case(self, found: NameMatches, texts: Sequence[str]) -> np.ndarray:
        """Whether each name is no acronym, or one that its text writes in capitals too."""
        fits, short = (
            np.ones(len(found.row), dtype=bool),
            np.flatnonzero(found.end - found.start == 1),
        )
        names = map(self.index.text.item, found.row[short].tolist())
        both = zip(names, found.text[short].tolist(), strict=True)
        fits[short] = [name[1:] == name[1:].lower() or name in texts[at] for name, at in both]
        return fits

    def _by_initials(self, texts: Sequence[str], items: Sequence[list[list[str]]]) -> NameMatches:
        """The names of which a phrase's first item has the first words as initials."""
        asked, spellings = [], []
        for at, (text, own) in enumerate(zip(texts, items, strict=True)):
            if not own or len((words := own[0])[0]) > _LONGEST_ACRONYM:
                continue
            capitals = _OPENS_WITH_CAPITALS.match(text)
            if capitals and re.sub("[. ]", "", capitals[1]).lower() == words[0]:
                asked.append(at)
                spellings.append([INITIALS + words[0], *words[1:]])
        found = self._windows.equal(Sequences.of(spellings, self.index.analyser.language))
        return found._replace(text=np.array(asked, dtype=np.int64)[found.text])


def _lies_in_another(found: NameMatches, words: int) -> np.ndarray:
    """Whether each name's words are only a part of those of another name that was found."""
    furthest = np.zeros(words + 1, dtype=np.int64)
    np.maximum.at(furthest, found.start + 1, found.end)
    from_earlier = np.maximum.accumulate(furthest)[found.start]
    return (furthest[found.start + 1] > found.end) | (from_earlier >= found.end)
