"""Signs in a few microseconds, for measurements and tests that need millions of signatures.

Its keys are related and its nonces repeat, which gives away every secret: never use it for real.
A verifier sees nothing unusual, since each digest makes u₁ and u₂ random again.
"""

import hashlib
import itertools
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

from sigfleet.common.arithmetic.modular import inverse, to_gmp
from sigfleet.common.arithmetic.points import Affine, points_of
from sigfleet.common.curves import Curve

_STEPS = 8


class Signed(NamedTuple):
    """A signature with its key and content, and whether it is valid."""

    # In SEC 1 form.
    key: bytes
    hash: str
    # The message, or its digest if that was chosen freely.
    content: bytes
    is_digest: bool
    # In DER.
    signature: bytes
    is_valid: bool
    hint: int = 0

    def altered(self) -> "Signed":
        """The same signature on something else: only the arithmetic can tell."""
        first = self.content[0] if self.content else 0
        return self._replace(content=bytes([first ^ 1]) + self.content[1:], is_valid=False)

    def digested(self) -> "Signed":
        if self.is_digest:
            return self
        return self._replace(content=hashlib.new(self.hash, self.content).digest(), is_digest=True)

    def compressed(self) -> "Signed":
        x = self.key[1 : 1 + len(self.key) // 2]
        return self._replace(key=bytes([2 + self.key[-1] % 2]) + x)


class Key(NamedTuple):
    """A secret scalar, and its public key in SEC 1 form."""

    secret: int
    public: bytes


class Nonce(NamedTuple):
    """A nonce k, with all that signing derives from it."""

    k: int
    inverse: int
    r: int
    hint: int


class Multiple(NamedTuple):
    """The point ΣkᵢBᵢ for some bases Bᵢ, with its scalars kᵢ."""

    scalars: Sequence[int]
    point: Affine


class Signer:
    """A fast, insecure signer, seeded by `rng`. Its nonces repeat after `nonces` signatures."""

    def __init__(
        self, curve: Curve, rng: Random, nonces: int, hash: str = "sha256", low_s: bool = False
    ) -> None:
        self.curve, self.rng, self.hash = curve, rng, hash
        self.n, self.generator = to_gmp(curve.n), (curve.gx, curve.gy)
        self._highest_s = self.n // 2 if low_s else self.n
        self._hasher = getattr(hashlib, hash)
        self._dropped_bits = max(0, 8 * self._hasher().digest_size - curve.n.bit_length())
        self.nonces = itertools.cycle(
            Nonce(k, inverse(k, self.n), x % self.n, int(2 * (x >= self.n) + y % 2))
            for (k,), (x, y) in self.walk((self.generator,), nonces)
        )

    def keys(self, count: int) -> list[Key]:
        multiples = self.walk((self.generator,), count)
        return [Key(secret, encoded(self.curve, point)) for (secret,), point in multiples]

    def key_of(self, secret: int) -> Key:
        point = _multiple(self.curve, (self.generator,), [secret % self.n]).point
        return Key(secret % self.n, encoded(self.curve, point))

    def sign(self, key: Key, message: bytes) -> Signed:
        e = int.from_bytes(self._hasher(message).digest()) >> self._dropped_bits
        _, k_inverse, r, hint = next(self.nonces)
        s = (e + r * key.secret) * k_inverse % self.n
        if s > self._highest_s:
            s, hint = self.n - s, hint ^ 1
        signature = encode_dss_signature(int(r), int(s))
        return Signed(key.public, self.hash, message, False, signature, True, hint)

    def on_digest(self, key: bytes, e: int, r: int, s: int, is_valid: bool = True) -> Signed:
        """A signature on a chosen digest e. The hash must be at least as long as n."""
        digest = int(e % self.n << self._dropped_bits).to_bytes(self._hasher().digest_size)
        signature = encode_dss_signature(int(r), int(s % self.n))
        return Signed(key, self.hash, digest, True, signature, is_valid)

    def scalar(self) -> int:
        return self.rng.randrange(1, self.curve.n)

    def walk(self, bases: tuple[Affine, ...], count: int) -> list[Multiple]:
        """Distinct points with known scalars, for one addition each."""
        add, walked = points_of(self.curve).add, []
        here = _multiple(self.curve, bases, [self.scalar() for _ in bases])
        for step in self.rng.choices(_steps(self.curve, bases), k=count):
            point = add(here.point, step.point)
            assert point is not None
            pairs = zip(here.scalars, step.scalars, strict=True)
            here = Multiple([(a + b) % self.n for a, b in pairs], point)
            walked.append(here)
        # Neighbours often differ by the same step, which is a rare case for batch equations.
        self.rng.shuffle(walked)
        return walked


def encoded(curve: Curve, point: Affine) -> bytes:
    """The uncompressed form of SEC 1."""
    width = (curve.p.bit_length() + 7) // 8
    return b"\4" + b"".join(int(coordinate).to_bytes(width) for coordinate in point)


@cache
def _steps(curve: Curve, bases: tuple[Affine, ...]) -> list[Multiple]:
    rng = Random(0)
    scalars = ([rng.randrange(1, curve.n) for _ in bases] for _ in range(_STEPS))
    return [_multiple(curve, bases, each) for each in scalars]


def _multiple(curve: Curve, bases: Sequence[Affine], scalars: Sequence[int]) -> Multiple:
    point = points_of(curve).sum_of_multiples(list(zip(scalars, bases, strict=True)))
    assert point is not None
    return Multiple(scalars, point)
