"""Verifies a batch with any algorithm. All algorithms give the same verdicts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from sigfleet import _kernel
from sigfleet.common.curves import curve_named
from sigfleet.worker.reference import individual, star
from sigfleet.worker.reference.answer import Answer
from sigfleet.worker.reference.group import (
    GROUP_ALGORITHMS,
    can_join_group,
    check_group,
    draw_multipliers,
)
from sigfleet.worker.reference.individual import Signature

ALGORITHMS = (*GROUP_ALGORITHMS, "ecdsa-star", "individual", "lanes")


def signatures_in(parsed: _kernel.Parsed) -> list[Signature]:
    signatures = []
    for curve, numbers, hint in parsed.signatures():
        x, y, e, r, s = map(int.from_bytes, numbers)
        signatures.append(Signature(curve_named(curve), (x, y), e, r, s, hint))
    return signatures


def verify_batch(
    algorithm: str, signatures: Sequence[Signature], group_size: int
) -> tuple[bytes, int, int]:
    """Return the verdicts (a byte each, 1 if the signature holds), the groups and the fallbacks.

    A group is two or more signatures under one batch equation. A fallback is a group that was not
    accepted, and was then verified singly. "individual" and "lanes" form no groups.
    """
    if algorithm in ("individual", "lanes"):
        return bytes(map(individual.verify, signatures)), 0, 0
    if algorithm not in ALGORITHMS:
        raise ValueError(f"{algorithm!r} is not one of {', '.join(ALGORITHMS)}")
    if group_size < 1:
        raise ValueError(f"the group size must be at least 1, not {group_size}")
    if algorithm == "ecdsa-star":
        return verify_in_groups(star.accepts, signatures, group_size, star.hinted_nonce)
    return verify_in_groups(partial(_accepts, algorithm), signatures, group_size)


def verify_in_groups(
    accepts: Callable[[Sequence[Signature]], bool],
    signatures: Sequence[Signature],
    group_size: int,
    can_join: Callable[[Signature], object] = can_join_group,
) -> tuple[bytes, int, int]:
    """Like `verify_batch`, for any batch check."""
    accepted: set[int] = set()
    groups = fallbacks = 0
    for positions in _form_groups(can_join, signatures, group_size):
        group = [signatures[i] for i in positions]
        groups += 1
        if accepts(group):
            accepted.update(positions)
        else:
            fallbacks += 1

    verdicts = bytes(i in accepted or individual.verify(each) for i, each in enumerate(signatures))
    return verdicts, groups, fallbacks


def _accepts(algorithm: str, group: Sequence[Signature]) -> bool:
    return check_group(algorithm, group, draw_multipliers(len(group))) is Answer.ACCEPT


def _form_groups(
    can_join: Callable[[Signature], object], signatures: Sequence[Signature], group_size: int
) -> Iterator[list[int]]:
    """Cut each curve's signatures into groups, in order, skipping those that cannot join one."""
    by_curve = defaultdict(list)
    for i, signature in enumerate(signatures):
        if can_join(signature):
            by_curve[signature.curve].append(i)
    for positions in by_curve.values():
        for start in range(0, len(positions), group_size):
            group = positions[start : start + group_size]
            if len(group) > 1:
                yield group
