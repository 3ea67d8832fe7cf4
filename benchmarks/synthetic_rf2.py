"""A made-up RF2 release with SNOMED CT's size and shape, or a share of it."""

import random
from itertools import accumulate
from pathlib import Path

import numpy as np
import polars as pl

_CONCEPTS, _DESCRIPTIONS, _RELATIONSHIPS, _WORDS = 370_000, 1_600_000, 3_000_000, 150_000
_RETIRED, _DEFINED, _SECOND_PARENT = 0.3, 0.03, 0.5
_ACTIVE_ATTRIBUTES = 0.3
_TAGS = ["disorder", "procedure", "finding", "body structure", "organism", "substance", "product"]
_ONSETS = "b c d f g h l m n p r s t v ch ph th st tr pl gr sp cr br".split()  # noqa: SIM905
_RIMES = "a e i o u y al an ar en er es ic in is ol on or os um ur".split()  # noqa: SIM905

_MODULE, _CASE, _PRIMITIVE = 900000000000207008, 900000000000448009, 900000000000074008
_FULL_NAME, _SYNONYM, _DEFINITION = 900000000000003001, 900000000000013009, 900000000000550004
_US_ENGLISH, _PREFERRED, _ACCEPTABLE = 900000000000509007, 900000000000548007, 900000000000549004
_IS_A, _INFERRED, _SOME = 116680003, 900000000000011006, 900000000000451002
_FIRST_ID = 100_000_000


class _Language:
    """Words with Zipf's frequencies, in a vocabulary that grows by Heaps' law."""

    def __init__(self, share: float) -> None:
        self.luck, size = random.Random(0), int(_WORDS * share**0.6)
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


def write_release(folder: Path, share: float) -> None:
    language, luck = _Language(share), np.random.default_rng(0)
    active, roots = int(_CONCEPTS * share), len(_TAGS)
    count = int(active * (1 + _RETIRED))
    parents = (luck.random(count) ** 1.5 * np.minimum(np.arange(count), active)).astype(int)
    names: list[list[str]] = []
    tags: list[str] = []
    for concept, parent in enumerate(parents):
        names.append(language.name_under(names[parent] if concept >= roots else []))
        tags.append(tags[parent] if concept >= roots else _TAGS[concept])
    folder.mkdir(parents=True, exist_ok=True)
    concepts = pl.DataFrame(
        {"id": _FIRST_ID + np.arange(count), "active": np.arange(count) < active}
    )
    _write(folder, "sct2_Concept_Snapshot", concepts.with_columns(definitionStatusId=_PRIMITIVE))

    texts = [(c, _FULL_NAME, [*name, f"({tags[c]})"], True) for c, name in enumerate(names)]
    texts += [(c, _SYNONYM, name, True) for c, name in enumerate(names)]
    defined = luck.integers(active, size=int(active * _DEFINED)).tolist()
    texts += [(c, _DEFINITION, names[c] + language.words(18), True) for c in defined]
    others = (luck.random(int(_DESCRIPTIONS * share) - len(texts)) ** 2 * count).astype(int)
    texts += [(c, _SYNONYM, language.synonym(names[c]), False) for c in others.tolist()]
    _write_descriptions(folder, texts)

    children = np.arange(roots, active)
    twice = children[luck.random(len(children)) < _SECOND_PARENT]
    attributes = int(_RELATIONSHIPS * share) - len(children) - len(twice)
    hierarchy = len(children) + len(twice)
    ends = [
        parents[children],
        luck.random(len(twice)) * twice,
        luck.random(attributes) ** 4 * active,
    ]
    columns = {
        "active": np.append(np.ones(hierarchy), luck.random(attributes) < _ACTIVE_ATTRIBUTES),
        "sourceId": _FIRST_ID + np.r_[children, twice, luck.integers(active, size=attributes)],
        "destinationId": _FIRST_ID + np.concatenate(ends).astype(int),
        "relationshipGroup": 0,
        "typeId": np.r_[[_IS_A] * hierarchy, _FIRST_ID + luck.zipf(1.5, attributes) % 100],
        "characteristicTypeId": _INFERRED,
        "modifierId": _SOME,
    }
    _write(folder, "sct2_Relationship_Snapshot", pl.DataFrame(columns).with_row_index("id"))


def _write_descriptions(folder: Path, texts: list[tuple[int, int, list[str], bool]]) -> None:
    concepts, kinds, words, preferred = zip(*texts, strict=True)
    columns = {
        "active": True,
        "conceptId": _FIRST_ID + np.array(concepts),
        "languageCode": "en",
        "typeId": kinds,
        "term": [" ".join(each).capitalize() for each in words],
        "caseSignificanceId": _CASE,
    }
    descriptions = pl.DataFrame(columns).with_row_index("id", _FIRST_ID)
    _write(folder, "sct2_Description_Snapshot-en", descriptions)
    members = descriptions.select(
        "id",
        "active",
        refsetId=_US_ENGLISH,
        referencedComponentId="id",
        acceptabilityId=np.where(preferred, _PREFERRED, _ACCEPTABLE),
    )
    _write(folder, "der2_cRefset_LanguageSnapshot-en", members)


def _write(folder: Path, name: str, table: pl.DataFrame) -> None:
    version = "id", pl.lit(20250101).alias("effectiveTime"), pl.col("active").cast(pl.Int8)
    table = table.select(*version, pl.lit(_MODULE).alias("moduleId"), pl.exclude("id", "active"))
    table.write_csv(folder / f"{name}_INT_20250101.txt", separator="\t", quote_style="never")
