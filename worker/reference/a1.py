"""A1 (Karati's N): take the square roots, and try every choice of signs.

It costs t square roots and up to 2^(t−1) point additions.
"""

from collections.abc import Iterator, Sequence

from sigfleet.common.arithmetic.points import INFINITY, Affine, EllipticCurve, Point
from sigfleet.worker.reference.answer import Answer


def check(curve: EllipticCurve, points: Sequence[Point], target: Affine) -> Answer:
    """Is Σ±Rᵢ = T for some signs?"""
    # Comparing x alone matches T and −T at once, which is why the first sign can stay fixed.
    for total in _signed_sums(curve, points):
        if total is not INFINITY and total[0] == target[0]:
            return Answer.ACCEPT
    return Answer.FAIL


def _signed_sums(curve: EllipticCurve, points: Sequence[Point]) -> Iterator[Point]:
    """Yield every R₁ ± R₂ ± … ± Rₜ, in Gray-code order: one sign changes at each step."""
    total = curve.sum(points)
    yield total

    # Adding −2R turns +R into −R; adding 2R turns it back.
    flips = [curve.negate(curve.add(point, point)) for point in points[1:]]
    for step in range(1, 1 << len(flips)):
        lowest_set_bit = (step & -step).bit_length() - 1
        total = curve.add(total, flips[lowest_set_bit])
        flips[lowest_set_bit] = curve.negate(flips[lowest_set_bit])
        yield total
