"""How a process shows that it sees the same file as the command."""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from xxhash import xxh3_128

_SAMPLES, _SAMPLE_BYTES = 16, 4096


class FileStamp(NamedTuple):
    """A file as the command saw it when the run began."""

    path: str
    # As verdicts name it.
    name: str
    size: int
    mtime_ns: int
    host: str
    # The device and inode, which mean something only on that host.
    inode: tuple[int, int]
    sample_digest: str

    @classmethod
    def of(cls, descriptor: int, path: str, name: str) -> Self:
        status = os.fstat(descriptor)
        size, inode = status.st_size, (status.st_dev, status.st_ino)
        sample = _sample_digest(descriptor, size)
        return cls(path, name, size, status.st_mtime_ns, socket.gethostname(), inode, sample)

    @contextmanager
    def opened(self) -> Iterator[int]:
        """Raises OSError unless it is the same file, both before and after it is read."""
        # Without O_NONBLOCK, a pipe of the same name would hold the open up for ever.
        descriptor = os.open(self.path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            self.check(descriptor)
            yield descriptor
            self.check(descriptor)
        finally:
            os.close(descriptor)

    def check(self, descriptor: int) -> None:
        """A file may grow. After any other change records may be unread, so it raises OSError."""
        status = os.fstat(descriptor)
        is_untouched = (status.st_size, status.st_mtime_ns) == (self.size, self.mtime_ns)
        if socket.gethostname() != self.host:
            if not is_untouched or _sample_digest(descriptor, self.size) != self.sample_digest:
                raise OSError(errno.ESTALE, "this host has another file of that name")
        elif (status.st_dev, status.st_ino) != self.inode:
            raise changed("was replaced")
        elif status.st_size < self.size:
            raise changed(f"shrank from {self.size:,} to {status.st_size:,} bytes")
        elif not is_untouched and _sample_digest(descriptor, self.size) != self.sample_digest:
            raise changed("was rewritten")


def changed(how: str) -> OSError:
    return OSError(errno.ESTALE, f"it {how} during the run")


def _sample_digest(descriptor: int, size: int) -> str:
    """Of evenly spread blocks of the first `size` bytes, the first and last among them."""
    digest, last = xxh3_128(), max(0, size - _SAMPLE_BYTES)
    for offset in [*range(0, last, max(_SAMPLE_BYTES, last // _SAMPLES)), last]:
        digest.update(os.pread(descriptor, min(size, _SAMPLE_BYTES), offset))
    return digest.hexdigest()
