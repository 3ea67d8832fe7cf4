"""Dagster assets and checks: each names a step of the library and what it depends on."""
