"""Verifies the signatures that the kernel hands over, each with its own scheme."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sigfleet.common.extras import MissingExtraError
from sigfleet.schemes.interface import Claim, Malformed, Outcome
from sigfleet.schemes.registry import verifying_scheme

if TYPE_CHECKING:
    from sigfleet.schemes.mklhs.trust import Sums

# A verdict's reason and detail, or None for a valid signature.
Fault = tuple[str, str] | None


def verify_claims(
    claims: Sequence[tuple[str, bytes, bytes, bytes]], sums: "Sums | None" = None
) -> tuple[list[Fault], int, int]:
    """Takes (scheme, key, message, signature) rows. Returns faults, groups and fallbacks."""
    faults: dict[int, Fault] = {}
    positions_of: defaultdict[str, list[int]] = defaultdict(list)
    for position, (scheme, key, message, signature) in enumerate(claims):
        if sums and (result := sums.result_of(Claim(key, message, signature))) is not None:
            faults[position] = _fault(result)
        else:
            positions_of[scheme].append(position)

    groups = fallbacks = 0
    for name, positions in positions_of.items():
        outcome = _verify(name, [Claim(*claims[position][1:]) for position in positions])
        faults.update(zip(positions, map(_fault, outcome.results), strict=True))
        groups += outcome.groups
        fallbacks += outcome.fallbacks
    return [faults[position] for position in range(len(claims))], groups, fallbacks


def _verify(name: str, claims: Sequence[Claim]) -> Outcome:
    try:
        scheme = verifying_scheme(name)
    except MissingExtraError as error:
        return Outcome([Malformed("scheme_unavailable", str(error))] * len(claims))
    return scheme.verify(claims)


def _fault(result: bool | Malformed) -> Fault:
    if isinstance(result, Malformed):
        return result.reason, result.detail
    return None if result else ("bad_signature", "")
