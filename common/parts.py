"""The files in the folder of `-o DIR/`, which workers and the command both write."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sigfleet.common.batches import Bytes

# It holds a token of the run that owns the folder, for as long as that run lasts.
RUN_FILE = ".sigfleet-run"
TEMPORARY_PREFIX = ".sigfleet-writing-"


class Part(NamedTuple):
    """One file of verdicts that is yet to be written."""

    folder: str
    name: str
    run_token: str
    # Whether it must survive a power cut, since replay counters will be saved after it.
    is_durable: bool

    def write(self, data: Bytes) -> None:
        """Raises OSError, also where the folder of this name is not the run's."""
        if Path(self.folder, RUN_FILE).read_bytes() != self.run_token.encode():
            raise OSError("the folder belongs to another run")
        write_atomically(Path(self.folder, self.name), data, is_durable=self.is_durable)


def write_atomically(path: Path, data: Bytes, *, is_durable: bool = False) -> None:
    """The file appears whole or not at all, even if two processes write it at once."""
    temporary = path.with_name(TEMPORARY_PREFIX + os.urandom(8).hex())
    try:
        with temporary.open("xb") as file:
            file.write(data)
            if is_durable:
                file.flush()
                os.fdatasync(file.fileno())
        temporary.replace(path)
    except OSError:
        with suppress(OSError):
            temporary.unlink()
        raise
