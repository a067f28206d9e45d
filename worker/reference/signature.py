"""The input of every reference algorithm."""

from typing import NamedTuple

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
