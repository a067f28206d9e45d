"""What a timed run asks of the ranks, and what they measure. Times are in seconds."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from typing import Self

from msgspec import msgpack

from sigfleet.common.batches import Batch
from sigfleet.common.keyring import KeyringData
from sigfleet.common.settings import Settings
from sigfleet.experiments.trials.forms import LANES, Form
from sigfleet.experiments.trials.own_check import OwnCheck
from sigfleet.pipeline.sources.files import batch_of_lines


@dataclass(frozen=True)
class Setup:
    """What a rank needs before an experiment's trials."""

    settings: Settings
    keyring: KeyringData | None
    own_checks: tuple[OwnCheck, ...] = ()


@dataclass(frozen=True)
class Trial:
    """How to verify one batch. It travels as the batch's `variant`."""

    # How many workers share the batch. With 0, the command's own process verifies it.
    workers: int
    form: Form = LANES
    # The shares that each worker gets, which its threads verify side by side.
    shares_each: int = 1
    # If set, the verifier starts over with this and with empty tables, and replies with its
    # `RankInfo`. Otherwise it replies with its `Share`.
    setup: Setup | None = None

    @classmethod
    def of(cls, batch: Batch) -> Self:
        return msgpack.decode(batch.variant, type=cls)

    def on(self, batch: Batch) -> Batch:
        return replace(batch, variant=msgpack.encode(self))

    def ping(self) -> Batch:
        """A batch that reaches each of the workers, and has no signature to verify."""
        return self.on(batch_of_lines(b"{}\n" * max(1, self.workers), now=0.0))


@dataclass(frozen=True)
class Share:
    """One thread's part of a trial."""

    rank: int
    records: int
    groups: int
    fallbacks: int
    # From framed records to their verdicts: parsing, hashing and verifying.
    wall: float
    cpu: float
    # Of the verifying only, without parsing and hashing.
    kernel_cpu: float
    # By its host's monotonic clock.
    began: float = 0.0

    @classmethod
    def together(cls, shares: list[Self]) -> Self:
        """Merges one rank's shares. The wall time runs from the earliest start to the last end."""
        counts = ("records", "groups", "fallbacks", "cpu", "kernel_cpu")
        totals = {name: sum(map(attrgetter(name), shares)) for name in counts}
        began = min(share.began for share in shares)
        wall = max(share.began - began + share.wall for share in shares)
        return cls(shares[0].rank, wall=wall, began=began, **totals)


@dataclass(frozen=True)
class Sample:
    """The times of one trial. The master is timed from taking the batch to joining its verdicts."""

    wall: float
    master_cpu: float
    # In order of rank. A batch of fewer records than workers leaves the last workers out.
    shares: list[Share]

    @property
    def nodes(self) -> list[Share]:
        return [Share.together(list(own)) for _, own in groupby(self.shares, attrgetter("rank"))]

    @property
    def longest_cpu(self) -> float:
        return max(share.cpu for share in self.shares)

    @property
    def kernel_cpu(self) -> float:
        return sum(share.kernel_cpu for share in self.shares)

    @property
    def groups(self) -> int:
        return sum(share.groups for share in self.shares)

    @property
    def fallbacks(self) -> int:
        return sum(share.fallbacks for share in self.shares)


@dataclass(frozen=True)
class RankInfo:
    """The hardware and software that a rank runs on."""

    rank: int
    host: str
    cpu: str
    backend: str
    cores: list[int]
    # The same for containers of one machine, whose host names differ.
    machine: str
    # Empty for rank 0, which the command stands in for, perhaps from outside MPI.
    mpi: str
    threads: int = 1


def cores_by_machine(ranks: Iterable[RankInfo]) -> dict[str, int]:
    """How many distinct cores the ranks on each machine may use."""
    cores: dict[str, set[int]] = defaultdict(set)
    for each in ranks:
        cores[each.machine].update(each.cores)
    return {machine: len(own) for machine, own in cores.items()}
