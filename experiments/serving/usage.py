"""What a process and all its descendants use."""

from contextlib import suppress
from typing import NamedTuple

import psutil


class Usage(NamedTuple):
    """CPU time and memory, summed over processes."""

    cpu_seconds: float
    resident_bytes: int


def usage_of(pid: int) -> Usage:
    cpu_seconds, resident_bytes, root = 0.0, 0, psutil.Process(pid)
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            cpu_seconds += times.user + times.system
            resident_bytes += process.memory_info().rss
    return Usage(cpu_seconds, resident_bytes)
