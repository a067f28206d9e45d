"""Ways to make ECDSA signatures for tests, and an oracle to verify them.

None of the product's arithmetic is used here, only that of `ecdsa` and `cryptography`. Everything
is drawn from the `Random` passed in, so a seed replays a failure.
"""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from random import Random

import ecdsa
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from ecdsa.ellipticcurve import INFINITY, CurveFp, PointJacobi
from ecdsa.numbertheory import inverse_mod, jacobi, square_root_mod_prime

from sigfleet.common.curves import Curve
from sigfleet.worker.reference.individual import Signature

# Curves


def _secp192k1() -> ecdsa.curves.Curve:
    """From `openssl ecparam -name secp192k1 -param_enc explicit -text`."""
    p = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEFFFFEE37
    n = 0xFFFFFFFFFFFFFFFFFFFFFFFE26F2FC170F69466A74DEFD8D
    gx = 0xDB4FF10EC057E9AE26B07D0280B7F4341DA5D1B1EAE06C7D
    gy = 0x9B2F2F6D9C5628A7844163D015BE86344082AA88D95E2F9D
    equation = CurveFp(p, 0, 3, 1)
    generator = PointJacobi(equation, gx, gy, 1, n, generator=True)
    return ecdsa.curves.Curve("secp192k1", equation, generator, (1, 3, 132, 0, 31))


def _secp224k1() -> ecdsa.curves.Curve:
    """SEC 2, section 2.3.1. Its order exceeds p."""
    p = 2**224 - 2**32 - 2**12 - 2**11 - 2**9 - 2**7 - 2**4 - 2 - 1
    n = 0x010000000000000000000000000001DCE8D2EC6184CAF0A971769FB1F7
    gx = 0xA1455B334DF099DF30FC28A169A467E9E47075A90F7E650EB6B7A45C
    gy = 0x7E089FED7FBA344282CAFBD6F7E319F7C0B0BD59E2CA4BDB556D61A5
    equation = CurveFp(p, 0, 5, 1)
    generator = PointJacobi(equation, gx, gy, 1, n, generator=True)
    return ecdsa.curves.Curve("secp224k1", equation, generator, (1, 3, 132, 0, 32))


_ECDSA_CURVES = {
    "P-192": ecdsa.NIST192p,
    "P-224": ecdsa.NIST224p,
    "P-256": ecdsa.NIST256p,
    "P-384": ecdsa.NIST384p,
    "P-521": ecdsa.NIST521p,
    "secp256k1": ecdsa.SECP256k1,
    "secp192k1": _secp192k1(),
    "brainpoolP256r1": ecdsa.BRAINPOOLP256r1,
    "secp224k1": _secp224k1(),
    "brainpoolP384r1": ecdsa.BRAINPOOLP384r1,
}
OPENSSL_CURVES = {
    "P-192": ec.SECP192R1(),
    "P-224": ec.SECP224R1(),
    "P-256": ec.SECP256R1(),
    "P-384": ec.SECP384R1(),
    "P-521": ec.SECP521R1(),
    "secp256k1": ec.SECP256K1(),
    "brainpoolP256r1": ec.BrainpoolP256R1(),
    "brainpoolP384r1": ec.BrainpoolP384R1(),
}
HASHES = {"sha256": hashes.SHA256(), "sha384": hashes.SHA384(), "sha512": hashes.SHA512()}


def _parameters(name: str, known: ecdsa.curves.Curve) -> Curve:
    p, a, b, g = known.curve.p(), known.curve.a(), known.curve.b(), known.generator
    return Curve(name, *map(int, (p, a % p, b, known.order, g.x(), g.y())))


CURVES = {name: _parameters(name, known) for name, known in _ECDSA_CURVES.items()}


def multiple_of_g(curve: Curve, scalar: int) -> tuple[int, int]:
    return _coordinates(generator_of(curve) * (scalar % curve.n))


def generator_of(curve: Curve) -> PointJacobi:
    return _ECDSA_CURVES[curve.name].generator


def point_at(curve: Curve, x: int, y: int) -> PointJacobi:
    return PointJacobi(_ECDSA_CURVES[curve.name].curve, x, y, 1, curve.n)


def _coordinates(point: PointJacobi) -> tuple[int, int]:
    return int(point.x()), int(point.y())


