"""Pairs of invalid signatures whose errors cancel in a sum.

A signature is valid if uG + vQ is the point R that r names, where u = e/s and v = r/s. The
published checks ask only that these points add up to ±R₁ ± R₂ ± …, so errors of D and −D pass.
"""

import hashlib
from dataclasses import dataclass
from random import Random

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

from sigfleet.common.arithmetic.points import Affine, points_of
from sigfleet.common.curves import Curve


@dataclass(frozen=True)
class Claim:
    """A message with a signature, and the point R that the signature claims."""

    message: str
    point: Affine
    r: int
    s: int

    @property
    def der(self) -> bytes:
        return encode_dss_signature(self.r, self.s)

    @property
    def recovery_id(self) -> int:
        x, y = self.point
        return y % 2 + 2 * (x != self.r)

    def holds_for_openssl(self, key: ec.EllipticCurvePublicKey) -> bool:
        try:
            key.verify(self.der, self.message.encode(), ec.ECDSA(hashes.SHA256()))
        except InvalidSignature:
            return False
        return True


def signed(curve: Curve, secret: int, message: str, rng: Random, error: int = 0) -> Claim:
    """A signature that claims R = kG, while uG + vQ = (k + error)G. Valid if there is no error."""
    n, nonce = curve.n, rng.randrange(1, curve.n)
    point = _sum_of_multiples(curve, (nonce, (curve.gx, curve.gy)))
    r = point[0] % n
    s = (_digest(curve, message) + r * secret) * pow(nonce + error, -1, n) % n
    return Claim(message, point, r, s)


def forged_with_secret(curve: Curve, secret: int, messages: list[str], rng: Random) -> list[Claim]:
    """By the key's owner, who can later disown both."""
    error = rng.randrange(1, curve.n)
    first, second = messages
    return [signed(curve, secret, first, rng, error), signed(curve, secret, second, rng, -error)]


def forged_from_public_key(
    curve: Curve, key: Affine, messages: list[str], rng: Random
) -> list[Claim]:
    """By anyone, on any two messages.

    Choose Rᵢ = aᵢG + bᵢQ. With wᵢ = 1/sᵢ the check is then linear: e₁w₁ + e₂w₂ = a₁ + a₂ for G,
    and r₁w₁ + r₂w₂ = b₁ + b₂ for Q. Cramer's rule solves it.
    """
    n, generator = curve.n, (curve.gx, curve.gy)
    a1, b1, a2, b2 = (rng.randrange(1, n) for _ in range(4))
    first = _sum_of_multiples(curve, (a1, generator), (b1, key))
    second = _sum_of_multiples(curve, (a2, generator), (b2, key))
    r1, r2 = first[0] % n, second[0] % n
    e1, e2 = (_digest(curve, message) for message in messages)

    a, b, determinant = a1 + a2, b1 + b2, e1 * r2 - e2 * r1
    s1 = determinant * pow(a * r2 - b * e2, -1, n) % n
    s2 = determinant * pow(b * e1 - a * r1, -1, n) % n
    return [Claim(messages[0], first, r1, s1), Claim(messages[1], second, r2, s2)]


def _digest(curve: Curve, message: str) -> int:
    """SHA-256, cut to the length of n (FIPS 186-5, section 6.4.2)."""
    digest = int.from_bytes(hashlib.sha256(message.encode()).digest())
    return digest >> max(0, 256 - curve.n.bit_length())


def _sum_of_multiples(curve: Curve, *terms: tuple[int, Affine]) -> Affine:
    point = points_of(curve).sum_of_multiples(terms)
    assert point is not None  # The scalars are random.
    return int(point[0]), int(point[1])
