"""One batch equation over a group of signatures, and the multipliers that make it sound.

The papers test Σ±Rᵢ = Σ(uᵢG + vᵢQᵢ). Errors can cancel in that sum: the public key alone is enough
to make two invalid signatures that pass together. Here each signature is first multiplied by a
number zᵢ that its sender cannot know, and the algorithms run unchanged on the points zᵢRᵢ.
"""

import secrets
from collections import defaultdict
from collections.abc import Sequence

from sigfleet.common.arithmetic.modular import inverse
from sigfleet.common.arithmetic.points import INFINITY, Affine, Point, points_of
from sigfleet.worker.reference import a1, a2, a3
from sigfleet.worker.reference.answer import Answer
from sigfleet.worker.reference.individual import Signature

GROUP_ALGORITHMS = ("a1", "a2", "a3")
SECURITY_BITS = 128


def can_join_group(signature: Signature) -> bool:
    """Whether r determines a point R up to its sign, as all three algorithms assume."""
    curve, r = signature.curve, signature.r
    # r is x(R) mod n, so x(R) may be r + n. That is rare by chance, but a sender can cause it.
    x_may_exceed_n = r + curve.n < curve.p
    return signature.is_in_range() and not x_may_exceed_n and points_of(curve).has_point_at(r)


def draw_multipliers(size: int) -> list[int]:
    """Draw the multipliers of a group that is already fixed. Never use them twice.

    With multipliers of ℓ bits, an invalid group passes under one choice of signs with probability
    at most 2^−ℓ. There are 2ᵗ choices, so ℓ = 128 + t keeps the error within 2⁻¹²⁸. Only their
    ratios matter, so the first can be 1.
    """
    bits = SECURITY_BITS + size
    return [1, *(1 + secrets.randbits(bits) for _ in range(size - 1))]


def check_group(algorithm: str, group: Sequence[Signature], multipliers: Sequence[int]) -> Answer:
    """Test Σ±zᵢRᵢ = Σzᵢ(uᵢG + vᵢQᵢ) over signatures of one curve, with each zᵢ in [1, n).

    ACCEPT can be trusted only if the multipliers come from `draw_multipliers`. All ones give the
    published algorithms, forgeries included.
    """
    _require_well_formed(algorithm, group, multipliers)
    if not all(map(can_join_group, group)):
        return Answer.UNDECIDED

    target = target_of(group, multipliers)
    if target is INFINITY:
        return Answer.UNDECIDED

    curve = points_of(group[0].curve)
    weighted = [(z, signature.r) for z, signature in zip(multipliers, group, strict=True)]
    if algorithm == "a1":
        return a1.check(curve, [curve.multiply(z, curve.lift(r)) for z, r in weighted], target)
    check = a2.check if algorithm == "a2" else a3.check
    return check(curve, [curve.x_of_multiple(z, r) for z, r in weighted], target)


def target_of(group: Sequence[Signature], multipliers: Sequence[int]) -> Point:
    """Return T = (Σzᵢuᵢ)G + ΣzᵢvᵢQᵢ, where u = e/s and v = r/s. A repeated key is one term."""
    curve = group[0].curve
    scalars: defaultdict[Affine, int] = defaultdict(int)
    for signature, z in zip(group, multipliers, strict=True):
        s_inverse = inverse(signature.s, curve.n)
        scalars[curve.gx, curve.gy] += z * signature.e * s_inverse
        scalars[signature.key] += z * signature.r * s_inverse
    terms = [(scalar % curve.n, point) for point, scalar in scalars.items()]
    return points_of(curve).sum_of_multiples(terms)


def _require_well_formed(
    algorithm: str, group: Sequence[Signature], multipliers: Sequence[int]
) -> None:
    if algorithm not in GROUP_ALGORITHMS:
        raise ValueError(f"{algorithm!r} is not one of {', '.join(GROUP_ALGORITHMS)}")
    if len({signature.curve for signature in group}) != 1:
        raise ValueError("a group holds signatures of exactly one curve")
    if len(multipliers) != len(group) or not all(0 < z < group[0].curve.n for z in multipliers):
        raise ValueError("each signature needs one multiplier in [1, n)")
