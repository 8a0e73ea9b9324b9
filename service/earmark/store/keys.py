"""Hashes that stand for long texts in the store's indexes. They are part of its format."""

import hashlib
import os


def key_of(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:32]
