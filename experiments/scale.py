"""How many workers one master can feed: a calculation from costs that are measured on real ranks.

On an oversubscribed machine the master mostly waits for its workers, and its polling would count
as the cost of records. So that cost comes from runs with no keyring: the same bytes travel, but the
workers refuse each record at once.
"""

import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.errors import SigfleetError
from sigfleet.common.nodes import Node, usable_cores
from sigfleet.common.settings import Settings
from sigfleet.experiments.commands import Recording
from sigfleet.experiments.machine import cpu_name
from sigfleet.experiments.reporting.text import aligned
from sigfleet.gateway.network import Network
from sigfleet.pipeline.job import Job

_SENSORS, _TAMPERED = 100, 0.01
_SMALL_SHARE = 32
_SHARES = (DEFAULT_BATCH_SIZE, 1024, 128, 1)
_GIGABIT_BYTES = 125_000_000


@dataclass(frozen=True)
class Size:
    """How much a run measures."""

    ranks: int
    records: int
    # How many times the file is sent in the run with large shares, to outweigh its start.
    passes: int


FULL, QUICK = Size(ranks=32, records=500_000, passes=8), Size(ranks=4, records=10_000, passes=8)


class Run(NamedTuple):
    """The CPU time and work of each process in one job."""

    nodes: list[Node]
    supervisor_seconds: float

    @property
    def records(self) -> int:
        return sum(node.records for node in self.nodes)

    @property
    def messages(self) -> int:
        """A sub-batch and its reply count as one."""
        return sum(node.batches for node in self.nodes)


class Costs(NamedTuple):
    """The master's CPU seconds for a record and for a message."""

    a_record: float
    a_message: float

    @classmethod
    def fit(cls, one: Run, other: Run) -> Self:
        """Solves seconds = records × a_record + messages × a_message for both runs."""
        first, second = one.nodes[0].cpu_seconds, other.nodes[0].cpu_seconds
        determinant = one.records * other.messages - other.records * one.messages
        a_record = (first * other.messages - second * one.messages) / determinant
        a_message = (second * one.records - first * other.records) / determinant
        if min(a_record, a_message) <= 0:
            raise SigfleetError("the master's costs were lost in noise: try a quieter machine")
        return cls(a_record, a_message)

    def workers_fed(self, worker_seconds_a_record: float, share: int) -> float:
        return worker_seconds_a_record / (self.a_record + self.a_message / share)


def run(size: Size, announce: Callable[[str], None]) -> str:
    with tempfile.TemporaryDirectory(prefix="sigfleet-") as folder:
        announce(f"Signing {size.records:,} readings...")
        network = Network(_SENSORS, "P-256", seed=1, attacks={"tamper": _TAMPERED})
        recording = Recording.of(network, size.records, Path(folder))
        record_bytes = recording.readings.stat().st_size / size.records
        announce(f"Verifying them in one process, and on {size.ranks} ranks...")
        (alone,) = _verify(recording, ranks=1).nodes
        whole = _verify(recording, size.ranks)
        announce("Measuring the master...")
        large = _without_keyring(recording, size.ranks, DEFAULT_BATCH_SIZE, size.passes)
        costs = Costs.fit(large, _without_keyring(recording, size.ranks, _SMALL_SHARE, passes=1))

    worker, supervisor = alone.cpu_seconds / size.records, large.supervisor_seconds / large.records
    measured = [
        (f"A worker ({alone.backend}), a record", worker),
        ("The master, a record", costs.a_record),
        ("The master, a sub-batch and its reply", costs.a_message),
        ("The command (reading and writing), a record", supervisor),
    ]
    limits = [
        *((f"The master, sub-batches of {n:,}", costs.workers_fed(worker, n)) for n in _SHARES),
        ("The command", worker / supervisor),
        (f"1 Gbit/s, records of {record_bytes:.0f} bytes", worker * _GIGABIT_BYTES / record_bytes),
    ]
    busy, cores = sum(node.records > 0 for node in whole.nodes), len(usable_cores())
    return "\n\n".join(
        [
            f"{size.ranks} ranks on {cores} cores{' (oversubscribed)' * (size.ranks > cores)}, "
            f"over shared memory. CPU: {cpu_name()}\n"
            f"{busy} workers verified {whole.records:,} simulated P-256 readings, all correctly.",
            aligned(["Measured", "CPU µs"], [(what, f"{s * 1e6:,.2f}") for what, s in measured]),
            aligned(["Calculated limit", "workers"], [(what, f"{n:,.1f}") for what, n in limits]),
            "Each limit is a worker's time for a record over that stage's, with a core for each.",
        ]
    )


def intake_and_master_seconds(recording: Recording, ranks: int, passes: int) -> float:
    """The CPU time of the command and the master for a record, MPI's start included."""
    done = _without_keyring(recording, ranks, DEFAULT_BATCH_SIZE, passes)
    return (done.supervisor_seconds + done.nodes[0].cpu_seconds) / done.records


def _verify(recording: Recording, ranks: int) -> Run:
    verdicts = recording.verdicts
    done = _run([str(recording.readings)], [str(recording.keyring)], str(verdicts), ranks, None)
    recording.check_verdicts()
    return done


def _without_keyring(recording: Recording, ranks: int, share: int, passes: int) -> Run:
    return _run([str(recording.readings)] * passes, [], os.devnull, ranks, share * (ranks - 1))


def _run(
    inputs: list[str], keyrings: list[str], output: str, ranks: int, batch_size: int | None
) -> Run:
    job = Job(
        inputs=inputs,
        format="jsonl",
        keyring_paths=keyrings,
        output_path=output,
        valid_path=None,
        rejected_path=None,
        report_path=None,
        settings=Settings(),
        ranks=ranks,
        batch_size=batch_size,
        at=None,
    )
    before = time.process_time()
    report = job.run(None, on_progress=lambda *_: None)
    if report.events:
        raise SigfleetError(f"a fault spoiled the measurement: {report.events[0]}")
    return Run(report.nodes, time.process_time() - before)
