"""A row of the benchmark, and its measurement in rounds."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from sigfleet.experiments.bench.contender import Contender, Sampler, Unavailable
from sigfleet.experiments.bench.peers.openssl import LOADERS
from sigfleet.experiments.bench.rivals import openssl_sampler
from sigfleet.experiments.bench.workloads import Size, Workload

OPENSSL, OWN = "cryptography", "own"
# An "overhead" is not a rate of verification on one core, so it is not compared with OpenSSL.
Kind: TypeAlias = Literal["speed", "peer", "slow input", "equation", "overhead"]


@dataclass(frozen=True)
class Row:
    """One line of the benchmark: a contender, and the input on which it is timed."""

    # For `--only`.
    name: str
    work: str
    kind: Kind
    contender: Contender
    workloads: Iterator[Workload]
    # A second baseline, besides OpenSSL.
    rival: Contender | None = None
    # How many workloads are verified before the first round.
    warm_ups: int = 1
    is_command: bool = False


@dataclass
class Result:
    """The times measured for one row."""

    row: Row
    curve: str = ""
    # Seconds a signature in each round: the row's OWN, OPENSSL's, and the rival's by its name.
    seconds: dict[str, list[float]] = field(default_factory=dict)
    # Why any of those are missing.
    absences: list[str] = field(default_factory=list)

    def ratios(self, rival: str = OPENSSL) -> list[float]:
        """How many times faster the row was in each round. Empty if either did not run."""
        pairs = zip(self.seconds.get(rival, []), self.seconds.get(OWN, []), strict=False)
        return [theirs / own for theirs, own in pairs]


def measure(row: Row, size: Size) -> Result:
    """The contenders take turns, so that drift in the machine's speed affects them all alike."""
    result, starts = Result(row), {OWN: row.contender.start}
    if row.rival:
        starts[row.rival.name] = row.rival.start
    openssl = openssl_sampler(row.contender.counted, size.peer)
    samplers: dict[str, Sampler] = {}

    rounds = size.command_rounds if row.is_command else size.rounds
    for number, workload in zip(range(-row.warm_ups, rounds), row.workloads, strict=False):
        result.curve = workload.curve
        # OpenSSL lacks one of the curves.
        is_compared = number >= 0 and row.kind != "overhead" and workload.curve in LOADERS
        before = openssl(workload) if is_compared else 0
        seconds = {}
        # Whoever went first goes last in the next round.
        for name in list(starts)[:: -1 if number % 2 else 1]:
            try:
                samplers[name] = samplers.get(name) or starts[name]()
                seconds[name] = samplers[name](workload)
            except Unavailable as why:
                result.absences.append(str(why))
                del starts[name]
        if OWN not in starts:
            break
        if is_compared:
            seconds[OPENSSL] = (before + openssl(workload)) / 2
        if number >= 0:
            for name, each in seconds.items():
                result.seconds.setdefault(name, []).append(each)
    return result
