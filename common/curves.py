"""The parameters of the supported curves, as Python integers."""

from dataclasses import dataclass
from functools import cache

from sigfleet import _kernel
from sigfleet.common.errors import SigfleetError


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


@cache
def curve_named(name: str) -> Curve:
    """Find a curve by its name or an alias."""
    try:
        own_name, numbers = _kernel.curve_parameters(name)
    except ValueError:
        raise SigfleetError(f"curve {name!r} is not one of {', '.join(_kernel.CURVES)}") from None
    return Curve(own_name, *map(int.from_bytes, numbers))
