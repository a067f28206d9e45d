"""Random bytes: the system's, or in a simulation those that follow from a seed."""

import hashlib
import itertools
import os
from collections.abc import Callable

# Takes a number of bytes.
Entropy = Callable[[int], bytes]


def entropy_from(seed: bytes | None) -> Entropy:
    if seed is None:
        return os.urandom
    draws = itertools.count()
    return lambda size: hashlib.shake_256(next(draws).to_bytes(8) + seed).digest(size)


def nonzero_below(order: int, entropy: Entropy) -> int:
    """A number in [1, order). With 128 spare bits, its bias is negligible."""
    return 1 + int.from_bytes(entropy(order.bit_length() // 8 + 17)) % (order - 1)


def nonces_for(secret: bytes, message: bytes, entropy: Entropy) -> Entropy:
    """Even if `entropy` repeats itself, two messages never share a nonce, which betrays a key."""
    return entropy_from(secret + entropy(32) + message)
