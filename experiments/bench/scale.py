"""How many cores one master can feed: its measured cost for a record, and a simulated cluster."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sigfleet.common.nodes import usable_cores
from sigfleet.common.settings import Settings
from sigfleet.experiments.bench import stand_in
from sigfleet.experiments.bench.contender import timed
from sigfleet.experiments.bench.fleet import Fleet
from sigfleet.experiments.bench.master_cost import IN_PARTS, Cost, Mode, measure, run_without_faults
from sigfleet.experiments.bench.peers import openssl
from sigfleet.experiments.machine import cpu_name
from sigfleet.experiments.recording import Recording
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


_MODES = [
    IN_PARTS,
    Mode("--skip-valid", skips_valid=True),
    Mode("-o DIR/, replay protection", in_parts=True, refuses_replays=True),
    Mode("--skip-valid, replay protection", skips_valid=True, refuses_replays=True),
    Mode("-o FILE"),
]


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
            rate, cost = report.tally.records / report.effort.seconds, Cost.of(report).seconds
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


def _simulate(recording: Recording, workers: int, threads: int, seconds: float) -> Report:
    """Runs the stand-in workers for about `seconds`, on a sparse file of the size for that."""
    records = round(seconds * workers * threads / stand_in.SECONDS_A_RECORD)
    sparse = recording.readings.with_name("sparse.jsonl")
    with recording.readings.open("rb") as readings:
        sparse.write_bytes(b"".join(readings.readlines(1 << 16)))
    os.truncate(sparse, records * stand_in.RECORD_BYTES)
    job = Job(
        inputs=[str(sparse)],
        output_path=str(recording.verdicts),
        skips_valid=True,
        settings=Settings(threads=threads),
        ranks=1 + workers,
        rank_program=stand_in.__name__,
    )
    return run_without_faults(job)
