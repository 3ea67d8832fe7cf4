"""Every setting of a KB: its type, its default, and its value in each profile."""

from kblink.settings.resolve import Settings, resolve

__all__ = ["Settings", "resolve"]
