"""With y = g^x and h = SHA-256(message), a signature r‖s holds when g^h = y^r · r^s (mod p)."""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from sigfleet.common.arithmetic.modular import inverse, secret_power, to_gmp
from sigfleet.schemes.elgamal.groups import PRIMES, Group, group_named
from sigfleet.schemes.elgamal.powers import product_of_powers
from sigfleet.schemes.entropy import entropy_from, nonces_for, nonzero_below
from sigfleet.schemes.framing import (
    bad_encoding,
    bad_key,
    frame_public,
    secret_number,
    unframe_public,
)
from sigfleet.schemes.interface import Claim, Options, Outcome, PrivateKey, Signer, VerifyingScheme
from sigfleet.schemes.screening import screen

# A larger group is hardly faster, and more often fails because of one bad signature.
GROUP_SIZE = 32


class Signature(NamedTuple):
    """A decoded signature (r, s), with its key y and its message's digest h."""

    group: Group
    y: int
    h: int
    r: int
    s: int


def holds(signature: Signature) -> bool:
    group, y, h, r, s = signature
    p = group.p
    return pow(group.g, h, p) == pow(y, r, p) * pow(r, s, p) % p


def all_hold(signatures: Sequence[Signature], multipliers: Sequence[int]) -> bool:
    """Test g^Σwh = Π y^Σwr · Π r^z, where w = z/s: each equation, raised to the power w.

    That leaves r with the short exponent z, so only g and the keys need long ones. It is sound only
    because every y and r has the prime order q.
    """
    group = signatures[0].group
    exponents: defaultdict[int, int] = defaultdict(int)
    for (_, y, h, r, s), z in zip(signatures, multipliers, strict=True):
        w = z * inverse(s, group.q) % group.q
        exponents[group.g] -= w * h
        exponents[y] += w * r
        exponents[r] += z
    terms = [(base, exponent % group.q) for base, exponent in exponents.items()]
    return product_of_powers(terms, group.p) == 1


class ElGamal(VerifyingScheme):
    """The `elgamal` scheme. Its variants are the groups of `PRIMES`."""

    caveat = "its signer is not constant-time"

    def generate(self, variant: str | None = None, seed: bytes | None = None) -> PrivateKey:
        variant = self.variant_named(variant)
        group = group_named(variant)
        x = nonzero_below(int(group.q), entropy_from(seed))
        return PrivateKey(self.name, variant, x.to_bytes(group.width))

    def public_key(self, key: PrivateKey) -> bytes:
        group = group_named(key.variant)
        y = secret_power(group.g, secret_number(key, group.width, group.q), group.p)
        return frame_public(self.name, key.variant, int(y).to_bytes(group.width))

    def signer(self, key: PrivateKey, options: Options = None, seed: bytes | None = None) -> Signer:
        group = group_named(key.variant)
        x, entropy = secret_number(key, group.width, group.q), entropy_from(seed)

        def sign(message: bytes) -> bytes:
            nonces = nonces_for(key.secret, message, entropy)
            while True:
                k = nonzero_below(group.q, nonces)
                r = secret_power(group.g, k, group.p)
                if s := (_digest(message) - x * r) * inverse(k, group.q) % group.q:
                    return int(r).to_bytes(group.width) + int(s).to_bytes(group.width)

        return Signer(lambda messages: list(map(sign, messages)))

    def verify(self, claims: Sequence[Claim], group_size: int = GROUP_SIZE) -> Outcome:
        return screen(claims, self.decode, holds, all_hold, group_size)

    def decode(self, claim: Claim) -> Signature | None:
        group, y = self.read_key(claim.key)
        if len(claim.signature) != 2 * group.width:
            raise bad_encoding(f"has {len(claim.signature)} bytes, not {2 * group.width}")
        r = to_gmp(int.from_bytes(claim.signature[: group.width]))
        s = int.from_bytes(claim.signature[group.width :])
        if not (group.has(r) and 0 < s < group.q):
            return None
        return Signature(group, y, _digest(claim.message), r, s)

    def read_key(self, key: bytes) -> tuple[Group, int]:
        variant, body = unframe_public(self, key)
        group = group_named(variant)
        if len(body) != group.width:
            raise bad_key(f"has {len(body)} bytes of {variant}, not {group.width}")
        y = to_gmp(int.from_bytes(body))
        if not group.has(y):
            raise bad_key(f"is outside the subgroup of prime order of {variant}")
        return group, y


def scheme() -> ElGamal:
    return ElGamal("elgamal", list(PRIMES))


def _digest(message: bytes) -> int:
    return int.from_bytes(sha256(message).digest())
