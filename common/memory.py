"""How much memory the processes of this host may use."""

import os
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

# By controller, the folder of its groups and the file of a limit: version 2, then version 1.
_CGROUP_LIMITS = {"": (".", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}
_ADDRESS_SPACE_LIMITS = {"-v": resource.RLIMIT_AS, "-d": resource.RLIMIT_DATA}


def usable_memory(root: Path = Path("/")) -> int:
    """The bytes of the machine, or fewer where a container or a batch system sets a limit."""
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits(root)])


def address_space_limit() -> tuple[str, int] | None:
    """The tighter limit on what this process may reserve: its flag of `ulimit`, and bytes."""
    limits = [(flag, resource.getrlimit(kind)[0]) for flag, kind in _ADDRESS_SPACE_LIMITS.items()]
    finite = [(flag, size) for flag, size in limits if size != resource.RLIM_INFINITY]
    return min(finite, key=lambda limit: limit[1], default=None)


def free_address_space() -> int:
    """The bytes that this process may still reserve."""
    if (limit := address_space_limit()) is None:
        return sys.maxsize
    pages = 0
    with suppress(OSError):
        pages = int(Path("/proc/self/statm").read_text().split()[0])
    return max(0, limit[1] - pages * os.sysconf("SC_PAGE_SIZE"))


def _cgroup_limits(root: Path) -> Iterator[int]:
    try:
        memberships = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:
        return
    for _, controller, path in (line.split(":", 2) for line in memberships):
        if controller in _CGROUP_LIMITS:
            folder, file = _CGROUP_LIMITS[controller]
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # It is out of sight, or says "max".
                    yield int((root / "sys/fs/cgroup" / folder / group / file).read_text())
