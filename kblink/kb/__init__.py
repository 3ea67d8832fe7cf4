"""One reader for each knowledge base format, all yielding the same tables."""
