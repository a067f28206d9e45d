"""The group law of an elliptic curve, and sums of multiples of its points.

Coordinates are affine. Next to the interpreter's own overhead an inversion in GMP is cheap, so
the textbook formulas lose little to projective ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Final

from sigfleet.common.arithmetic.modular import inverse, jacobi, square_root, to_gmp
from sigfleet.common.curves import Curve

Affine = tuple[int, int]
Point = Affine | None
INFINITY: Final = None

_WINDOW_BITS = 4
_DIGITS = 1 << _WINDOW_BITS


@dataclass(frozen=True)
class EllipticCurve:
    """The points of y² = f(x) = x³ + ax + b over F_p, with coordinates in [0, p)."""

    p: int
    a: int
    b: int

    def f(self, x: int) -> int:
        return (x * x * x + self.a * x + self.b) % self.p

    def has_point_at(self, x: int) -> bool:
        """Whether x belongs to a pair of points ±(x, y). At odd order, no point has y = 0."""
        return x < self.p and jacobi(self.f(x), self.p) == 1

    def lift(self, x: int) -> Affine:
        """Return one of the two points at x."""
        return x, square_root(self.f(x), self.p)

    def negate(self, point: Point) -> Point:
        if point is INFINITY:
            return INFINITY
        x, y = point
        return x, -y % self.p

    def add(self, first: Point, second: Point) -> Point:
        """Add any two points: equal, opposite and infinite ones too."""
        if first is INFINITY:
            return second
        if second is INFINITY:
            return first
        (x1, y1), (x2, y2), p = first, second, self.p
        if x1 != x2:
            slope = (y2 - y1) * inverse(x2 - x1, p) % p
        elif (y1 + y2) % p != 0:
            slope = (3 * x1 * x1 + self.a) * inverse(2 * y1, p) % p
        else:
            return INFINITY
        x3 = (slope * slope - x1 - x2) % p
        return x3, (slope * (x1 - x3) - y1) % p

    def sum(self, points: Sequence[Point]) -> Point:
        return reduce(self.add, points, INFINITY)

    def multiply(self, scalar: int, point: Point) -> Point:
        return self.sum_of_multiples([(scalar, point)])

    def sum_of_multiples(self, terms: Sequence[tuple[int, Point]]) -> Point:
        """Return ΣkᵢPᵢ for kᵢ ≥ 0, by Straus's method: all terms share one chain of doublings."""
        tables = [(scalar, self._digit_multiples(point)) for scalar, point in terms]
        bits = max((scalar.bit_length() for scalar, _ in terms), default=0)
        total: Point = INFINITY
        for shift in reversed(range(0, bits, _WINDOW_BITS)):
            for _ in range(_WINDOW_BITS):
                total = self.add(total, total)
            for scalar, multiples in tables:
                total = self.add(total, multiples[(scalar >> shift) % _DIGITS])
        return total

    def x_of_multiple(self, scalar: int, x: int) -> int:
        """Return x(kR) from x(R) without a square root. kR must be finite.

        With f = f(x) = y², the map (X, Y) → (y²X, y³Y) carries this curve to Y² = X³ + af²X + bf³,
        and R to (xf, f²), where y no longer appears. Multiply there, and map the X back.
        """
        p, f = self.p, self.f(x)
        image = EllipticCurve(p, self.a * f**2 % p, self.b * f**3 % p)
        multiple = image.multiply(scalar, (x * f % p, f * f % p))
        if multiple is INFINITY:
            raise ValueError("the point at infinity has no x coordinate")
        return multiple[0] * inverse(f, p) % p

    def _digit_multiples(self, point: Point) -> list[Point]:
        multiples: list[Point] = [INFINITY]
        while len(multiples) < _DIGITS:
            multiples.append(self.add(multiples[-1], point))
        return multiples


@cache
def points_of(curve: Curve) -> EllipticCurve:
    return EllipticCurve(to_gmp(curve.p), to_gmp(curve.a), to_gmp(curve.b))
