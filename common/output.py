"""Files that a command writes."""

import os
import select
import stat
from collections.abc import Iterable
from io import FileIO

from sigfleet.common.errors import SigfleetError, explained

STANDARD_OUTPUT = "-"


class Output:
    """A file or standard output, unbuffered. A file is untouched until the first write."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._action = "write standard output" if path == STANDARD_OUTPUT else f"write {path}"
        self._file: FileIO | None = None

    def write(self, data: bytes) -> None:
        with explained(self._action):
            if self._file is None:
                is_standard = self._path == STANDARD_OUTPUT
                self._file = FileIO(1 if is_standard else self._path, "w", closefd=not is_standard)
            rest = memoryview(data)
            while rest:
                written = self._file.write(rest)
                if written is None:  # A full pipe that its creator made non-blocking.
                    select.select([], [self._file], [])
                rest = rest[written:]

    def close(self) -> None:
        if self._file:
            with explained(self._action):
                self._file.close()


def refuse_overwriting(written: Iterable[str], read: Iterable[str] = ()) -> None:
    """Refuse to write a file twice, or over one that is read. "-" is a standard stream."""
    in_use = {_identity(0 if path == "-" else path): "read" for path in read}
    for path in written:
        identity = _identity(1 if path == STANDARD_OUTPUT else path)
        if identity is not None and identity in in_use:
            name = "standard output" if path == STANDARD_OUTPUT else path
            raise SigfleetError(f"cannot write {name}: it is also being {in_use[identity]}")
        in_use[identity] = "written"


def _identity(file: str | int) -> object:
    """The same for every name of one regular file, and None for a pipe or device."""
    try:
        status = os.stat(file)
    except OSError:
        return os.path.realpath(file) if isinstance(file, str) else None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
