"""The exact, TF-IDF and vector indexes of a KB's texts."""

VERSION = 3
"""Raise it when a key, a word list or a file of the index changes. Older ones are made again."""
