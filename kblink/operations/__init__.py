"""Keeping a KB in service: reviewers' decisions, the gate, and what a release changes."""
