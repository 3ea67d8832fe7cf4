"""Every setting: its type, its default, and its value in each profile."""

from kblink.settings.resolve import (
    Settings,
    WorkspaceSettings,
    declared,
    flatten,
    require_declared,
    resolve,
    resolve_workspace,
)

__all__ = [
    "Settings",
    "WorkspaceSettings",
    "declared",
    "flatten",
    "require_declared",
    "resolve",
    "resolve_workspace",
]
