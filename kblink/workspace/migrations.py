"""Upgrades of stored records from older formats. They apply on reading, and rewrite no file."""

from typing import Any


def _warm_start_as_fields(manifest: dict[str, Any]) -> None:
    """Format 1 told of a warm start only in the facts, which are for display."""
    summary = manifest["summary"]
    summary["trained_in"] = summary["facts"].get("trained as the output")
    summary["drift"] = summary["facts"].get("changed since training", 0.0)


def _no_notice(manifest: dict[str, Any]) -> None:
    """Format 3 adds the summary's `notice`, whose default is what older ones meant."""


def _unmeasured_checks(manifest: dict[str, Any]) -> None:
    """Before format 4, only these descriptions told that a check had nothing to measure."""
    openings = (
        *("No labels were given", "This part is switched off", "It needs no labels"),
        *("There are too few labelled mentions", "There was too little to adapt on", "0 of 0 "),
    )
    for check in manifest["summary"]["checks"].values():
        check["measured"] = not check["description"].startswith(openings)


MANIFEST_UPGRADES = (_warm_start_as_fields, _no_notice, _unmeasured_checks)
"""The first takes a manifest from format 1 to 2, and so on."""
