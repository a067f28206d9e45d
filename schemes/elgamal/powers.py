"""Multi-exponentiation: a product of many powers that share one chain of squarings."""

import re
from collections.abc import Sequence

_WINDOW_BITS = 6
# The longest run of bits that fits in a window, and both starts and ends with a one.
_WINDOW = re.compile(f"1(?:[01]{{0,{_WINDOW_BITS - 2}}}1)?")
_ODD_NUMERALS = [f"{odd:b}" for odd in range(1, 1 << _WINDOW_BITS, 2)]


def product_of_powers(terms: Sequence[tuple[int, int]], modulus: int) -> int:
    """Return Π baseᵢ^exponentᵢ for exponents ≥ 0, by interleaved sliding windows."""
    length = max((exponent.bit_length() for _, exponent in terms), default=0)
    # For each bit from the top, the powers whose windows end there.
    factors_at: list[list[int]] = [[] for _ in range(length)]
    for base, exponent in terms:
        power_for = dict(zip(_ODD_NUMERALS, _odd_powers(base, modulus), strict=True))
        for window in _WINDOW.finditer(f"{int(exponent):0{length}b}"):
            factors_at[window.end() - 1].append(power_for[window[0]])

    product = 1
    for factors in factors_at:
        product = product * product % modulus
        for factor in factors:
            product = product * factor % modulus
    return product


def _odd_powers(base: int, modulus: int) -> list[int]:
    powers, square = [base], base * base % modulus
    while len(powers) < len(_ODD_NUMERALS):
        powers.append(powers[-1] * square % modulus)
    return powers