def y_squared(curve: Curve, x: int) -> int:
    return (x**3 + curve.a * x + curve.b) % curve.p


def has_point_at(curve: Curve, x: int) -> bool:
    return jacobi(y_squared(curve, x), curve.p) == 1


def first_x(curve: Curve, candidates: Iterable[int]) -> int:
    return next(x for x in candidates if has_point_at(curve, x))


def random_scalar(curve: Curve, rng: Random) -> int:
    return rng.randrange(1, curve.n)


def divide(numerator: int, denominator: int, modulus: int) -> int:
    return numerator * pow(denominator, -1, modulus) % modulus


# Digests


def _usual_hash(curve: Curve) -> str:
    """The shortest hash that covers n. None covers P-521's, so there e stays below 2⁵¹²."""
    bits = curve.n.bit_length()
    return "sha256" if bits <= 256 else "sha384" if bits <= 384 else "sha512"


def _dropped_bits(curve: Curve, digest_size: int) -> int:
    return max(0, 8 * digest_size - curve.n.bit_length())


def _truncate(curve: Curve, digest: bytes) -> int:
    return int.from_bytes(digest) >> _dropped_bits(curve, len(digest))


def e_limit(curve: Curve) -> int:
    return 1 << min(curve.n.bit_length(), 8 * HASHES[_usual_hash(curve)].digest_size)


def random_e(curve: Curve, rng: Random) -> int:
    return rng.randrange(1, e_limit(curve))


# Cases and their oracle


