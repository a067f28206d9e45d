"""Where, when and with which software a figure was measured."""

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


def date_now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")


def versions(*others: str) -> str:
    ours = [f"sigfleet {_kernel.VERSION}", f"Python {platform.python_version()}"]
    return ", ".join([*ours, *others])
