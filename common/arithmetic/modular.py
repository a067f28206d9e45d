"""Arithmetic modulo a prime, on GMP's integers.

gmpy2 has no type information. Its integers behave as `int` does, so they go by that type.
"""

from collections.abc import Callable
from itertools import count

import gmpy2  # type: ignore[import-untyped, unused-ignore]

# Whatever is computed from a GMP integer is one too, so converting the modulus is enough.
to_gmp: Callable[[int], int] = gmpy2.mpz

# inverse(x, modulus) raises ZeroDivisionError if x ≡ 0.
inverse: Callable[[int, int], int] = gmpy2.invert

# jacobi(x, p) is 1 for a non-zero square, −1 for a non-square and 0 for zero.
jacobi: Callable[[int, int], int] = gmpy2.jacobi

# secret_power(base, exponent, modulus) takes a time that depends only on their lengths.
secret_power: Callable[[int, int, int], int] = gmpy2.powmod_sec


def square_root(square: int, p: int) -> int:
    """Return one of the two roots modulo an odd prime; raise ValueError if there is none."""
    if jacobi(square, p) == -1:
        raise ValueError(f"{square} is not a square modulo {p}")
    if p % 4 == 3 or square % p == 0:
        return pow(square, (p + 1) // 4, p)
    # Cipolla's method, for P-224. If x² − tx + square has no root modulo p, its roots α and β in
    # F_p² have α^(p+1) = αβ = square. So with k = (p + 1)/2, α^k and β^k are the same root of it,
    # and their sum is the term V_k of a Lucas sequence.
    t = next(t for t in count() if jacobi(t * t - 4 * square, p) == -1)
    twice_root: int = gmpy2.lucasv_mod(t, square, (p + 1) // 2, p)
    return twice_root * inverse(2, p) % p


def next_prime(number: int) -> int:
    return int(gmpy2.next_prime(number))
