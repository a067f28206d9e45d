"""Signatures that take a verifier's rare paths, as cheap to make as ordinary ones.

A verifier computes R = u₁G + u₂Q, with u₁ = e/s and u₂ = r/s. For Q = dG and R = kG, any scalars
with u₁ + u₂d = k can be reached, by s = r/u₂ and e = u₁s.
"""

import itertools

from sigfleet.common.arithmetic.modular import inverse
from sigfleet.common.arithmetic.points import points_of
from sigfleet.experiments.signers.ecdsa import Key, Nonce, Signed, Signer, encoded


def with_u1(signer: Signer, key: Key, u1: int) -> Signed:
    return _with_u1(signer, key, next(signer.nonces), u1)


def with_u2(signer: Signer, key: Key, u2: int) -> Signed:
    nonce = next(signer.nonces)
    return _with_u1(signer, key, nonce, nonce.k - u2 * key.secret)


def zero_digest(signer: Signer, key: Key) -> Signed:
    return with_u1(signer, key, 0)


def equal_halves(signer: Signer, key: Key, apart: int = 0) -> Signed:
    """u₁G = u₂Q, but for 2·`apart`·G. Under Q = ±G, the scalars then share most of their digits."""
    nonce = next(signer.nonces)
    return _with_u1(signer, key, nonce, nonce.k * (signer.n + 1) // 2 + apart)


def opposite_halves(signer: Signer, key: Key) -> Signed:
    """u₁G = −u₂Q. The sum is infinite, so the signature is invalid."""
    r = next(signer.nonces).r
    return signer.on_digest(key.public, -r * key.secret, r, signer.scalar(), is_valid=False)


def wrapped_x(signer: Signer, count: int) -> list[Signed]:
    """x(R) = r + n, each under a key of its own: Q = aG + bR holds for s = br and e = −ar."""
    curve = signer.curve
    points, n = points_of(curve), curve.n
    x = next(filter(points.has_point_at, itertools.count((n + curve.p) // 2)))
    r, keys = x - n, signer.walk((signer.generator, points.lift(x)), count)
    return [signer.on_digest(encoded(curve, key), -a * r, r, b * r) for (a, b), key in keys]


def _with_u1(signer: Signer, key: Key, nonce: Nonce, u1: int) -> Signed:
    s = nonce.r * key.secret * inverse(nonce.k - u1, signer.n)
    return signer.on_digest(key.public, u1 * s, nonce.r, s)
