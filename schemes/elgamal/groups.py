"""The safe primes of RFC 7919 and RFC 3526, each with a generator of our own."""

import hashlib
from dataclasses import dataclass
from functools import cache

import gmpy2  # type: ignore[import-untyped, unused-ignore]

from sigfleet.common.arithmetic.modular import jacobi, to_gmp

# The RFCs define each prime by its length, the digits of a constant, and an offset.
PRIMES = {
    "ffdhe2048": (2048, "e", 560316),
    "ffdhe3072": (3072, "e", 2625351),
    "ffdhe4096": (4096, "e", 5736041),
    "modp2048": (2048, "pi", 124476),
    "modp3072": (3072, "pi", 1690314),
    "modp4096": (4096, "pi", 240904),
}
_GENERATOR_TAG = b"sigfleet elgamal 1 generator\0"


@dataclass(frozen=True, eq=False)
class Group:
    """The squares modulo p = 2q + 1, which g generates."""

    p: int
    q: int
    g: int
    # The length of p in bytes.
    width: int

    def has(self, element: int) -> bool:
        """Whether the element has order q and is reduced modulo p."""
        return 1 < element < self.p and jacobi(element, self.p) == 1


@cache
def group_named(name: str) -> Group:
    bits, constant, offset = PRIMES[name]
    with gmpy2.context(precision=bits):
        real = gmpy2.exp(1) if constant == "e" else gmpy2.const_pi()
        digits = int(gmpy2.floor(real * (1 << (bits - 130))))
    p = (1 << bits) - (1 << (bits - 64)) + ((digits + offset) << 64) - 1
    # Never the RFCs' generator, 2: it divides p − 1, and so lets anyone forge (Bleichenbacher).
    width = bits // 8
    root = int.from_bytes(hashlib.shake_256(_GENERATOR_TAG + p.to_bytes(width)).digest(width + 32))
    return Group(to_gmp(p), to_gmp(p // 2), to_gmp(root * root % p), width)
