"""ECDSA*: with a hint at each nonce point, there are no signs to search for."""

import secrets
from collections.abc import Sequence

from sigfleet.common.arithmetic.points import Affine, points_of
from sigfleet.worker.reference.group import SECURITY_BITS, target_of
from sigfleet.worker.reference.individual import Signature


def hinted_nonce(signature: Signature) -> Affine | None:
    """The point R that the hint names: its upper bit says x = r + n, its lower that y is odd."""
    if signature.hint is None or not signature.is_in_range():
        return None
    curve = points_of(signature.curve)
    x = signature.r + (signature.hint >> 1) * signature.curve.n
    if not curve.has_point_at(x):
        return None
    _, y = curve.lift(x)
    return x, (y if y % 2 == signature.hint % 2 else curve.p - y)


def accepts(group: Sequence[Signature]) -> bool:
    """Test ΣzᵢRᵢ = Σzᵢ(uᵢG + vᵢQᵢ) with fresh multipliers, for signatures that have such an R."""
    multipliers = [1 + secrets.randbits(SECURITY_BITS) for _ in group]
    terms = [(z, hinted_nonce(each)) for z, each in zip(multipliers, group, strict=True)]
    return points_of(group[0].curve).sum_of_multiples(terms) == target_of(group, multipliers)
