"""Dagster resources: the workspace and the compute device."""
