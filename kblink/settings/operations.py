"""Settings of unattended builds, and of the gate before a release."""

import zoneinfo

from pydantic import Field, PositiveInt, field_validator

from kblink.settings.section import Section


class Schedule(Section):
    """Builds that Dagster's daemon starts by the clock."""

    cron: str | None = None
    """When to build, such as `0 3 1 * *`. Without it there is no schedule."""
    timezone: str = "UTC"
    """The time zone of `cron`, such as Europe/Berlin."""

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name != "UTC" and name not in zoneinfo.available_timezones():
            raise ValueError("it must be an IANA time zone, such as Europe/Berlin")
        return name


class Watch(Section):
    """Runs that Dagster's daemon starts when files change."""

    sources: bool = True
    """Rebuild a KB that has a release when its source or label files change."""
    settle_seconds: PositiveInt = 30
    """How long a file must stay unchanged before it counts as fully copied."""
    inbox_runs: PositiveInt = 2
    """How many of the inbox's files are answered at a time."""


class Gate(Section):
    """What keeps a build from going live."""

    max_loss: float = Field(0.2, ge=0, le=1)
    """The share of the live release's entities that may vanish without a replacement."""
    significance: float = Field(0.01, ge=0, lt=1)
    """A fall in accuracy is refused if chance explains it less often than this. 0 allows any."""
