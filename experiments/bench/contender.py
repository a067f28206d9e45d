"""One way of verifying, ours or a peer's, and how it is timed."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.bench.workloads import Workload
from sigfleet.experiments.signers.ecdsa import Signed

# Verifies, and gives the seconds for one signature. It keeps its tables between calls.
Sampler: TypeAlias = Callable[[Workload], float]


class Unavailable(Exception):
    """This machine cannot run a contender. The message says why, and how to fix it."""


@dataclass(frozen=True)
class Counted:
    """The work that a contender's time includes besides the arithmetic."""

    hashing: bool = False
    parsing: bool = False
    tables: bool = False


@dataclass(frozen=True)
class Contender:
    """A verifier that the benchmark times: ours in some setting, or a peer."""

    name: str
    # Prepares it for a row. May raise Unavailable.
    start: Callable[[], Sampler]
    counted: Counted = Counted()


def timed(verify: Callable[[], bytes], signatures: Sequence[Signed]) -> float:
    """CPU seconds a signature. `verify` must give the right 1 or 0 for each."""
    started = time.process_time()
    verdicts = verify()
    seconds = time.process_time() - started
    if verdicts != bytes(each.is_valid for each in signatures):
        raise SigfleetError("a verdict in the benchmark differs from the truth")
    return seconds / len(signatures)
