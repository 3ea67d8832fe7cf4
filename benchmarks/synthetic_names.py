"""Made-up names of concepts, for KBs of a size that no open one has."""

import random
from itertools import accumulate

import numpy as np

_ONSETS = "b c d f g h l m n p r s t v ch ph th st tr pl gr sp cr br".split()  # noqa: SIM905
_RIMES = "a e i o u y al an ar en er es ic in is ol on or os um ur".split()  # noqa: SIM905
_WORDS, _CONCEPTS = 150_000, 370_000
"""SNOMED CT has about so many words for so many concepts."""


class Language:
    """Words with Zipf's frequencies, in a vocabulary that grows by Heaps' law."""

    def __init__(self, concepts: int) -> None:
        self.luck, size = random.Random(0), int(_WORDS * (concepts / _CONCEPTS) ** 0.6)
        self._words = [self._coin(1 + int(np.log10(10 + rank) * 0.7)) for rank in range(size)]
        self._weights = list(accumulate(1 / (rank + 3) for rank in range(size)))
        self._twins = dict(zip(self._words, self._words[1:] + self._words[:1], strict=True))

    def _coin(self, syllables: int) -> str:
        choose = self.luck.choice
        return "".join(choose(_ONSETS) + choose(_RIMES) for _ in range(syllables))

    def words(self, count: int) -> list[str]:
        return self.luck.choices(self._words, cum_weights=self._weights, k=count)

    def name_under(self, parent: list[str]) -> list[str]:
        kept = [word for word in parent if self.luck.random() < 0.55]
        return self.words(self.luck.randint(1, 3)) + kept

    def synonym(self, name: list[str]) -> list[str]:
        words = [self._twins[word] if self.luck.random() < 0.25 else word for word in name]
        cut = self.luck.randrange(len(words))
        return words[cut:] + self.words(self.luck.randint(0, 1)) + words[:cut]
