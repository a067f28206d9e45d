"""Signs with Ed25519 in a few microseconds, for measurements and tests only."""

import hashlib
import itertools
from random import Random

from sigfleet.common.arithmetic.modular import inverse, to_gmp
from sigfleet.common.arithmetic.points import Affine
from sigfleet.experiments.signers.ecdsa import Key, Signed

ED25519 = "Ed25519"
P = to_gmp(2**255 - 19)
L = 2**252 + 27742317777372353535851937790883648493
_D = -121665 * inverse(121666, P) % P
BASE = (0x216936D3CD6E53FEC0A4E231FDD6DC5C692CC7609525A7B2C9562D608F25D51A, 4 * inverse(5, P) % P)
_STEPS = 8


def add(first: Affine, second: Affine) -> Affine:
    """On −x² + y² = 1 + dx²y²."""
    (x1, y1), (x2, y2) = first, second
    t = _D * x1 * x2 * y1 * y2 % P
    both = inverse((1 - t * t) % P, P)
    return (x1 * y2 + y1 * x2) * (1 - t) * both % P, (y1 * y2 + x1 * x2) * (1 + t) * both % P


def multiple(scalar: int, point: Affine = BASE) -> Affine:
    total = (0, 1)
    for bit in f"{scalar:b}":
        total = add(total, total)
        total = add(total, point) if bit == "1" else total
    return total


def encoded(point: Affine) -> bytes:
    x, y = point
    return int(y | x % 2 << 255).to_bytes(32, "little")


def challenge(r: bytes, key: bytes, message: bytes) -> int:
    return int.from_bytes(hashlib.sha512(r + key + message).digest(), "little") % L


class EdwardsSigner:
    """Its keys are related, and its nonces repeat after `nonces` signatures."""

    def __init__(self, rng: Random, nonces: int) -> None:
        self.rng = rng
        self._steps = [(k := rng.randrange(L), multiple(k)) for _ in range(_STEPS)]
        self._here = self._steps[0]
        self._nonces = itertools.cycle(self.keys(nonces))

    def keys(self, count: int) -> list[Key]:
        return [Key(secret, encoded(point)) for secret, point in self.walk(count)]

    def sign(self, key: Key, message: bytes, nonce: Key | None = None) -> Signed:
        r, big_r = nonce or next(self._nonces)
        s = (r + challenge(big_r, key.public, message) * key.secret) % L
        return Signed(key.public, "sha512", message, False, big_r + s.to_bytes(32, "little"), True)

    def walk(self, count: int) -> list[tuple[int, Affine]]:
        """Distinct multiples of the base point, each with its scalar."""
        walked = []
        for scalar, point in self.rng.choices(self._steps, k=count):
            self._here = (self._here[0] + scalar) % L, add(self._here[1], point)
            walked.append(self._here)
        return walked
