"""Names the machine that a figure was measured on."""

import platform
import re
from contextlib import suppress
from pathlib import Path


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
