"""A lock on a file, which is released however its process ends."""

import fcntl
import os
import struct

# An open file description (OFD) lock on the first byte. On NFS `flock` would conflict with
# SQLite's locks, and a `lockf` lock would be released together with SQLite's.
_FIRST_BYTE = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 0, 1, 0)


def try_to_lock(descriptor: int) -> bool:
    """False if someone else holds the lock. It lasts until the descriptor is closed."""
    try:
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _FIRST_BYTE)
    except (BlockingIOError, PermissionError):
        return False
    return True


def is_locked(descriptor: int) -> bool:
    """Whether someone else holds the lock."""
    found = fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, _FIRST_BYTE)
    return bool(struct.unpack_from("h", found)[0] != fcntl.F_UNLCK)
