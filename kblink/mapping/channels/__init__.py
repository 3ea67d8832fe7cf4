"""Sources of candidates and evidence."""
