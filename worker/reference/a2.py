"""A2 (Karati's S1): find the y coordinates by linear algebra, with no square root.

The equation X = α is linear in the 2^(t−1) − 1 monomials of even degree, if each is taken for an
unknown of its own. Solving for them costs about 8ᵗ/24 multiplications, too many beyond t = 8.
"""

from collections.abc import Mapping, Sequence

from sigfleet.common.arithmetic.modular import inverse
from sigfleet.common.arithmetic.points import Affine, EllipticCurve
from sigfleet.worker.reference import linear
from sigfleet.worker.reference.answer import Answer
from sigfleet.worker.reference.symbolic import ONE, Element, SymbolicSum


def check(curve: EllipticCurve, xs: Sequence[int], target: Affine) -> Answer:
    """Is Σ±Rᵢ = T = (α, β) for some signs, where x(Rᵢ) = xs[i]?"""
    alpha, beta = target
    try:
        total = SymbolicSum(curve, xs)
        monomial_values = _solve_for_even_monomials(total.x - total.ring.constant(alpha))
        ys = _recover_ys(total, beta, monomial_values)
    except (ZeroDivisionError, linear.SingularError):
        return Answer.UNDECIDED
    except linear.InconsistentError:
        return Answer.FAIL

    # The monomials were solved for as if unrelated, so check that they describe real points.
    points = list(zip(xs, ys, strict=True))
    on_curve = all(y * y % curve.p == curve.f(x) for x, y in points)
    return Answer.ACCEPT if on_curve and curve.sum(points) == target else Answer.FAIL


def _solve_for_even_monomials(phi: Element) -> dict[int, int]:
    """Return the value of each monomial of even degree, given that φ = 0.

    Every multiple of φ is zero too, which supplies the equations. Repeated squaring, the other
    way to get them, leaves the system singular on more inputs.
    """
    ring = phi.ring
    unknowns = [m for m in range(1, 1 << len(ring.squares)) if m.bit_count() % 2 == 0]
    equations = [phi * ring.element({monomial: 1}) for monomial in [ONE, *unknowns]]
    rows = [
        [*(equation.coefficient(unknown) for unknown in unknowns), -equation.coefficient(ONE)]
        for equation in equations
    ]
    values = linear.solve(rows, ring.p)
    return {ONE: 1, **dict(zip(unknowns, values, strict=True))}


def _recover_ys(total: SymbolicSum, beta: int, monomial_values: Mapping[int, int]) -> list[int]:
    """Y = β settles the one sign that X = α leaves open: y₀ = (y₀Y)/β, then yᵢ = (y₀yᵢ)/y₀."""
    ring, p = total.ring, total.ring.p

    def times_y0(odd: Element) -> int:
        even = ring.variable(0) * odd
        return sum(c * monomial_values[monomial] for monomial, c in even.terms.items()) % p

    y0 = times_y0(total.y) * inverse(beta, p) % p
    y0_inverse = inverse(y0, p)
    others = [times_y0(ring.variable(i)) * y0_inverse % p for i in range(1, len(ring.squares))]
    return [y0, *others]