@dataclass(frozen=True)
class Case:
    """A signature, valid or not. It has no message if its digest was chosen freely."""

    curve: Curve
    key: tuple[int, int]
    hash: str
    digest: bytes
    r: int
    s: int
    message: bytes | None = None
    # Right for what `sign` makes; elsewhere a guess, which must change no verdict.
    hint: int = 0

    @property
    def e(self) -> int:
        return _truncate(self.curve, self.digest)

    @property
    def public_key(self) -> bytes:
        """The key in uncompressed SEC 1 form."""
        return b"\x04" + b"".join(map(self._padded, self.key))

    def signature(self) -> Signature:
        return Signature(self.curve, self.key, self.e, self.r, self.s, self.hint)

    def record(self) -> dict[str, str | int]:
        if self.message is None:
            signed = {"digest_hex": self.digest.hex()}
        else:
            signed = {"message_hex": self.message.hex()}
        return {
            "public_key": self.public_key.hex(),
            "curve": self.curve.name,
            "hash": self.hash,
            **signed,
            "r": self._padded(self.r).hex(),
            "s": self._padded(self.s).hex(),
            "recovery_id": self.hint,
        }

    def altered(self) -> "Case":
        """The same key, r and s on something else: invalid, but only the arithmetic can tell."""
        if self.message is not None:
            message = self.message + b"!"
            return replace(self, message=message, digest=hashlib.new(self.hash, message).digest())
        lowest_bit_of_e = 1 << _dropped_bits(self.curve, len(self.digest))
        digest = int.from_bytes(self.digest) ^ lowest_bit_of_e
        return replace(self, digest=digest.to_bytes(len(self.digest)))

    def negated(self) -> "Case":
        """(r, n − s), which has the nonce point −R and the same verdict."""
        return replace(self, s=self.curve.n - self.s, hint=self.hint ^ 1)

    def _padded(self, value: int) -> bytes:
        return value.to_bytes((max(self.curve.p, value).bit_length() + 7) // 8)


def oracle(case: Case) -> bool:
    """The verdict of `ecdsa`, confirmed by OpenSSL on every curve but secp192k1."""
    verdict = _ecdsa_accepts(case)
    if case.curve.name in OPENSSL_CURVES:
        assert _openssl_accepts(case) == verdict, f"the oracles disagree on {case.record()}"
    return verdict


def _ecdsa_accepts(case: Case) -> bool:
    key = ecdsa.VerifyingKey.from_string(case.public_key, _ECDSA_CURVES[case.curve.name])
    try:
        return key.verify_digest(
            (case.r, case.s), case.digest, sigdecode=lambda pair, _: pair, allow_truncate=True
        )
    except ecdsa.BadSignatureError:
        return False
    except TypeError:
        # `ecdsa` trips over the missing x when u₁G + u₂Q is infinite. Make sure that was why.
        assert (
            generator_of(case.curve) * case.e + point_at(case.curve, *case.key) * case.r == INFINITY
        )
        return False


def _openssl_accepts(case: Case) -> bool:
    curve = OPENSSL_CURVES[case.curve.name]
    key = ec.EllipticCurvePublicKey.from_encoded_point(curve, case.public_key)
    scheme = ec.ECDSA(utils.Prehashed(HASHES[case.hash]))
    try:
        key.verify(utils.encode_dss_signature(case.r, case.s), case.digest, scheme)
    except InvalidSignature:
        return False
    return True


# Ways to make a signature


def sign(curve: Curve, secret: int, nonce: int, message: bytes, hash_name: str = "") -> Case:
    hash_name = hash_name or _usual_hash(curve)
    digest = hashlib.new(hash_name, message).digest()
    x, y = multiple_of_g(curve, nonce)
    r, hint = x % curve.n, 2 * (x >= curve.n) + y % 2
    s = divide(_truncate(curve, digest) + r * secret, nonce, curve.n)
    return Case(curve, multiple_of_g(curve, secret), hash_name, digest, r, s, message, hint)


def honest(curve: Curve, count: int, signers: int, rng: Random) -> list[Case]:
    """Valid signatures on random messages, by `signers` keys that take turns."""
    secrets = [random_scalar(curve, rng) for _ in range(signers)]
    return [
        sign(curve, secrets[i % signers], random_scalar(curve, rng), rng.randbytes(32))
        for i in range(count)
    ]


def with_nonce_x(curve: Curve, x: int, e: int, s: int, r: int | None = None) -> Case:
    """Make u₁G + u₂Q a point R at x, with the key Q = (sR − eG)/r. Valid if r is left x mod n."""
    r = x % curve.n if r is None else r
    nonce_point = point_at(curve, x, square_root_mod_prime(y_squared(curve, x), curve.p))
    u, v = divide(-e, r, curve.n), divide(s, r, curve.n)
    return _on_digest(curve, _coordinates(generator_of(curve) * u + nonce_point * v), e, r, s)


def with_scalars(curve: Curve, secret: int, u1: int, u2: int) -> Case | None:
    """A valid signature whose verifier computes u₁G + u₂Q for Q = secret · G.

    None if that sum is infinite, or no digest gives the e it takes (mostly so on P-521).
    """
    nonce = (u1 + u2 * secret) % curve.n
    if nonce == 0:
        return None
    r = multiple_of_g(curve, nonce)[0] % curve.n
    s = divide(r, u2, curve.n)
    e = u1 * s % curve.n
    if e >= e_limit(curve):
        return None
    return _on_digest(curve, multiple_of_g(curve, secret), e, r, s)


def first_of_family(curve: Curve, family: Callable[[int], tuple[int, int, int]]) -> Case:
    """The first `with_scalars(curve, *family(i))` that exists, for i = 0, 1, 2, ….

    P-521 takes some 500 tries. The nonce must be linear in i, so that a try is one addition.
    """
    first, second = (u1 + u2 * secret for secret, u1, u2 in map(family, (0, 1)))
    nonce_point = generator_of(curve) * (first % curve.n)
    step = generator_of(curve) * ((second - first) % curve.n)
    n, limit = curve.n, e_limit(curve)
    for secret, u1, u2 in map(family, range(100_000)):
        if u1 * nonce_point.x() * inverse_mod(u2, n) % n < limit:
            return with_scalars(curve, secret, u1, u2)
        nonce_point += step
    raise AssertionError("no member of the family has a digest")


def _on_digest(curve: Curve, key: tuple[int, int], e: int, r: int, s: int) -> Case:
    hash_name = _usual_hash(curve)
    size = HASHES[hash_name].digest_size
    return Case(curve, key, hash_name, (e << _dropped_bits(curve, size)).to_bytes(size), r, s)


def sign_e(curve: Curve, secret: int, nonce: int, e: int) -> Case:
    r = multiple_of_g(curve, nonce)[0] % curve.n
    s = divide(e + r * secret, nonce, curve.n)
    return _on_digest(curve, multiple_of_g(curve, secret), e, r, s)


def signatures_of(cases: Sequence[Case]) -> list[Signature]:
    return [case.signature() for case in cases]
