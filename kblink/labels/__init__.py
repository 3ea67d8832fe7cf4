"""Labelled phrases and mentions, from tables and published corpora."""
