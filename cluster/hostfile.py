"""An Open MPI hostfile. It is read here only to count its slots, and to refuse it early."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sigfleet.common.errors import SigfleetError, explained


@dataclass(frozen=True)
class Hostfile:
    path: str
    # A line that states none has one.
    slots: int

    @classmethod
    def read(cls, path: str) -> Self:
        with explained(f"read the hostfile {path}"):
            text = Path(path).read_text(errors="replace")
        hosts = filter(None, (line.partition("#")[0].strip() for line in text.splitlines()))
        stated = (re.search(r"\sslots\s*=\s*([0-9]{1,9})\b", host) for host in hosts)
        slots = sum(int(found[1]) if found else 1 for found in stated)
        if slots == 0:
            raise SigfleetError(f"the hostfile {path} offers no slot on any host")
        return cls(os.path.abspath(path), slots)
