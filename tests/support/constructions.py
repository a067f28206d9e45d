"""Rare signatures, degenerate groups and forgeries, made without the product's arithmetic."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from random import Random

from ecdsa.numbertheory import jacobi, square_root_mod_prime

from sigfleet.common.curves import Curve
from tests.support.signatures import (
    HASHES,
    Case,
    divide,
    e_limit,
    first_of_family,
    first_x,
    generator_of,
    has_point_at,
    honest,
    multiple_of_g,
    point_at,
    random_e,
    random_scalar,
    sign,
    sign_e,
    with_nonce_x,
    with_scalars,
    y_squared,
)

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
        "smallest r": first_x(curve, count(1)),
        "largest r": first_x(curve, count(min(p, n) - 1, -1)),
        "r of 64 bits": first_x(curve, count(rng.getrandbits(64))),
        "r one byte short": first_x(curve, count(random_scalar(curve, rng) >> 8)),
    }
    if n < p:
        xs |= {
            "x(R) = r + n, smallest r": first_x(curve, count(n + 1)),
            "x(R) = r + n, largest r": first_x(curve, count(p - 1, -1)),
            "x(R) = r + n": first_x(curve, count(rng.randrange(n + 1, (n + p) // 2))),
            "x(R) = r, just below p - n": first_x(curve, count(p - n - 1, -1)),
            "x(R) = r, from p - n up": first_x(curve, count(p - n)),
        }
    for name, x in xs.items():
        yield name, with_nonce_x(curve, x, random_e(curve, rng), random_scalar(curve, rng))
    short_x = first_x(curve, count(rng.getrandbits(32)))
    yield "short r and s", with_nonce_x(curve, short_x, random_e(curve, rng), rng.getrandbits(32))


def _rare_s(curve: Curve, rng: Random) -> Named:
    n = curve.n
    values = {
        "s = 1": 1,
        "s = n - 1": n - 1,
        "highest low s": n // 2,
        "lowest high s": n // 2 + 1,
        "s of 64 bits": rng.getrandbits(64),
        "s one byte short": random_scalar(curve, rng) >> 8,
    }
    for name, s in values.items():
        x = first_x(curve, count(random_scalar(curve, rng)))
        yield name, with_nonce_x(curve, x, random_e(curve, rng), s)
    (case,) = honest(curve, 1, 1, rng)
    low, high = sorted([case, case.negated()], key=lambda each: each.s)
    yield "low s", low
    yield "high s", high


def _rare_digests(curve: Curve, rng: Random) -> Named:
    n, limit = curve.n, e_limit(curve)
    values = {"0": 0, "1": 1, "n - 1": n - 1, "n": n, "n + 1": n + 1, "all ones": limit - 1}
    for name, e in values.items():
        if e < limit:
            yield (
                f"e = {name}",
                sign_e(curve, random_scalar(curve, rng), random_scalar(curve, rng), e),
            )
    for hash_name in HASHES:
        secret, nonce = random_scalar(curve, rng), random_scalar(curve, rng)
        yield f"empty message under {hash_name}", sign(curve, secret, nonce, b"", hash_name)


def _rare_keys(curve: Curve, rng: Random) -> Named:
    for name, k in {"G": 1, "-G": -1, "2G": 2, "-2G": -2}.items():
        yield f"Q = {name}", sign(curve, k, random_scalar(curve, rng), rng.randbytes(32))
        yield f"R = {name}", sign(curve, random_scalar(curve, rng), k, rng.randbytes(32))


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
        secret = random_scalar(curve, rng)
        return first_of_family(curve, lambda i: (secret + i, u1, u2))

    for name, u in _special_scalars(curve).items():
        yield f"u1 = {name}", under_some_key(u, random_scalar(curve, rng))
        yield f"u2 = {name}", under_some_key(random_scalar(curve, rng), u)
        yield f"u1 = u2 = {name}", under_some_key(u, u)


def _colliding_sums(curve: Curve, rng: Random) -> Named:
    """Keys Q = kG and scalars under which a windowed sum adds P to P or to −P."""
    n = curve.n
    half = 1 << (n.bit_length() // 2)

    def moving(k: int, u1: int, u2: int, u1_step: int, u2_step: int) -> Case:
        return first_of_family(curve, lambda i: (k, (u1 + i * u1_step) % n, u2 + i * u2_step))

    secret, u = random_scalar(curve, rng), random_scalar(curve, rng) // 2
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
    e, s = random_e(curve, rng), random_scalar(curve, rng)
    (case,) = honest(curve, 1, 1, rng)

    for name, value in {"0": 0, "1": 1, "n - 1": n - 1, "n": n}.items():
        yield f"r = {name}", replace(case, r=value)
        yield f"s = {name}", replace(case, s=value)
    yield "r = s = 0", replace(case, r=0, s=0)
    yield "r = s = n", replace(case, r=n, s=n)
    yield "s = n + 1 where s = 1 holds", replace(with_nonce_x(curve, case.r, e, 1), s=n + 1)

    small_x = first_x(curve, count(1))
    yield "r = x(R) + n", with_nonce_x(curve, small_x, e, s, r=small_x + n)
    if n < p:
        large_x = first_x(curve, count(n + 1))
        yield "r = x(R) above n", with_nonce_x(curve, large_x, e, s, r=large_x)
        yield "x(R) = r + n - p", with_nonce_x(curve, small_x, e, s, r=small_x + p - n)
        yield "r below p - n", replace(case, r=rng.randrange(1, p - n))
    else:
        yield "r = x(R) + p, below n", with_nonce_x(curve, small_x, e, s, r=small_x + p)

    no_x = next(x for x in count(case.r) if not has_point_at(curve, x))
    yield "r is no x coordinate", replace(case, r=no_x)
    cancelling_key = multiple_of_g(curve, divide(-case.e, case.r, n))
    yield "u1 G = -u2 Q", replace(case, key=cancelling_key)
    yield "key negated", replace(case, key=(case.key[0], p - case.key[1]))


# Groups that trouble the batch equations


def degenerate_groups(curve: Curve, rng: Random) -> dict[str, list[Case]]:
    """Groups of valid signatures whose nonce points are related."""
    secret, k1, k2, k3 = (random_scalar(curve, rng) for _ in range(4))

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
        x for x in count(curve.n + 1) if has_point_at(curve, x) and has_point_at(curve, x - curve.n)
    )
    first, last = honest(curve, 2, 1, rng)
    return [first, with_nonce_x(curve, x, random_e(curve, rng), random_scalar(curve, rng)), last]


def twist_group(curve: Curve, rng: Random) -> list[Case]:
    """A valid signature, then three invalid ones whose r are points of the twist that cancel.

    Their terms u₁G + u₂Q cancel too, so the group sums to the first nonce point on both sides.
    """
    p = curve.p
    # The twist is cy² = f(x) for a non-square c.
    c = next(c for c in count(2) if jacobi(c, p) == -1)
    x1, x2 = (
        next(x for x in count(random_scalar(curve, rng)) if not has_point_at(curve, x))
        for _ in range(2)
    )
    y1, y2 = (int(square_root_mod_prime(divide(y_squared(curve, x), c, p), p)) for x in (x1, x2))
    x3 = (c * divide(y2 - y1, x2 - x1, p) ** 2 - x1 - x2) % p

    secret, k1, k2 = (random_scalar(curve, rng) for _ in range(3))
    forged = [_claiming(curve, secret, r, k, rng) for r, k in ((x1, k1), (x2, k2), (x3, -k1 - k2))]
    return [sign(curve, secret, random_scalar(curve, rng), rng.randbytes(32)), *forged]


def other_root_case(curve: Curve, rng: Random) -> Case:
    """An invalid signature: u₁G + u₂Q = (α, β), and r ≠ α is another root of f(x) = β²."""
    p = curve.p
    while True:
        nonce = random_scalar(curve, rng)
        alpha, _ = multiple_of_g(curve, nonce)
        # (f(x) − f(α))/(x − α) = x² + αx + α² + a
        discriminant = (-3 * alpha**2 - 4 * curve.a) % p
        if jacobi(discriminant, p) == 1:
            r = divide(int(square_root_mod_prime(discriminant, p)) - alpha, 2, p)
            return _claiming(curve, random_scalar(curve, rng), r, nonce, rng)


def forged_with_secret(curve: Curve, rng: Random) -> list[Case]:
    """Two invalid signatures by the key's owner, whose errors are δG and −δG."""
    secret, k1, k2, delta = (random_scalar(curve, rng) for _ in range(4))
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
    g, q = generator_of(curve), point_at(curve, *first.key)
    a1, b1, a2, b2 = (random_scalar(curve, rng) for _ in range(4))
    r1, r2 = (int((g * a + q * b).x()) % n for a, b in ((a1, b1), (a2, b2)))

    determinant = first.e * r2 - second.e * r1
    s1 = divide(determinant, (a1 + a2) * r2 - (b1 + b2) * second.e, n)
    s2 = divide(determinant, (b1 + b2) * first.e - (a1 + a2) * r1, n)
    return [replace(first, r=r1, s=s1), replace(second, r=r2, s=s2)]


def _claiming(curve: Curve, secret: int, r: int, nonce: int, rng: Random) -> Case:
    """A signature that claims r, while u₁G + u₂Q = nonce · G."""
    case = sign(curve, secret, nonce, rng.randbytes(32))
    return replace(case, r=r, s=divide(case.e + r * secret, nonce, curve.n))
