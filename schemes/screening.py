"""Batch verification for any scheme: a group that passes is valid, one that fails is retested."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

from sigfleet.schemes.framing import variant_of
from sigfleet.schemes.interface import Claim, Malformed, Outcome

SECURITY_BITS = 128

Decoded = TypeVar("Decoded")


def draw_multipliers(count: int) -> list[int]:
    """Draw them after the group is fixed, and use them once, so that no errors can cancel."""
    return [1 + secrets.randbits(SECURITY_BITS) for _ in range(count)]


def screen(
    claims: Sequence[Claim],
    decode: Callable[[Claim], Decoded | None],
    holds: Callable[[Decoded], bool],
    all_hold: Callable[[Sequence[Decoded], Sequence[int]], bool],
    group_size: int,
) -> Outcome:
    """Verifies claims in groups with `all_hold`, and those of a failed group singly with `holds`.

    `decode` raises `Malformed`, or returns None for a signature that is plainly invalid.
    `all_hold` takes a group of one variant, such as one curve, and a multiplier for each member.
    """
    outcome = Outcome([False] * len(claims))
    by_variant: defaultdict[str, list[tuple[int, Decoded]]] = defaultdict(list)
    for position, claim in enumerate(claims):
        try:
            if (decoded := decode(claim)) is not None:
                by_variant[variant_of(claim.key)].append((position, decoded))
        except Malformed as fault:
            outcome.results[position] = fault

    for members in by_variant.values():
        # Sorted by key, the terms of one key merge, and one faulty sensor spoils fewer groups.
        members.sort(key=lambda member: claims[member[0]].key)
        for start in range(0, len(members), group_size):
            positions, group = zip(*members[start : start + group_size], strict=True)
            is_accepted = False
            if len(group) > 1:
                is_accepted = all_hold(group, draw_multipliers(len(group)))
                outcome.groups += 1
                outcome.fallbacks += not is_accepted
            for position, member in zip(positions, group, strict=True):
                outcome.results[position] = is_accepted or holds(member)
    return outcome
