"""A row of the benchmark, and the goals that it can be held to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from sigfleet.experiments.bench.contender import Contender
from sigfleet.experiments.bench.workloads import Workload

# An "overhead" is no rate of verifying on one core, so OpenSSL is not held against it.
Kind: TypeAlias = Literal["speed", "peer", "slow input", "equation", "overhead"]


@dataclass(frozen=True)
class Faster:
    """At least `factor` times as fast as a rival, or if none is named, as `cryptography`."""

    title: str
    factor: float
    rival: Contender | None = None


@dataclass(frozen=True)
class Within:
    title: str
    nanoseconds: float


@dataclass(frozen=True)
class Row:
    # For `--only`.
    name: str
    work: str
    kind: Kind
    contender: Contender
    workloads: Iterator[Workload]
    # Where rows share a goal's title, the worst of them decides it.
    goals: Sequence[Faster | Within] = ()
    # The workloads that are verified before the first round.
    warm_ups: int = 1
    is_command: bool = False
