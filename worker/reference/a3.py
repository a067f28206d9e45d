"""A3 (Karati's S2): eliminate the y coordinates from X = α, one after another.

What remains is the product of X − α over all choices of signs, a number that is zero exactly if
one choice fits. Schoolbook products make the cost grow as 4ᵗ.
"""

from collections.abc import Sequence

from sigfleet.common.arithmetic.points import Affine, EllipticCurve
from sigfleet.worker.reference.answer import Answer
from sigfleet.worker.reference.symbolic import ONE, SymbolicSum


def check(curve: EllipticCurve, xs: Sequence[int], target: Affine) -> Answer:
    """Is Σ±Rᵢ = T = (α, β) for some signs, where x(Rᵢ) = xs[i]?

    Each x must belong to a point of the curve. The elimination cannot tell: it would as readily
    accept points of the twist that cancel each other.
    """
    alpha, _ = target
    try:
        total = SymbolicSum(curve, xs)
    except ZeroDivisionError:
        return Answer.UNDECIDED

    phi = total.x - total.ring.constant(alpha)
    while not phi.is_constant():
        phi = phi.eliminate_last_variable()
    return Answer.ACCEPT if phi.coefficient(ONE) == 0 else Answer.FAIL
