"""A KB's settings: the defaults, then its profile, then what the user wrote."""

import difflib
from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar

from pydantic import Field, PositiveInt, ValidationError
from pydantic.fields import FieldInfo

from kblink.errors import KblinkError
from kblink.settings.linking import Linking, Recognition
from kblink.settings.mapping import Adaptation, Features, Holdout, MsLstm, Reranker, Skipgram, Walks
from kblink.settings.operations import Gate, Schedule, Watch
from kblink.settings.profiles import PROFILES
from kblink.settings.reading import Reading
from kblink.settings.section import Section
from kblink.settings.studies import Studies

Task = Literal["map", "link"]
TASK_MODELS: dict[Task, str] = {"map": "mapper", "link": "k_ned"}
"""The asset that holds each task's trained model."""
_S = TypeVar("_S", bound=Section)


class Settings(Section):
    """One `[kbs.NAME]` table of `kblink.toml`."""

    sources: list[str] = Field(min_length=1)
    """The KB's files or folders, relative to the workspace or absolute, or http(s) URLs."""
    format: str | None = None
    """The format of the sources, when it cannot be told from them."""
    roots: list[str] = Field([])
    """Keep only these entities and their descendants."""
    languages: list[str] = Field([])
    """Language tags to keep, best first."""
    input_language: str | None = Field(None, pattern=r"^[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,8})*$")
    """The language tag of your texts, where it is not the KB's."""
    required_attributes: list[str] = Field([])
    """The attributes in which an answer may not differ from its row."""
    synonyms: str | None = None
    """A table of your own names for entities, and of your shorthand."""
    labels: str | None = None
    """Labelled texts to train on."""
    dev: str | None = None
    """Labelled texts to calibrate on."""
    test: str | None = None
    """Labelled texts that only the report sees."""
    labels_sheet: str | None = None
    """The sheet of those of the three that are XLSX files."""
    labels_table: str | None = None
    """The table or query of `labels`, where that is a DuckDB file."""
    dev_table: str | None = None
    """That of `dev`."""
    test_table: str | None = None
    """That of `test`."""
    complete_labels: bool = False
    """Every mention in a labelled text is labelled, so `link` learns what is no mention."""
    cues: str | None = None
    """A table of your own cues of assertions, such as words that negate."""
    tasks: list[Task] = Field(["map", "link"], min_length=1)
    """What to build."""
    profile: Literal["fast", "default", "accurate", "paper"] = "default"
    """The set of defaults."""
    recognition: Recognition = "paraphrases"
    """What `link` finds: `names` as they stand, `loose` matches too, or `paraphrases` too."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where models train."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds the walks and all training."""
    precision: float = Field(0.95, gt=0, lt=1)
    """The share of `accept` rows that should be right."""
    encoder: str = "auto"
    """A sentence-transformers name or folder. `auto` picks by the KB's language."""
    encoder_size: Literal["small", "large"] = "small"
    """The size of the encoder that `auto` picks."""
    pooling: Literal["auto", "mean", "cls", "max", "lasttoken"] = "auto"
    """How the encoder pools its tokens. `auto` is the model's own, or mean for a plain BERT."""
    retrofit: float = Field(0.5, ge=0, le=1)
    """How far an entity's vector is drawn towards its neighbours' in the KB. 0 turns it off."""
    hub_discount: float = Field(0.5, ge=0, le=1)
    """How far MS-LSTM's ranking discounts entities that lie near many texts. 0 is plain cosine."""
    carry_over: float = Field(0.05, ge=0, le=0.5)
    """`map` keeps the models that it consults until this share of entities or labels changes."""
    keep_releases: PositiveInt = 5
    """How many releases to keep. The live one, the newest and any in use are never removed."""
    download_seconds: PositiveInt = 1800
    """The time limit for fetching a source that is a URL."""

    schedule: Schedule = Field(default_factory=Schedule)
    watch: Watch = Field(default_factory=Watch)
    gate: Gate = Field(default_factory=Gate)
    reading: Reading = Field(default_factory=Reading)
    holdout: Holdout = Field(default_factory=Holdout)
    features: Features = Field(default_factory=Features)
    walks: Walks = Field(default_factory=Walks)
    skipgram: Skipgram = Field(default_factory=Skipgram)
    ms_lstm: MsLstm = Field(default_factory=MsLstm)
    adaptation: Adaptation = Field(default_factory=Adaptation)
    reranker: Reranker = Field(default_factory=Reranker)
    linking: Linking = Field(default_factory=Linking)
    studies: Studies = Field(default_factory=Studies)

    def pick(self, keys: tuple[str, ...]) -> dict[str, Any]:
        """The values of these dotted keys, and of all the keys in these sections."""
        values = dict(flatten(self.model_dump(mode="json")))
        picked: dict[str, Any] = {}
        for wanted in keys:
            found = {k: v for k, v in values.items() if f"{k}.".startswith(f"{wanted}.")}
            if not found:
                raise KeyError(wanted)
            picked |= found
        return picked


class WorkspaceSettings(Section):
    """The top of `kblink.toml`."""

    executor: Literal["processes", "in-process", "celery"] = "processes"
    """Where steps run: each in a local process of its own, all in one, or on Celery workers."""


def resolve(written: Mapping[str, Any]) -> Settings:
    """Validate what the user wrote, with nested or dotted keys, on top of its profile."""
    given = dict(flatten(written))
    profile = str(given.get("profile", "default"))
    settings = _validate(Settings, PROFILES.get(profile, {}) | given)
    if settings.studies.senses and not settings.ms_lstm.enabled:
        raise KblinkError("studies.senses compares with MS-LSTM. Add `--set ms_lstm.enabled=true`.")
    return settings


def resolve_workspace(written: Mapping[str, Any]) -> WorkspaceSettings:
    return _validate(WorkspaceSettings, dict(flatten(written)))


def require_declared(key: str, section: type[Section] = Settings) -> FieldInfo:
    known = dict(declared(section))
    if key not in known:
        close = difflib.get_close_matches(key, known, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "`kblink settings` lists them all."
        raise KblinkError(f"There is no setting {key!r}. {hint}")
    return known[key]


def _validate(section: type[_S], values: Mapping[str, Any]) -> _S:
    for key in values:
        require_declared(key, section)
    try:
        return section.model_validate(nest(values))
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(part for part in problem["loc"] if isinstance(part, str))
        value = "" if problem["type"] == "missing" else f" = {problem['input']!r}"
        raise KblinkError(f"The setting {key}{value} is not valid: {problem['msg']}.") from None


def declared(section: type[Section] = Settings) -> Iterator[tuple[str, FieldInfo]]:
    """Each setting's dotted key and declaration."""
    for name, field in section.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from ((f"{name}.{key}", inner) for key, inner in declared(field.annotation))
        else:
            yield field.alias or name, field


def flatten(nested: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in nested.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}.{key}", inner) for key, inner in flatten(value))
        else:
            yield name, value


def nest(dotted: Mapping[str, Any]) -> dict[str, Any]:
    nested: dict[str, Any] = {}
    for key, value in dotted.items():
        *sections, name = key.split(".")
        table = nested
        for section in sections:
            table = table.setdefault(section, {})
        table[name] = value
    return nested
