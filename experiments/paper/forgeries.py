"""Pairs of invalid signatures whose errors cancel in a sum.

A signature is valid if uG + vQ is the point R that r names, where u = e/s and v = r/s. The
published checks ask only that these points add up to ±R₁ ± R₂ ± …, so errors of D and −D pass.
"""

import hashlib
from random import Random

from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

from sigfleet.common.arithmetic.points import Affine, points_of
from sigfleet.common.curves import Curve
from sigfleet.experiments.signers.ecdsa import Signed, encoded


class Forger:
    """A maker of forged pairs for the key Q = dG, and of honest signatures as controls."""

    def __init__(self, curve: Curve, d: int, rng: Random) -> None:
        self._curve, self._d, self._rng = curve, d, rng
        self._generator = (curve.gx, curve.gy)
        self._key = self._sum_of_multiples((d, self._generator))

    def sign(self, message: bytes, error: int = 0) -> Signed:
        """A signature that claims R = kG, while uG + vQ = (k + error)G. Valid with no error."""
        n, k = self._curve.n, self._scalar()
        point = self._sum_of_multiples((k, self._generator))
        s = (self._digest(message) + point[0] * self._d) * pow(k + error, -1, n) % n
        return self._signed(message, point, s, is_valid=error == 0)

    def pair_with_secret(self, first: bytes, second: bytes) -> list[Signed]:
        """Made by the key's owner, who can later deny having signed either."""
        error = self._scalar()
        return [self.sign(first, error), self.sign(second, -error)]

    def pair_from_public_key(self, first: bytes, second: bytes) -> list[Signed]:
        """Anyone can make these, on any two messages: d is not used.

        Choose Rᵢ = aᵢG + bᵢQ. With wᵢ = 1/sᵢ the check is then linear: e₁w₁ + e₂w₂ = a₁ + a₂ for G,
        and r₁w₁ + r₂w₂ = b₁ + b₂ for Q. Cramer's rule solves it.
        """
        n = self._curve.n
        a1, b1, a2, b2 = (self._scalar() for _ in range(4))
        point1 = self._sum_of_multiples((a1, self._generator), (b1, self._key))
        point2 = self._sum_of_multiples((a2, self._generator), (b2, self._key))
        r1, r2 = point1[0] % n, point2[0] % n
        e1, e2 = self._digest(first), self._digest(second)

        a, b, determinant = a1 + a2, b1 + b2, e1 * r2 - e2 * r1
        s1 = determinant * pow(a * r2 - b * e2, -1, n) % n
        s2 = determinant * pow(b * e1 - a * r1, -1, n) % n
        return [self._signed(first, point1, s1), self._signed(second, point2, s2)]

    def _signed(self, message: bytes, point: Affine, s: int, is_valid: bool = False) -> Signed:
        (x, y), n = point, self._curve.n
        der, hint = encode_dss_signature(x % n, s), y % 2 + 2 * (x >= n)
        key = encoded(self._curve, self._key)
        return Signed(key, "sha256", message, False, der, is_valid, hint)

    def _scalar(self) -> int:
        return self._rng.randrange(1, self._curve.n)

    def _digest(self, message: bytes) -> int:
        """SHA-256, cut to the length of n (FIPS 186-5, section 6.4.2)."""
        digest = int.from_bytes(hashlib.sha256(message).digest())
        return digest >> max(0, 256 - self._curve.n.bit_length())

    def _sum_of_multiples(self, *terms: tuple[int, Affine]) -> Affine:
        point = points_of(self._curve).sum_of_multiples(terms)
        assert point is not None  # The scalars are random.
        return int(point[0]), int(point[1])
