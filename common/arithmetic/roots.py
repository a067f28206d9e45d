"""Square roots modulo an odd prime."""

from functools import cache
from itertools import count

from sigfleet.common.arithmetic.modular import jacobi


def square_root(square: int, p: int) -> int:
    """Return one of the two roots, by Tonelli and Shanks; raise ValueError if there is none.

    For p ≡ 3 (mod 4) the first guess is the root. P-224 needs the loop: 2⁹⁶ divides its p − 1.
    """
    if square % p == 0:
        return 0
    if jacobi(square, p) != 1:
        raise ValueError(f"{square} is not a square modulo {p}")

    odd_part, twos, unit = _two_power_subgroup(p)
    half_power = pow(square, (odd_part - 1) // 2, p)
    root = half_power * square % p
    error = half_power * root % p

    # Throughout, root² = square · error, and `unit` has order 2^twos, above the order of `error`.
    while error != 1:
        error_twos = _squarings_to_one(error, p)
        correction = pow(unit, 1 << (twos - error_twos - 1), p)
        unit, twos = correction * correction % p, error_twos
        root = root * correction % p
        error = error * unit % p
    return root


@cache
def _two_power_subgroup(p: int) -> tuple[int, int, int]:
    """Return q, k and an element of order 2ᵏ, where p − 1 = q · 2ᵏ and q is odd."""
    odd_part, twos = p - 1, 0
    while odd_part % 2 == 0:
        odd_part, twos = odd_part // 2, twos + 1
    non_square = next(x for x in count(2) if jacobi(x, p) == -1)
    return odd_part, twos, pow(non_square, odd_part, p)


def _squarings_to_one(element: int, p: int) -> int:
    squarings = 0
    while element != 1:
        element = element * element % p
        squarings += 1
    return squarings
