"""ECDSA signatures for tests: honest, rare, degenerate and forged, and an oracle to judge them.

None of the product's arithmetic is used here, only that of `ecdsa` and `cryptography`. Everything
is drawn from the `Random` passed in, so a seed replays a failure.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from random import Random

import ecdsa
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from ecdsa.ellipticcurve import INFINITY, CurveFp, PointJacobi
from ecdsa.numbertheory import inverse_mod, jacobi, square_root_mod_prime

from sigfleet.common.curves import Curve
from sigfleet.worker.reference.signature import Signature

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


_ECDSA_CURVES = {
    "P-192": ecdsa.NIST192p,
    "P-224": ecdsa.NIST224p,
    "P-256": ecdsa.NIST256p,
    "P-384": ecdsa.NIST384p,
    "P-521": ecdsa.NIST521p,
    "secp256k1": ecdsa.SECP256k1,
    "secp192k1": _secp192k1(),
    "brainpoolP256r1": ecdsa.BRAINPOOLP256r1,
}
OPENSSL_CURVES = {
    "P-192": ec.SECP192R1(),
    "P-224": ec.SECP224R1(),
    "P-256": ec.SECP256R1(),
    "P-384": ec.SECP384R1(),
    "P-521": ec.SECP521R1(),
    "secp256k1": ec.SECP256K1(),
    "brainpoolP256r1": ec.BrainpoolP256R1(),
}
_HASHES = {"sha256": hashes.SHA256(), "sha384": hashes.SHA384(), "sha512": hashes.SHA512()}


def _parameters(name: str, known: ecdsa.curves.Curve) -> Curve:
    p, a, b, g = known.curve.p(), known.curve.a(), known.curve.b(), known.generator
    return Curve(name, *map(int, (p, a % p, b, known.order, g.x(), g.y())))


CURVES = {name: _parameters(name, known) for name, known in _ECDSA_CURVES.items()}


def multiple_of_g(curve: Curve, scalar: int) -> tuple[int, int]:
    return _coordinates(_generator(curve) * (scalar % curve.n))


def _generator(curve: Curve) -> PointJacobi:
    return _ECDSA_CURVES[curve.name].generator


def _point(curve: Curve, x: int, y: int) -> PointJacobi:
    return PointJacobi(_ECDSA_CURVES[curve.name].curve, x, y, 1, curve.n)


def _coordinates(point: PointJacobi) -> tuple[int, int]:
    return int(point.x()), int(point.y())


def _f(curve: Curve, x: int) -> int:
    return (x**3 + curve.a * x + curve.b) % curve.p


def _has_point_at(curve: Curve, x: int) -> bool:
    return jacobi(_f(curve, x), curve.p) == 1


def _first_x(curve: Curve, candidates: Iterable[int]) -> int:
    return next(x for x in candidates if _has_point_at(curve, x))


def _scalar(curve: Curve, rng: Random) -> int:
    return rng.randrange(1, curve.n)


def _divide(numerator: int, denominator: int, modulus: int) -> int:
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


def _e_limit(curve: Curve) -> int:
    return 1 << min(curve.n.bit_length(), 8 * _HASHES[_usual_hash(curve)].digest_size)


def _random_e(curve: Curve, rng: Random) -> int:
    return rng.randrange(1, _e_limit(curve))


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
        return value.to_bytes((self.curve.p.bit_length() + 7) // 8)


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
        assert _generator(case.curve) * case.e + _point(case.curve, *case.key) * case.r == INFINITY
        return False


def _openssl_accepts(case: Case) -> bool:
    curve = OPENSSL_CURVES[case.curve.name]
    key = ec.EllipticCurvePublicKey.from_encoded_point(curve, case.public_key)
    scheme = ec.ECDSA(utils.Prehashed(_HASHES[case.hash]))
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
    s = _divide(_truncate(curve, digest) + r * secret, nonce, curve.n)
    return Case(curve, multiple_of_g(curve, secret), hash_name, digest, r, s, message, hint)


def honest(curve: Curve, count: int, signers: int, rng: Random) -> list[Case]:
    """Valid signatures on random messages, by `signers` keys that take turns."""
    secrets = [_scalar(curve, rng) for _ in range(signers)]
    return [
        sign(curve, secrets[i % signers], _scalar(curve, rng), rng.randbytes(32))
        for i in range(count)
    ]


def with_nonce_x(curve: Curve, x: int, e: int, s: int, r: int | None = None) -> Case:
    """Make u₁G + u₂Q a point R at x, with the key Q = (sR − eG)/r. Valid if r is left x mod n."""
    r = x % curve.n if r is None else r
    nonce_point = _point(curve, x, square_root_mod_prime(_f(curve, x), curve.p))
    u, v = _divide(-e, r, curve.n), _divide(s, r, curve.n)
    return _on_digest(curve, _coordinates(_generator(curve) * u + nonce_point * v), e, r, s)


def with_scalars(curve: Curve, secret: int, u1: int, u2: int) -> Case | None:
    """A valid signature whose verifier computes u₁G + u₂Q for Q = secret · G.

    None if that sum is infinite, or no digest gives the e it takes (mostly so on P-521).
    """
    nonce = (u1 + u2 * secret) % curve.n
    if nonce == 0:
        return None
    r = multiple_of_g(curve, nonce)[0] % curve.n
    s = _divide(r, u2, curve.n)
    e = u1 * s % curve.n
    if e >= _e_limit(curve):
        return None
    return _on_digest(curve, multiple_of_g(curve, secret), e, r, s)


def _first_of_family(curve: Curve, family: Callable[[int], tuple[int, int, int]]) -> Case:
    """The first `with_scalars(curve, *family(i))` that exists, for i = 0, 1, 2, ….

    P-521 takes some 500 tries. The nonce must be linear in i, so that a try is one addition.
    """
    first, second = (u1 + u2 * secret for secret, u1, u2 in map(family, (0, 1)))
    nonce_point = _generator(curve) * (first % curve.n)
    step = _generator(curve) * ((second - first) % curve.n)
    n, limit = curve.n, _e_limit(curve)
    for secret, u1, u2 in map(family, range(100_000)):
        if u1 * nonce_point.x() * inverse_mod(u2, n) % n < limit:
            return with_scalars(curve, secret, u1, u2)
        nonce_point += step
    raise AssertionError("no member of the family has a digest")


def _on_digest(curve: Curve, key: tuple[int, int], e: int, r: int, s: int) -> Case:
    hash_name = _usual_hash(curve)
    size = _HASHES[hash_name].digest_size
    return Case(curve, key, hash_name, (e << _dropped_bits(curve, size)).to_bytes(size), r, s)


def _sign_e(curve: Curve, secret: int, nonce: int, e: int) -> Case:
    r = multiple_of_g(curve, nonce)[0] % curve.n
    s = _divide(e + r * secret, nonce, curve.n)
    return _on_digest(curve, multiple_of_g(curve, secret), e, r, s)


# Signatures that chance would never produce

Named = Iterator[tuple[str, Case]]


def constructed(curve: Curve, rng: Random) -> dict[str, Case]:
    """Rare cases by name. A name begins with "valid: " or "invalid: ", as the case was built."""
    cases = {}
    for family in (_rare_r, _rare_s, _rare_digests, _rare_keys, _rare_scalars, _colliding_sums):
        for name, case in family(curve, rng):
            cases[f"valid: {name}"] = case
            cases[f"invalid: {name}, altered"] = case.altered()
    cases.update((f"invalid: {name}", case) for name, case in _near_misses(curve, rng))
    return cases


def _rare_r(curve: Curve, rng: Random) -> Named:
    p, n = curve.p, curve.n
    xs = {
        # These two are r = 1 and r = n − 1 wherever the curve has a point there.
        "smallest r": _first_x(curve, count(1)),
        "largest r": _first_x(curve, count(n - 1, -1)),
        "x(R) = r + n, smallest r": _first_x(curve, count(n + 1)),
        "x(R) = r + n, largest r": _first_x(curve, count(p - 1, -1)),
        "x(R) = r + n": _first_x(curve, count(rng.randrange(n + 1, (n + p) // 2))),
        "x(R) = r, just below p - n": _first_x(curve, count(p - n - 1, -1)),
        "x(R) = r, from p - n up": _first_x(curve, count(p - n)),
        "r of 64 bits": _first_x(curve, count(rng.getrandbits(64))),
        "r one byte short": _first_x(curve, count(_scalar(curve, rng) >> 8)),
    }
    for name, x in xs.items():
        yield name, with_nonce_x(curve, x, _random_e(curve, rng), _scalar(curve, rng))
    short_x = _first_x(curve, count(rng.getrandbits(32)))
    yield "short r and s", with_nonce_x(curve, short_x, _random_e(curve, rng), rng.getrandbits(32))


def _rare_s(curve: Curve, rng: Random) -> Named:
    n = curve.n
    values = {
        "s = 1": 1,
        "s = n - 1": n - 1,
        "highest low s": n // 2,
        "lowest high s": n // 2 + 1,
        "s of 64 bits": rng.getrandbits(64),
        "s one byte short": _scalar(curve, rng) >> 8,
    }
    for name, s in values.items():
        x = _first_x(curve, count(_scalar(curve, rng)))
        yield name, with_nonce_x(curve, x, _random_e(curve, rng), s)
    (case,) = honest(curve, 1, 1, rng)
    low, high = sorted([case, case.negated()], key=lambda each: each.s)
    yield "low s", low
    yield "high s", high


def _rare_digests(curve: Curve, rng: Random) -> Named:
    n, limit = curve.n, _e_limit(curve)
    values = {"0": 0, "1": 1, "n - 1": n - 1, "n": n, "n + 1": n + 1, "all ones": limit - 1}
    for name, e in values.items():
        if e < limit:
            yield f"e = {name}", _sign_e(curve, _scalar(curve, rng), _scalar(curve, rng), e)
    for hash_name in _HASHES:
        secret, nonce = _scalar(curve, rng), _scalar(curve, rng)
        yield f"empty message under {hash_name}", sign(curve, secret, nonce, b"", hash_name)


def _rare_keys(curve: Curve, rng: Random) -> Named:
    for name, k in {"G": 1, "-G": -1, "2G": 2, "-2G": -2}.items():
        yield f"Q = {name}", sign(curve, k, _scalar(curve, rng), rng.randbytes(32))
        yield f"R = {name}", sign(curve, _scalar(curve, rng), k, rng.randbytes(32))


def _special_scalars(curve: Curve) -> dict[str, int]:
    top = curve.n.bit_length() - 1
    powers = {f"2^{exponent}": 1 << exponent for exponent in (16, 64, top)}
    return {
        "1": 1,
        "2": 2,
        "n - 1": curve.n - 1,
        "n - 2": curve.n - 2,
        **powers,
        f"2^{top} - 1": (1 << top) - 1,
    }


def _rare_scalars(curve: Curve, rng: Random) -> Named:
    """Scalars whose digits are mostly zero, or carry all the way, under an ordinary key."""

    def under_some_key(u1: int, u2: int) -> Case:
        secret = _scalar(curve, rng)
        return _first_of_family(curve, lambda i: (secret + i, u1, u2))

    for name, u in _special_scalars(curve).items():
        yield f"u1 = {name}", under_some_key(u, _scalar(curve, rng))
        yield f"u2 = {name}", under_some_key(_scalar(curve, rng), u)
        yield f"u1 = u2 = {name}", under_some_key(u, u)


def _colliding_sums(curve: Curve, rng: Random) -> Named:
    """Keys Q = kG and scalars under which a windowed sum adds P to P or to −P."""
    n = curve.n
    half = 1 << (n.bit_length() // 2)

    def moving(k: int, u1: int, u2: int, u1_step: int, u2_step: int) -> Case:
        return _first_of_family(curve, lambda i: (k, (u1 + i * u1_step) % n, u2 + i * u2_step))

    secret, u = _scalar(curve, rng), _scalar(curve, rng) // 2
    yield "u1 G = u2 Q", moving(secret, u * secret, u, secret, 1)

    # Equal digits under Q = ±G meet in the first addition, from whichever end the sum begins.
    yield "Q = G, u1 = u2", moving(1, u, u, 1, 1)
    same_high = u - u % half + rng.randrange(half)
    same_low = u % half + rng.randrange(half // 4) * half
    for k in (1, -1):
        yield f"Q = {k}G, equal high halves", moving(k, u, same_high, 0, 1)
        yield f"Q = {k}G, equal low halves", moving(k, u, same_low, 0, half)

    # A sum that finishes u₁G first meets ± the lowest digit of u₂, or cancels its lower half.
    for name, u1 in {"Q": 3, "-Q": -3}.items():
        yield f"u1 G = {name}, u2 ends in 1", moving(3, u1, u - u % half + 1, 0, half)
    yield "u1 G cancels the low half of u2 Q", moving(3, -3 * (u % half), u, 0, half)

    # Nothing is left to vary in these, so P-521 has few of them.
    for k in (1, -1, 2, 16, -16, 64, 256, 1 << 16):
        for u1, u2 in ((k, 1), (k, 2), (-k, 2), (2 * k, 1), (k, -2)):
            if case := with_scalars(curve, k, u1 % n, u2 % n):
                yield f"Q = {k}G, u1 = {u1}, u2 = {u2}", case


def _near_misses(curve: Curve, rng: Random) -> Named:
    """Invalid signatures that a verifier accepts, or trips over, if it lacks one check."""
    p, n = curve.p, curve.n
    e, s = _random_e(curve, rng), _scalar(curve, rng)
    (case,) = honest(curve, 1, 1, rng)

    for name, value in {"0": 0, "1": 1, "n - 1": n - 1, "n": n}.items():
        yield f"r = {name}", replace(case, r=value)
        yield f"s = {name}", replace(case, s=value)
    yield "r = s = 0", replace(case, r=0, s=0)
    yield "r = s = n", replace(case, r=n, s=n)
    yield "s = n + 1 where s = 1 holds", replace(with_nonce_x(curve, case.r, e, 1), s=n + 1)

    small_x, large_x = _first_x(curve, count(1)), _first_x(curve, count(n + 1))
    yield "r = x(R) above n", with_nonce_x(curve, large_x, e, s, r=large_x)
    yield "r = x(R) + n", with_nonce_x(curve, small_x, e, s, r=small_x + n)
    yield "x(R) = r + n - p", with_nonce_x(curve, small_x, e, s, r=small_x + p - n)
    yield "r below p - n", replace(case, r=rng.randrange(1, p - n))

    no_x = next(x for x in count(case.r) if not _has_point_at(curve, x))
    yield "r is no x coordinate", replace(case, r=no_x)
    cancelling_key = multiple_of_g(curve, _divide(-case.e, case.r, n))
    yield "u1 G = -u2 Q", replace(case, key=cancelling_key)
    yield "key negated", replace(case, key=(case.key[0], p - case.key[1]))


# Groups that trouble the batch equations


def degenerate_groups(curve: Curve, rng: Random) -> dict[str, list[Case]]:
    """Groups of valid signatures whose nonce points are related."""
    secret, k1, k2, k3 = (_scalar(curve, rng) for _ in range(4))

    def signed_with(*nonces: int) -> list[Case]:
        return [sign(curve, secret, nonce, rng.randbytes(32)) for nonce in nonces]

    first, second = signed_with(k1, k2)
    return {
        "duplicate, adjacent": [first, first, second],
        "equal r, adjacent": signed_with(k1, k1, k2),
        "duplicate, apart": [first, second, first],
        "negated s, adjacent": [first, first.negated(), second],
        "negated s, apart": [first, second, first.negated()],
        "subset sums to zero": signed_with(k1, k3, k2, -k1 - k2),
        "third nonce is the sum": signed_with(k1, k2, k1 + k2),
        "nonces sum to zero": signed_with(k1, k2, -k1 - k2),
    }


def wrapped_x_group(curve: Curve, rng: Random) -> list[Case]:
    """Three valid signatures. The second has x(R) = r + n, though there is a point at r too."""
    x = next(
        x
        for x in count(curve.n + 1)
        if _has_point_at(curve, x) and _has_point_at(curve, x - curve.n)
    )
    first, last = honest(curve, 2, 1, rng)
    return [first, with_nonce_x(curve, x, _random_e(curve, rng), _scalar(curve, rng)), last]


def twist_group(curve: Curve, rng: Random) -> list[Case]:
    """A valid signature, then three invalid ones whose r are points of the twist that cancel.

    Their terms u₁G + u₂Q cancel too, so the group sums to the first nonce point on both sides.
    """
    p = curve.p
    # The twist is cy² = f(x) for a non-square c.
    c = next(c for c in count(2) if jacobi(c, p) == -1)
    x1, x2 = (
        next(x for x in count(_scalar(curve, rng)) if not _has_point_at(curve, x)) for _ in range(2)
    )
    y1, y2 = (int(square_root_mod_prime(_divide(_f(curve, x), c, p), p)) for x in (x1, x2))
    x3 = (c * _divide(y2 - y1, x2 - x1, p) ** 2 - x1 - x2) % p

    secret, k1, k2 = (_scalar(curve, rng) for _ in range(3))
    forged = [_claiming(curve, secret, r, k, rng) for r, k in ((x1, k1), (x2, k2), (x3, -k1 - k2))]
    return [sign(curve, secret, _scalar(curve, rng), rng.randbytes(32)), *forged]


def other_root_case(curve: Curve, rng: Random) -> Case:
    """An invalid signature: u₁G + u₂Q = (α, β), and r ≠ α is another root of f(x) = β²."""
    p = curve.p
    while True:
        nonce = _scalar(curve, rng)
        alpha, _ = multiple_of_g(curve, nonce)
        # (f(x) − f(α))/(x − α) = x² + αx + α² + a
        discriminant = (-3 * alpha**2 - 4 * curve.a) % p
        if jacobi(discriminant, p) == 1:
            r = _divide(int(square_root_mod_prime(discriminant, p)) - alpha, 2, p)
            return _claiming(curve, _scalar(curve, rng), r, nonce, rng)


def forged_with_secret(curve: Curve, rng: Random) -> list[Case]:
    """Two invalid signatures by the key's owner, whose errors are δG and −δG."""
    secret, k1, k2, delta = (_scalar(curve, rng) for _ in range(4))
    return [
        _claiming(curve, secret, multiple_of_g(curve, k)[0] % curve.n, k + error, rng)
        for k, error in ((k1, delta), (k2, -delta))
    ]


