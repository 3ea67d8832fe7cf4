"""Settings of K-NED."""

from typing import Any

from kblink.settings.section import Section


class Linking(Section):
    """K-NED and what the profiles add to it."""


LINKING_PROFILES: dict[str, dict[str, Any]] = {"default": {}, "fast": {}, "paper": {}}
