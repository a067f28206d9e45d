"""The kernel's hash functions, for Python."""

import hashlib
from collections.abc import Iterable


def digest_by(hash: str, blocks: Iterable[bytes]) -> bytes:
    """`hash` is one of `_kernel.HASHES`."""
    if hash == "sha256d":
        return hashlib.sha256(digest_by("sha256", blocks)).digest()
    state = hashlib.new(hash)
    for block in blocks:
        state.update(block)
    return state.digest()
