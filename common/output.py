"""Files that a command writes."""

import json
import os
import select
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from io import FileIO

from sigfleet.common.batches import Bytes
from sigfleet.common.errors import SigfleetError, explained

STANDARD_OUTPUT = "-"

# Paths that name a descriptor that is already open, even if it leads to a regular file.
_STREAM_NAMES = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")
_PARTIAL = ".partial"
_MAX_NAME_BYTES = 255

to_json = json.JSONEncoder(separators=(",", ":")).encode


def json_lines(objects: Iterable[object]) -> bytes:
    return "".join(f"{to_json(each)}\n" for each in objects).encode()


class Output:
    """A file or standard output, unbuffered. A file is untouched until the first write."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._action = "write standard output" if path == STANDARD_OUTPUT else f"write {path}"
        self._file: FileIO | None = None

    def write(self, *parts: Bytes) -> None:
        with explained(self._action):
            if self._file is None:
                self._file = self._open()
            for rest in (memoryview(part) for part in parts):
                while rest:
                    written = self._file.write(rest)
                    if written is None:  # A full pipe that its creator made non-blocking.
                        select.select([], [self._file], [])
                    rest = rest[written:]

    def sync(self) -> None:
        """Wait until what was written would survive a power cut."""
        with explained(self._action):
            if self._file and stat.S_ISREG(os.fstat(self._file.fileno()).st_mode):
                os.fdatasync(self._file.fileno())

    def finish(self) -> None:
        """Close it as complete."""
        self.close()

    def close(self) -> None:
        if self._file:
            with explained(self._action):
                self._file.close()

    def _open(self) -> FileIO:
        is_standard = self._path == STANDARD_OUTPUT
        return FileIO(1 if is_standard else self._path, "w", closefd=not is_standard)


class StagedOutput(Output):
    """A file that is named NAME.partial from the first write until it is finished."""

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self.final_path = os.path.realpath(path) if os.path.islink(path) else path
        self.partial_path = self.final_path + _PARTIAL
        self.journal_path = self.final_path + ".resume"
        # The first write cuts what an earlier run wrote to this length.
        self.kept_bytes = 0

    @classmethod
    def if_possible(cls, path: str) -> Output:
        """Falls back to `Output` for a pipe, a device, or where NAME.partial cannot be created."""
        staged = cls(path)
        folder, name = os.path.split(os.path.abspath(staged.partial_path))
        is_stream = path == STANDARD_OUTPUT or os.path.abspath(path).startswith(_STREAM_NAMES)
        is_file = os.path.isfile(path) or not os.path.exists(path)
        can_be_staged = os.access(folder, os.W_OK) and len(os.fsencode(name)) <= _MAX_NAME_BYTES
        return staged if is_file and can_be_staged and not is_stream else Output(path)

    @contextmanager
    def reading_kept(self) -> Iterator[Callable[[int], bytes]]:
        """A function that reads the next so many bytes of what an earlier run wrote."""
        if not os.path.exists(path := self._present_path()):
            yield lambda _: b""
            return
        with explained(f"read {path}"), open(path, "rb") as file:
            yield file.read

    def is_finished(self) -> bool:
        return os.path.exists(self.final_path)

    def is_unfinished(self) -> bool:
        """Whether this run has written to the file and not finished it."""
        return self._file is not None and os.path.exists(self.partial_path)

    def finish(self) -> None:
        self.write(b"")
        self.close()
        with explained(self._action):
            os.replace(self.partial_path, self.final_path)

    def _present_path(self) -> str:
        return self.partial_path if os.path.exists(self.partial_path) else self.final_path

    def _open(self) -> FileIO:
        path = self._present_path()
        # An old file is moved, not replaced, so that it keeps its owner and permissions.
        file = FileIO(path if os.path.exists(path) else self.partial_path, "a")
        if file.name == self.partial_path:
            with suppress(FileNotFoundError):
                os.unlink(self.final_path)
        else:
            try:
                os.replace(self.final_path, self.partial_path)
            except OSError:  # For example, it is mounted on its own into a container.
                self.partial_path = self.final_path
        file.truncate(self.kept_bytes)
        return file


def write_whole(path: str, data: bytes) -> None:
    """Writes a whole file. An old one is not truncated first, so a kill cannot leave it empty."""
    if path == STANDARD_OUTPUT or not os.path.isfile(path):
        with closing(Output(path)) as output:
            output.write(data)
        return
    with explained(f"write {path}"), open(os.open(path, os.O_WRONLY), "wb") as file:
        file.write(data)
        file.truncate()


def sync_folder(path: str | os.PathLike[str]) -> None:
    """Wait until the names in it would survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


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
