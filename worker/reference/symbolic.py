"""Computing with square roots that are never taken: the ring F_p[y₀, y₁, …]/(yᵢ² − fᵢ).

As yᵢ² is a number, no variable appears squared, and a monomial is a set of variables. It is kept
as a bit mask: 0b101 is y₀y₂.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sigfleet.common.arithmetic.modular import inverse
from sigfleet.common.arithmetic.points import EllipticCurve

ONE = 0
"""The monomial without variables."""


class Ring:
    """The ring with one variable yᵢ for each of the given squares fᵢ."""

    def __init__(self, p: int, squares: Sequence[int]) -> None:
        self.p = p
        self.squares = squares
        # Indexed by monomial: the square of y₀y₂ is the number f₀f₂.
        self.monomial_squares = [1]
        for f in squares:
            self.monomial_squares += [square * f % p for square in self.monomial_squares]

    def element(self, terms: Mapping[int, int]) -> Element:
        reduced = {monomial: coefficient % self.p for monomial, coefficient in terms.items()}
        return Element(self, {monomial: value for monomial, value in reduced.items() if value})

    def constant(self, value: int) -> Element:
        return self.element({ONE: value})

    def variable(self, index: int) -> Element:
        return self.element({1 << index: 1})


@dataclass(frozen=True)
class Element:
    """A polynomial, as its non-zero coefficients by monomial."""

    ring: Ring
    terms: Mapping[int, int]

    def coefficient(self, monomial: int) -> int:
        return self.terms.get(monomial, 0)

    def is_constant(self) -> bool:
        return all(monomial == ONE for monomial in self.terms)

    def __add__(self, other: Element) -> Element:
        monomials = self.terms.keys() | other.terms.keys()
        return self.ring.element({m: self.coefficient(m) + other.coefficient(m) for m in monomials})

    def __sub__(self, other: Element) -> Element:
        monomials = self.terms.keys() | other.terms.keys()
        return self.ring.element({m: self.coefficient(m) - other.coefficient(m) for m in monomials})

    def __mul__(self, other: Element) -> Element:
        squares = self.ring.monomial_squares
        product: defaultdict[int, int] = defaultdict(int)
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                # Variables on both sides become their squares; the others remain.
                product[left ^ right] += a * b * squares[left & right]
        return self.ring.element(product)

    def __truediv__(self, other: Element) -> Element:
        return self * other.inverse()

    def inverse(self) -> Element:
        """Use 1/(v + uy) = (v − uy)/(v² − fu²), whose denominator has one variable fewer.

        Raises ZeroDivisionError if the element vanishes for some choice of the roots' signs.
        """
        if self.is_constant():
            return self.ring.constant(inverse(self.coefficient(ONE), self.ring.p))
        v, u, y = self._split()
        return (v - u * y) / self.eliminate_last_variable()

    def eliminate_last_variable(self) -> Element:
        """Return (v + uy)(v − uy) = v² − fu², which vanishes if either sign of y gives zero."""
        v, u, y = self._split()
        return v * v - (y * y) * (u * u)

    def _split(self) -> tuple[Element, Element, Element]:
        """Write a non-constant element as v + uy, with y its last variable; return v, u and y."""
        index = max(self.terms).bit_length() - 1
        bit = 1 << index
        v = {monomial: c for monomial, c in self.terms.items() if not monomial & bit}
        u = {monomial ^ bit: c for monomial, c in self.terms.items() if monomial & bit}
        return Element(self.ring, v), Element(self.ring, u), self.ring.variable(index)


class SymbolicSum:
    """(X, Y) = Σ(rᵢ, yᵢ), as polynomials in the yᵢ: one formula for every choice of signs.

    A2 and A3 both begin here. Negating all the yᵢ negates the sum, so X has only terms of even
    degree, and Y only odd ones.

    Raises ZeroDivisionError if, for some signs, a partial sum is ± the next point: the chord
    formula does not cover that.
    """

    def __init__(self, curve: EllipticCurve, xs: Sequence[int]) -> None:
        self.ring = ring = Ring(curve.p, [curve.f(x) for x in xs])
        self.x = ring.constant(xs[0])
        self._last_chord: tuple[Element, Element, Element] | None = None
        for index in range(1, len(xs)):
            self._add(ring.constant(xs[index]), ring.variable(index))

    @property
    def y(self) -> Element:
        """Computed on demand: the last Y is a costly product, and A3 has no use for it."""
        if self._last_chord is None:
            return self.ring.variable(0)
        slope, r, y = self._last_chord
        return slope * (r - self.x) - y

    def _add(self, r: Element, y: Element) -> None:
        slope = (y - self.y) / (r - self.x)
        self.x = slope * slope - self.x - r
        self._last_chord = slope, r, y
