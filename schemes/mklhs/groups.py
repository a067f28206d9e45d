"""The kernel's pairing groups with Python integers as scalars, and mklhs public keys."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias

from sigfleet import _kernel
from sigfleet.schemes.framing import (
    bad_encoding,
    bad_key,
    frame_public,
    secret_number,
    unframe_public,
)
from sigfleet.schemes.interface import PrivateKey
from sigfleet.schemes.registry import scheme_named

NAME = "mklhs"
# The length of a compressed point of G1, on both curves.
POINT_BYTES = 48
_MAX_CACHED_KEYS = 1 << 16

# An uncompressed point, in the kernel's own format.
Point: TypeAlias = bytes
Term: TypeAlias = tuple[int, Point]


class Curve:
    """A pairing-friendly curve: its groups G1 and G2, and its hash to G1."""

    def __init__(self, name: str, hash_suite: str) -> None:
        self.name = name
        self.pairing = _kernel.Pairing(name)
        self.order = int.from_bytes(self.pairing.order())
        self.scalar_bytes = (self.order.bit_length() + 7) // 8
        self.g1 = self.pairing.g1()
        self.minus_g2 = self.pairing.g2_times(self.scalar(-1))
        self.g2_identity = self.pairing.g2_times(self.scalar(0))
        self._hash_suite = hash_suite

    def scalar(self, number: int) -> bytes:
        return (number % self.order).to_bytes(self.scalar_bytes)

    def centred(self, number: int) -> int:
        """The residue in (−q/2, q/2)."""
        return (number + self.order // 2) % self.order - self.order // 2

    def domain(self, purpose: str) -> bytes:
        return f"SIGFLEET-MKLHS-V01-{purpose}-with-{self._hash_suite}".encode()

    def hash(self, purpose: str, *parts: bytes) -> Point:
        return self.pairing.hash_to_g1(self.domain(purpose), delimited(*parts))

    def sum(self, terms: Iterable[Term]) -> Point:
        return self.pairing.weighted_sum([(self.scalar(number), point) for number, point in terms])

    def read_point(self, compressed: bytes) -> Point:
        """Decodes a signature's point. Checks its subgroup, since pairings ignore other parts."""
        try:
            return self.pairing.expand_g1(compressed)
        except ValueError as error:
            raise bad_encoding(f"has a part that {error}") from None

    def is_signed(self, signature: Point, shares: Iterable[tuple[Point, "PublicKey"]]) -> bool:
        """Whether e(signature, g2) = Π e(share, key), that is, signature = Σ sk·share."""
        pairs = [(share, key.point) for share, key in shares]
        return self.pairing.pairings_cancel([(signature, self.minus_g2), *pairs])


CURVES = {
    curve.name: curve
    for curve in (
        Curve("BLS12-381", "BLS12381G1_XMD:SHA-256_SSWU_RO_"),
        Curve("BN-382", "BN382G1_XMD:SHA-256_SVDW_RO_"),
    )
}


def delimited(*parts: bytes) -> bytes:
    return b"".join(len(part).to_bytes(4) + part for part in parts)


@dataclass(frozen=True)
class PublicKey:
    """A checked public key: a point of G2."""

    curve: Curve
    # The signer's identity in its labels.
    compressed: bytes
    point: Point

    @staticmethod
    def of(key: PrivateKey) -> "PublicKey":
        curve = CURVES[key.variant]
        secret = secret_number(key, curve.scalar_bytes, curve.order)
        point = curve.pairing.g2_times(curve.scalar(secret))
        return PublicKey(curve, curve.pairing.compress_g2(point), point)

    @staticmethod
    @lru_cache(_MAX_CACHED_KEYS)
    def read(framed: bytes) -> "PublicKey":
        """Raises `Malformed`."""
        variant, compressed = unframe_public(scheme_named(NAME), framed)
        curve = CURVES[variant]
        try:
            point = curve.pairing.expand_g2(compressed)
        except ValueError as error:
            raise bad_key(str(error)) from None
        if point == curve.g2_identity:
            raise bad_key("is the identity, under which anyone could sign")
        return PublicKey(curve, compressed, point)

    def framed(self) -> bytes:
        return frame_public(NAME, self.curve.name, self.compressed)
