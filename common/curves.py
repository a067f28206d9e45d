"""The parameters of the supported curves, as Python integers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Curve:
    """y² = x³ + ax + b over F_p, with a generator (gx, gy) of prime order n."""

    name: str
    p: int
    a: int
    b: int
    n: int
    gx: int
    gy: int
