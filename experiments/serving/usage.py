"""What a process and all its descendants use, from Linux's /proc."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# Places in /proc/PID/stat, counted from the field after the command's name.
_PARENT, _USER_TICKS, _SYSTEM_TICKS, _RESIDENT_PAGES = 1, 11, 12, 21


class Usage(NamedTuple):
    cpu_seconds: float
    resident_bytes: int


def usage_of(pid: int) -> Usage:
    everyone = {}
    for number in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError):
            fields = Path("/proc", number, "stat").read_bytes().rpartition(b")")[2]
            everyone[int(number)] = fields.split()
    family = [pid]
    for parent in family:
        family += [child for child, fields in everyone.items() if int(fields[_PARENT]) == parent]

    def total(place: int) -> int:
        return sum(int(everyone[member][place]) for member in family)

    return Usage(
        (total(_USER_TICKS) + total(_SYSTEM_TICKS)) / os.sysconf("SC_CLK_TCK"),
        total(_RESIDENT_PAGES) * os.sysconf("SC_PAGE_SIZE"),
    )
