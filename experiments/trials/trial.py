"""One timed run, what it yields, and what can carry it out. Times are in seconds."""

from dataclasses import dataclass
from typing import Any, Protocol, Self

from sigfleet.cluster import messages
from sigfleet.cluster.messages import Failure, Noted, Start
from sigfleet.common.batches import Batch, Bytes, Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.trials.forms import Form


@dataclass(frozen=True)
class Trial:
    form: Form
    batch: Batch
    # With none, the master judges the batch itself, as a lone process would.
    workers: int


@dataclass(frozen=True)
class Share:
    """One rank's part of a trial."""

    records: int
    groups: int
    fallbacks: int
    # Of parsing, hashing, verifying and rendering verdicts.
    wall: float
    cpu: float
    # Of verifying alone.
    kernel_cpu: float


@dataclass(frozen=True)
class Sample:
    """The master's times run from splitting the batch to joining the last verdicts."""

    wall: float
    master_cpu: float
    # In order of rank. A batch of fewer records than workers leaves the last workers out.
    shares: list[Share]

    @classmethod
    def from_notes(cls, notes: dict[str, Any]) -> Self:
        return cls(notes["wall"], notes["master_cpu"], [Share(**each) for each in notes["shares"]])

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
class Seat:
    """Where a rank runs."""

    rank: int
    host: str
    cpu: str
    backend: str
    cores: list[int]
    # The same for containers of one machine, whose host names differ.
    machine: str
    mpi: str


class Cluster(Protocol):
    def load(self, start: Start) -> list[Seat]:
        """Give every rank a keyring and empty tables. The master's seat comes first."""

    def run(self, trial: Trial) -> tuple[Reply, Sample]: ...


def answer_in(data: Bytes) -> Noted:
    """Raises the failure that the other end reports in its place."""
    answer = messages.decode(data)
    if isinstance(answer, Failure):
        raise SigfleetError(answer.cause)
    assert isinstance(answer, Noted)
    return answer
