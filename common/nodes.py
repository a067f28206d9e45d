"""Statistics of each rank, for the report and the metrics."""

import os
import socket
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Node:
    """One rank's row in the report. The master verifies nothing, so it has no backend."""

    rank: int
    role: str
    host: str
    cpu_seconds: float
    wall_seconds: float
    backend: str | None = None
    records: int = 0
    batches: int = 0
    groups: int = 0
    fallbacks: int = 0
    # Wall time spent on batches, summed over threads.
    busy_seconds: float = 0.0
    key_tables: int = 0
    # False while the rank is dead, frozen or out of reach.
    up: bool = True
    threads: int = 0
    # From the inputs, and the part of the wall time that this took, summed over threads.
    bytes_read: int = 0
    read_seconds: float = 0.0
    # In messages between ranks.
    bytes_received: int = 0
    bytes_sent: int = 0


class Stopwatch:
    """Times a rank from the start of its job, leaving out the start of Python and MPI."""

    def __init__(self) -> None:
        self._cpu, self._wall = time.process_time(), time.perf_counter()

    def node(self, rank: int, role: str) -> Node:
        cpu, wall = time.process_time() - self._cpu, time.perf_counter() - self._wall
        return Node(rank, role, socket.gethostname(), cpu, wall)


def usable_cores() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))
