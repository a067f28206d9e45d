"""A lock on a file, which ends with its process however that ends."""

import fcntl
import os
import struct

# Only the first byte, and in the name of the open file. So it does not meet the locks of SQLite,
# as `flock` would on NFS, nor end with them, as `lockf` would.
_FIRST_BYTE = struct.pack("hhqqi4x", fcntl.F_WRLCK, os.SEEK_SET, 0, 1, 0)


def try_to_lock(descriptor: int) -> bool:
    """False if another holds the lock. It lasts until the descriptor is closed."""
    try:
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _FIRST_BYTE)
    except (BlockingIOError, PermissionError):
        return False
    return True


def is_locked(descriptor: int) -> bool:
    """Whether another holds the lock."""
    found = fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, _FIRST_BYTE)
    return bool(struct.unpack_from("h", found)[0] != fcntl.F_UNLCK)
