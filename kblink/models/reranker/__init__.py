"""The cross-encoder, which reads a phrase and one candidate together."""
