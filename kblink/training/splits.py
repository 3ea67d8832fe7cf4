"""Stable splits: a text falls on the same side in every build, whatever else changed."""

import hashlib


def stable_fraction(*parts: str) -> float:
    """A number in [0, 1) that depends only on the parts."""
    digest = hashlib.blake2b("\0".join(parts).encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48
