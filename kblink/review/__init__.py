"""What a reviewer works with: the queue of a batch, re-ranking, spot checks and review files."""
