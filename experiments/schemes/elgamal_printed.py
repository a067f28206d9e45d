"""ElGamal screening as its source prints it, and the forgeries that pass it. No verdict uses this.

Each forgery is written for any `Textbook`, so that it can be tried on the sound scheme too.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple, Self

from sigfleet.common.arithmetic.modular import jacobi
from sigfleet.schemes.elgamal.groups import group_named
from sigfleet.schemes.framing import frame_public
from sigfleet.schemes.interface import Claim

GROUP = "ffdhe2048"


class Signed(NamedTuple):
    """A message with its signature (r, s) and public key y."""

    y: int
    message: bytes
    r: int
    s: int

    def as_claim(self) -> Claim:
        """An r that is too long keeps its length."""
        width, numbers = group_named(GROUP).width, (self.y, self.r, self.s)
        y, r, s = (int(n).to_bytes(max(width, -(-n.bit_length() // 8))) for n in numbers)
        return Claim(frame_public("elgamal", GROUP, y), self.message, r + s)


@dataclass(frozen=True)
class Textbook:
    """ElGamal signatures with the given numbers and hash, and none of the safeguards."""

    p: int
    g: int
    # The modulus of exponents.
    order: int
    hash: str

    @classmethod
    def printed(cls) -> Self:
        """A primitive root, and MD5."""
        group = group_named(GROUP)
        return cls(group.p, group.p - group.g, group.p - 1, "md5")

    @classmethod
    def like_sound(cls) -> Self:
        """The numbers of the `elgamal` scheme, without its guards."""
        group = group_named(GROUP)
        return cls(group.p, group.g, group.q, "sha256")

    def digest(self, message: bytes) -> int:
        return int.from_bytes(hashlib.new(self.hash, message, usedforsecurity=False).digest())

    def unit(self, rng: Random) -> int:
        """Odd, and so invertible under either order. It is short only to save time."""
        return rng.getrandbits(256) | 1

    def sign(self, x: int, message: bytes, rng: Random, factor: int = 1) -> Signed:
        """A cheat multiplies r by some `factor`."""
        k = self.unit(rng)
        r = factor * pow(self.g, k, self.p) % self.p
        s = (self.digest(message) - x * r) * pow(k, -1, self.order) % self.order
        return Signed(pow(self.g, x, self.p), message, r, s)

    def holds(self, signed: Signed) -> bool:
        return 0 < signed.r < self.p and 0 < signed.s < self.order and self.screens([signed])

    def screens(self, group: Sequence[Signed], multipliers: Sequence[int] | None = None) -> bool:
        """g^Σh = y^Σr · Π r^s, for one signer, with a separate exponentiation for each."""
        p, weighted = self.p, list(zip(multipliers or [1] * len(group), group, strict=True))
        left = pow(self.g, sum(z * self.digest(each.message) for z, each in weighted), p)
        right = pow(group[0].y, sum(z * each.r for z, each in weighted) % self.order, p)
        powers = (pow(each.r, z * each.s % self.order, p) for z, each in weighted)
        return left == right * math.prod(powers) % p

    def characters_agree(self, signed: Signed) -> bool:
        """The check that makes multipliers sound in the full group: it finds an error of −1."""
        terms = [(self.g, self.digest(signed.message)), (signed.y, signed.r), (signed.r, signed.s)]
        return math.prod(jacobi(base, self.p) ** (power % 2) for base, power in terms) == 1


def honest(book: Textbook, rng: Random) -> list[Signed]:
    x = book.unit(rng)
    return [book.sign(x, rng.randbytes(16), rng) for _ in range(2)]


def swapped(book: Textbook, rng: Random) -> list[Signed]:
    one, two = honest(book, rng)
    return [one._replace(message=two.message), two._replace(message=one.message)]


def from_public_key(book: Textbook, rng: Random) -> list[Signed]:
    """With rᵢ = g^aᵢ·y^bᵢ, solve Σaᵢsᵢ = Σhᵢ and Σbᵢsᵢ = −Σrᵢ."""
    p, y = book.p, pow(book.g, book.unit(rng), book.p)
    messages = rng.randbytes(16), rng.randbytes(16)
    # One even number among four odd ones makes the determinant odd.
    a1, b1, a2, b2 = book.unit(rng), 2 * book.unit(rng), book.unit(rng), book.unit(rng)
    r1, r2 = (pow(book.g, a, p) * pow(y, b, p) % p for a, b in ((a1, b1), (a2, b2)))
    h, r, scale = sum(map(book.digest, messages)), r1 + r2, pow(a1 * b2 - a2 * b1, -1, book.order)
    s1, s2 = (h * b2 + r * a2) * scale, -(h * b1 + r * a1) * scale
    return [
        Signed(y, messages[0], r1, s1 % book.order),
        Signed(y, messages[1], r2, s2 % book.order),
    ]


def shifted_by_q(book: Textbook, rng: Random) -> list[Signed]:
    return [each._replace(s=(each.s + book.p // 2) % (book.p - 1)) for each in honest(book, rng)]


def oversized_r(book: Textbook, rng: Random) -> list[Signed]:
    """Scale h, s and r by u in the exponent, and keep r as it was modulo p."""
    while book.digest(message := rng.randbytes(16)) % 2 == 0:
        pass
    y, _, r, s = book.sign(book.unit(rng), message, rng)
    other = rng.randbytes(16)
    u = book.digest(other) * pow(book.digest(message), -1, book.order)
    # p ≡ 1 under either order.
    return [Signed(y, other, r + book.p * ((r * u - r) % book.order), s * u % book.order)]


def for_generator_two(book: Textbook, rng: Random) -> list[Signed]:
    """Holds if g = 2, since then r = q is −1/g. It needs nothing but the message."""
    q, message = book.p // 2, rng.randbytes(16)
    s = -book.digest(message) % q
    return [Signed(pow(4, book.unit(rng), book.p), message, q, s + q * (s % 2))]


def off_by_minus_one(book: Textbook, rng: Random) -> list[Signed]:
    """The signer negates one r. Any even multiplier hides that."""
    x = book.unit(rng)
    while (cheat := book.sign(x, rng.randbytes(16), rng, factor=-1)).s % 2 == 0:
        pass
    return [cheat, book.sign(x, rng.randbytes(16), rng)]


Forgery = Callable[[Textbook, Random], list[Signed]]
