"""`kblink serve`: the review app, the JSON API and the reconciliation service."""
