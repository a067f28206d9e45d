"""The sum of points whose y coordinates are unknown, where A2 and A3 both begin."""

from collections.abc import Sequence

from sigfleet.common.arithmetic.points import EllipticCurve
from sigfleet.worker.reference.symbolic import Element, Ring


class SymbolicSum:
    """(X, Y) = Σ(rᵢ, yᵢ), as polynomials in the yᵢ: one formula for every choice of signs.

    Negating all the yᵢ negates the sum, so X has only terms of even degree, and Y only odd ones.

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
