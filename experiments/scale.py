"""How many cores one master can feed: its measured cost for a record, and a simulated cluster."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from sigfleet.common.errors import SigfleetError
from sigfleet.common.nodes import usable_cores
from sigfleet.common.settings import Settings
from sigfleet.experiments import stand_in
from sigfleet.experiments.bench.contender import timed
from sigfleet.experiments.bench.peers import openssl
from sigfleet.experiments.bench.workloads import Fleet
from sigfleet.experiments.commands import Recording
from sigfleet.experiments.machine import cpu_name
from sigfleet.experiments.reporting.text import aligned
from sigfleet.pipeline.job import Job
from sigfleet.pipeline.report import Report

_SENSORS, _TAMPERED = 1000, 0.001
_PEER_SIGNATURES = 2000
_CPU_TITLE = "command and master, CPU ns"


@dataclass(frozen=True)
class Size:
    """How much a run measures."""

    records: int
    # Of each simulated cluster: its workers, and the threads of each.
    clusters: tuple[tuple[int, int], ...]
    simulated_seconds: float


FULL = Size(records=10_000_000, clusters=((6, 20), (48, 1)), simulated_seconds=20)
QUICK = Size(records=200_000, clusters=((2, 4),), simulated_seconds=1)


class Mode(NamedTuple):
    """One way to write the verdicts."""

    title: str
    in_parts: bool = False
    skips_valid: bool = False
    refuses_replays: bool = False


IN_PARTS = Mode("-o DIR/", in_parts=True)
_MODES = [
    IN_PARTS,
    Mode("--skip-valid", skips_valid=True),
    Mode("-o DIR/, replay protection", in_parts=True, refuses_replays=True),
    Mode("--skip-valid, replay protection", skips_valid=True, refuses_replays=True),
    Mode("-o FILE"),
]


class Cost(NamedTuple):
    """What one record costs, start-up aside."""

    # CPU time of the command and the master together.
    seconds: float
    master_bytes: float
    worker_seconds: float


def run(size: Size, announce: Callable[[str], None]) -> str:
    fleet = Fleet("P-256", _SENSORS, _TAMPERED)
    signatures = fleet.send(_PEER_SIGNATURES).signatures
    peer_rate = 1 / timed(openssl.prepare("P-256", signatures, loads_keys=False), signatures)
    with tempfile.TemporaryDirectory(prefix="sigfleet-") as folder:
        announce(f"Signing {size.records:,} readings...")
        recording = fleet.record(size.records, Path(folder))
        costs, rates = [], []
        for mode in _MODES:
            announce(f"Verifying them with {mode.title}...")
            seconds, master_bytes, worker_seconds = measure(recording, mode)
            cells = (
                f"{seconds * 1e9:.1f}",
                f"{master_bytes:.2f}",
                f"{worker_seconds / seconds:,.0f}",
            )
            costs.append((mode.title, *cells))
        for workers, threads in size.clusters:
            announce(f"Simulating {workers} workers...")
            report = _simulate(recording, workers, threads, size.simulated_seconds)
            rate, cost = report.tally.records / report.effort.seconds, _cost_of(report).seconds
            share = rate * stand_in.SECONDS_A_RECORD / (workers * threads)
            cells = f"{cost * 1e9:.1f}", f"{rate:,.0f}", f"{share:.0%}"
            rates.append((f"{workers} × {threads}", *cells))
    return "\n\n".join(
        [
            f"CPU: {cpu_name()}, {len(usable_cores())} cores; cryptography verifies "
            f"{peer_rate:,.0f} signatures a second on one.",
            f"Measured on {size.records:,} P-256 readings, with one worker rank, for a record:",
            aligned(["Mode", _CPU_TITLE, "bytes by MPI", "cores fed"], costs),
            "Simulated, with the real master and transport, and workers that only wait "
            f"{stand_in.SECONDS_A_RECORD * 1e6:.1f} µs a record:",
            aligned(["Ranks × threads", _CPU_TITLE, "records/s", "of the threads' rate"], rates),
        ]
    )


def measure(recording: Recording, mode: Mode) -> Cost:
    """Raises if any verdict differs from the truth."""
    with tempfile.TemporaryDirectory(dir=recording.verdicts.parent) as folder:
        job = replace(
            _job(recording.readings, Path(folder, "verdicts")),
            keyring_paths=[str(recording.keyring)],
            skips_valid=mode.skips_valid,
            settings=Settings(threads=None, counter_field="seq" if mode.refuses_replays else None),
            state_path=f"{folder}/state" if mode.refuses_replays else None,
        )
        report = _run(replace(job, output_path=job.output_path + "/" * mode.in_parts))
        output = Path(job.output_path)
        paths = sorted(output.glob("part-*")) if mode.in_parts else [output]
        recording.check_answers(map(Path.read_bytes, paths), skips_valid=mode.skips_valid)
    return _cost_of(report)


def _cost_of(report: Report) -> Cost:
    master, *workers = report.nodes
    totals = (
        report.effort.cpu_seconds + master.cpu_seconds,
        master.bytes_sent + master.bytes_received,
        sum(worker.cpu_seconds for worker in workers),
    )
    return Cost(*(total / report.tally.records for total in totals))


def _simulate(recording: Recording, workers: int, threads: int, seconds: float) -> Report:
    records = round(seconds * workers * threads / stand_in.SECONDS_A_RECORD)
    sparse = recording.readings.with_name("sparse.jsonl")
    with recording.readings.open("rb") as readings:
        sparse.write_bytes(b"".join(readings.readlines(1 << 16)))
    os.truncate(sparse, records * stand_in.RECORD_BYTES)
    job = replace(
        _job(sparse, recording.verdicts),
        skips_valid=True,
        settings=Settings(threads=threads),
        ranks=1 + workers,
        rank_program=stand_in.__name__,
    )
    return _run(job)


def _job(input: Path, output: Path) -> Job:
    return Job(inputs=[str(input)], output_path=str(output), settings=Settings(), ranks=2)


def _run(job: Job) -> Report:
    report = job.run(None, on_progress=lambda *_: None)
    if report.events:
        raise SigfleetError(f"a fault spoiled the measurement: {report.events[0]}")
    return report
