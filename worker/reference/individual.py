"""Exact verification, one signature at a time (FIPS 186-5, 6.4.2). This defines validity."""

from typing import NamedTuple

from sigfleet.common.arithmetic.modular import inverse
from sigfleet.common.arithmetic.points import INFINITY, points_of
from sigfleet.common.curves import Curve


class Signature(NamedTuple):
    """An ECDSA signature (r, s) on the truncated digest e, which may exceed n.

    The key is known to be a point of the curve. Nothing is known about r and s.
    """

    curve: Curve
    key: tuple[int, int]
    e: int
    r: int
    s: int
    hint: int | None = None

    def is_in_range(self) -> bool:
        return 0 < self.r < self.curve.n and 0 < self.s < self.curve.n


def verify(signature: Signature) -> bool:
    if not signature.is_in_range():
        return False
    curve, key, e, r, s, _ = signature
    u = e * inverse(s, curve.n) % curve.n
    v = r * inverse(s, curve.n) % curve.n
    nonce_point = points_of(curve).sum_of_multiples([(u, (curve.gx, curve.gy)), (v, key)])
    return nonce_point is not INFINITY and nonce_point[0] % curve.n == r
