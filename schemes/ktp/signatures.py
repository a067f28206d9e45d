"""A signature r‖s‖β holds when (s + βe)G − cQ is the point R with x = r and an even y.

e is the message's SHA-256 digest, and c the challenge. As r fixes R, a batch needs no hints.
"""

from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from sigfleet.common.arithmetic.points import INFINITY, Affine, Point, points_of
from sigfleet.common.curves import Curve, curve_named
from sigfleet.schemes.ecdsa import multiple_of_generator
from sigfleet.schemes.entropy import entropy_from, nonces_for, nonzero_below
from sigfleet.schemes.framing import (
    bad_encoding,
    bad_key,
    frame_public,
    secret_number,
    unframe_public,
)
from sigfleet.schemes.interface import Claim, Options, Outcome, PrivateKey, Signer, VerifyingScheme
from sigfleet.schemes.ktp.kglp import kglp
from sigfleet.schemes.screening import screen

# A larger group is hardly faster, and more often fails because of one bad signature.
GROUP_SIZE = 32
# The length in bytes of every number, on both curves.
_WIDTH = 32
_CHALLENGE_TAG = b"sigfleet ktp 1\0"


class Signature(NamedTuple):
    """A decoded signature, with its key Q and v = s + βe. It is valid if vG − cQ = R."""

    curve: Curve
    key: Affine
    r: int
    v: int
    c: int


def holds(signature: Signature) -> bool:
    curve, key, r, v, c = signature
    point = points_of(curve).sum_of_multiples([(v, (curve.gx, curve.gy)), (-c % curve.n, key)])
    return point is not INFINITY and point[0] == r and point[1] % 2 == 0


def all_hold(signatures: Sequence[Signature], multipliers: Sequence[int]) -> bool:
    return kglp(points_of(signatures[0].curve), terms_of(signatures, multipliers)) is INFINITY


def terms_of(
    signatures: Sequence[Signature], multipliers: Sequence[int]
) -> list[tuple[int, Point]]:
    """The terms of ΣzR + ΣzcQ − (Σzv)G, which should be zero. A repeated key is one term."""
    curve = signatures[0].curve
    scalars: defaultdict[Affine, int] = defaultdict(int)
    for (_, key, r, v, c), z in zip(signatures, multipliers, strict=True):
        _, y = points_of(curve).lift(r)
        scalars[r, curve.p - y if y % 2 else y] += z
        scalars[key] += z * c
        scalars[curve.gx, curve.gy] -= z * v
    return [(scalar % curve.n, point) for point, scalar in scalars.items()]


class Ktp(VerifyingScheme):
    """The `ktp` scheme. Its variants are the curves."""

    caveat = "its repair has had no review, and its signer is not constant-time"

    def generate(self, variant: str | None = None, seed: bytes | None = None) -> PrivateKey:
        variant = self.variant_named(variant)
        d = nonzero_below(curve_named(variant).n, entropy_from(seed))
        return PrivateKey(self.name, variant, _to_bytes(d))

    def public_key(self, key: PrivateKey) -> bytes:
        d = secret_number(key, _WIDTH, curve_named(key.variant).n)
        body = _to_bytes(*multiple_of_generator(key.variant, d))
        return frame_public(self.name, key.variant, body)

    def signer(self, key: PrivateKey, options: Options = None, seed: bytes | None = None) -> Signer:
        n, public_key = curve_named(key.variant).n, self.public_key(key)
        d, entropy = secret_number(key, _WIDTH, n), entropy_from(seed)

        def sign(message: bytes) -> bytes:
            nonces = nonces_for(key.secret, message, entropy)
            while True:
                k, beta = nonzero_below(n, nonces), nonzero_below(n, nonces)
                r, y = multiple_of_generator(key.variant, k)
                c = _challenge(public_key, r, beta, message)
                if s := ((-k if y % 2 else k) - beta * _digest(message) + c * d) % n:
                    return _to_bytes(r, s, beta)

        return Signer(lambda messages: list(map(sign, messages)))

    def verify(self, claims: Sequence[Claim], group_size: int = GROUP_SIZE) -> Outcome:
        return screen(claims, self.decode, holds, all_hold, group_size)

    def decode(self, claim: Claim) -> Signature | None:
        curve, key = self.read_key(claim.key)
        if len(claim.signature) != 3 * _WIDTH:
            raise bad_encoding(f"has {len(claim.signature)} bytes, not {3 * _WIDTH}")
        r, s, beta = _numbers(claim.signature)
        if not (points_of(curve).has_point_at(r) and 0 < s < curve.n and 0 < beta < curve.n):
            return None
        v = (s + beta * _digest(claim.message)) % curve.n
        return Signature(curve, key, r, v, _challenge(claim.key, r, beta, claim.message) % curve.n)

    def read_key(self, key: bytes) -> tuple[Curve, Affine]:
        variant, body = unframe_public(self, key)
        if len(body) != 2 * _WIDTH:
            raise bad_key(f"has {len(body)} bytes of {variant}, not {2 * _WIDTH}")
        curve, (x, y) = curve_named(variant), _numbers(body)
        if max(x, y) >= curve.p or y * y % curve.p != points_of(curve).f(x):
            raise bad_key(f"is not a point on {variant}")
        return curve, (x, y)


def scheme() -> Ktp:
    return Ktp("ktp", ["P-256", "secp256k1"])


def _challenge(public_key: bytes, r: int, beta: int, message: bytes) -> int:
    return _digest(_CHALLENGE_TAG + public_key + _to_bytes(r, beta) + message)


def _digest(data: bytes) -> int:
    return int.from_bytes(sha256(data).digest())


def _to_bytes(*numbers: int) -> bytes:
    return b"".join(number.to_bytes(_WIDTH) for number in numbers)


def _numbers(data: bytes) -> list[int]:
    return [int.from_bytes(data[start : start + _WIDTH]) for start in range(0, len(data), _WIDTH)]
