"""Where, when and with which software a figure was measured."""

import hashlib
import platform
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from sigfleet import _kernel


def cpu_name() -> str:
    with suppress(OSError):
        facts = dict(
            re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
        )
        if "model name" in facts:
            # Virtual machines often give a bare brand; the numbers then tell the generation.
            family, model = facts.get("cpu family"), facts.get("model")
            return f"{facts['model name']} (family {family}, model {model})"
    return platform.processor() or platform.machine()


def boot_id() -> str | None:
    """The same for all containers of one machine."""
    with suppress(OSError):
        return hashlib.sha256(Path("/proc/sys/kernel/random/boot_id").read_bytes()).hexdigest()
    return None


def mpi_version() -> str:
    """Only for a rank: in any other process, the import would start MPI."""
    from mpi4py import MPI

    name, version = MPI.get_vendor()
    return f"{name} {'.'.join(map(str, version))}"


def date_now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")


def versions(*others: str) -> str:
    ours = [f"sigfleet {_kernel.VERSION}", f"Python {platform.python_version()}"]
    return ", ".join([*ours, *others])
