"""KTP-ECDSA as its paper prints it, and what goes wrong with that. No verdict uses this.

The message m is its own bytes as a number, and w is the Hamming weight of its SHA-256 digest.
"""

from collections.abc import Sequence
from hashlib import sha256
from random import Random
from typing import NamedTuple

from sigfleet.common.arithmetic.points import INFINITY, Affine, Point, points_of
from sigfleet.common.curves import curve_named
from sigfleet.schemes.ecdsa import multiple_of_generator
from sigfleet.schemes.interface import Claim
from sigfleet.schemes.ktp.kglp import kglp

CURVE = curve_named("P-256")
_G, _N = (CURVE.gx, CURVE.gy), CURVE.n


class Signed(NamedTuple):
    """A message with its signature (r, s, β) and public key."""

    key: Affine
    message: bytes
    r: int
    s: int
    beta: int


def weight(message: bytes) -> int:
    return int.from_bytes(sha256(message).digest()).bit_count()


def sign(d: int, message: bytes, rng: Random) -> Signed:
    k, beta = rng.randrange(1, _N), rng.randrange(1, _N)
    r = multiple_of_generator(CURVE.name, k)[0] % _N
    s = (k - beta * int.from_bytes(message) + (weight(message) + r) * d) % _N
    return Signed(multiple_of_generator(CURVE.name, d), message, r, s, beta)


def accepts(group: Sequence[Signed]) -> bool:
    """Compares Σr with the x of ΣR. As x is not additive, that is right only for one signature."""
    v = sum(each.s + each.beta * int.from_bytes(each.message) for each in group)
    terms: list[tuple[int, Point]] = [(v % _N, _G)]
    terms += [(-(weight(each.message) + each.r) % _N, each.key) for each in group]
    total = kglp(points_of(CURVE), terms)
    return total is not INFINITY and (total[0] - sum(each.r for each in group)) % _N == 0


def of_equal_weight(message: bytes, rng: Random) -> bytes:
    while weight(other := rng.randbytes(16)) != weight(message):
        pass
    return other


def moved_by_s(s: int, beta: int, old: int, new: int) -> tuple[int, int]:
    """An s and β that give s + βm the same value for the new m as for the old."""
    return (s + beta * (old - new)) % _N, beta


def moved_by_beta(s: int, beta: int, old: int, new: int) -> tuple[int, int]:
    return s, beta * old * pow(new, -1, _N) % _N


def numbers_of(claim: Claim) -> tuple[int, int, int]:
    """r, s and β of a signature of the repaired scheme."""
    r, s, beta = (int.from_bytes(claim.signature[at : at + 32]) for at in (0, 32, 64))
    return r, s, beta


def with_numbers(claim: Claim, *numbers: int) -> Claim:
    return claim._replace(signature=b"".join(number.to_bytes(32) for number in numbers))


def with_cancelling_errors(one: Claim, two: Claim, error: int) -> list[Claim]:
    """Both fail alone, but their sum is what it was."""
    (r1, s1, beta1), (r2, s2, beta2) = numbers_of(one), numbers_of(two)
    return [
        with_numbers(one, r1, (s1 + error) % _N, beta1),
        with_numbers(two, r2, (s2 - error) % _N, beta2),
    ]