def forged_from_public_key(curve: Curve, rng: Random) -> list[Case]:
    """Two invalid signatures whose errors cancel, made without the secret key.

    With Rᵢ = aᵢG + bᵢQ and wᵢ = 1/sᵢ, solve e₁w₁ + e₂w₂ = a₁ + a₂ and r₁w₁ + r₂w₂ = b₁ + b₂.
    """
    n = curve.n
    # These lend their key and their messages; r and s are replaced.
    first, second = honest(curve, 2, 1, rng)
    g, q = _generator(curve), _point(curve, *first.key)
    a1, b1, a2, b2 = (_scalar(curve, rng) for _ in range(4))
    r1, r2 = (int((g * a + q * b).x()) % n for a, b in ((a1, b1), (a2, b2)))

    determinant = first.e * r2 - second.e * r1
    s1 = _divide(determinant, (a1 + a2) * r2 - (b1 + b2) * second.e, n)
    s2 = _divide(determinant, (b1 + b2) * first.e - (a1 + a2) * r1, n)
    return [replace(first, r=r1, s=s1), replace(second, r=r2, s=s2)]


def _claiming(curve: Curve, secret: int, r: int, nonce: int, rng: Random) -> Case:
    """A signature that claims r, while u₁G + u₂Q = nonce · G."""
    case = sign(curve, secret, nonce, rng.randbytes(32))
    return replace(case, r=r, s=_divide(case.e + r * secret, nonce, curve.n))


def signatures_of(cases: Sequence[Case]) -> list[Signature]:
    return [case.signature() for case in cases]
