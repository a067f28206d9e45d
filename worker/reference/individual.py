"""Exact verification, one signature at a time (FIPS 186-5, 6.4.2). This defines validity."""

from collections.abc import Sequence

from sigfleet.common.arithmetic.modular import inverse, invert_all
from sigfleet.common.arithmetic.points import INFINITY, points_of
from sigfleet.common.curves import Curve
from sigfleet.worker.reference.signature import Signature


def verify(signature: Signature) -> bool:
    return signature.is_in_range() and _holds(signature, inverse(signature.s, signature.curve.n))


def verify_sharing_inversion(curve: Curve, signatures: Sequence[Signature]) -> list[bool]:
    """Verify each signature of one curve exactly, with one inversion for all the s."""
    # A single s ≡ 0 would spoil every inverse, so 1 stands in for what is out of range.
    s_values = [signature.s if signature.is_in_range() else 1 for signature in signatures]
    return [
        signature.is_in_range() and _holds(signature, s_inverse)
        for signature, s_inverse in zip(signatures, invert_all(s_values, curve.n), strict=True)
    ]


def _holds(signature: Signature, s_inverse: int) -> bool:
    curve, key, e, r, _, _ = signature
    u = e * s_inverse % curve.n
    v = r * s_inverse % curve.n
    nonce_point = points_of(curve).sum_of_multiples([(u, (curve.gx, curve.gy)), (v, key)])
    return nonce_point is not INFINITY and nonce_point[0] % curve.n == r
