"""Sources of random bytes: the operating system, or a seeded stream for simulations."""

import hashlib
import itertools
import os
from collections.abc import Callable

# Returns the given number of random bytes.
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
    """Nonces that differ between messages even if `entropy` repeats: reusing one leaks the key."""
    return entropy_from(secret + entropy(32) + message)
