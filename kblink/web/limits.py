"""The most that one request may hold."""

MAX_BODY = 10 * 2**20
MAX_UPLOAD = 200 * 2**20
MAX_TEXTS = 10_000
"""Texts or decisions in a request to the JSON API."""
MAX_QUERIES = 1000
"""Queries in a reconciliation batch, or ids in a data extension."""
MAX_COMMENT, MAX_AUTHOR = 2000, 100
