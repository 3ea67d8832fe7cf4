"""A made-up RF2 release with SNOMED CT's size and shape, or a share of it."""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.synthetic_names import Language

_CONCEPTS, _DESCRIPTIONS, _RELATIONSHIPS = 370_000, 1_600_000, 3_000_000
_RETIRED, _DEFINED, _SECOND_PARENT = 0.3, 0.03, 0.5
_ACTIVE_ATTRIBUTES = 0.3
_TAGS = ["disorder", "procedure", "finding", "body structure", "organism", "substance", "product"]

_MODULE, _CASE, _PRIMITIVE = 900000000000207008, 900000000000448009, 900000000000074008
_FULL_NAME, _SYNONYM, _DEFINITION = 900000000000003001, 900000000000013009, 900000000000550004
_US_ENGLISH, _PREFERRED, _ACCEPTABLE = 900000000000509007, 900000000000548007, 900000000000549004
_IS_A, _INFERRED, _SOME = 116680003, 900000000000011006, 900000000000451002
_FIRST_ID = 100_000_000


def write_release(folder: Path, share: float) -> None:
    language, luck = Language(int(_CONCEPTS * share)), np.random.default_rng(0)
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
