"""Memory that the two ends of a link share. A message in it is copied once, not twice."""

import ctypes
import mmap
import os
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from sigfleet.common.batches import Bytes

# A full batch fits. Only the pages that were written take memory.
SLOT_BYTES = 20 << 20
SLOTS_AN_END = 16
# The file starts with a byte for each slot: its sender marks it taken, and its receiver free.
_FREE, _TAKEN = 0, 1


def _start_of(slot: int) -> int:
    return mmap.PAGESIZE + slot * SLOT_BYTES


_FILE_BYTES = _start_of(2 * SLOTS_AN_END)


class Slots:
    """One end's access to the file. It writes only to its own half."""

    def __init__(self, descriptor: int, *, is_maker: bool) -> None:
        self.descriptor = descriptor
        weakref.finalize(self, os.close, descriptor)
        self._memory = mmap.mmap(descriptor, _FILE_BYTES)
        first = 0 if is_maker else SLOTS_AN_END
        self._own = range(first, first + SLOTS_AN_END)

    @classmethod
    def make(cls) -> Self | None:
        """None if the system refuses. It is not in /dev/shm, of which containers have little."""
        if sys.platform == "linux":
            with suppress(OSError), open(os.memfd_create("sigfleet"), "r+b", 0) as file:
                file.truncate(_FILE_BYTES)
                return cls(os.dup(file.fileno()), is_maker=True)
        return None

    def put(self, parts: Sequence[Bytes]) -> int | None:
        """The slot that now holds them, if there was room. One thread at a time may call it."""
        size = sum(map(len, parts))
        slot = next((each for each in self._own if self._memory[each] == _FREE), None)
        if slot is not None and size <= SLOT_BYTES:
            # Unlike a copy into the map, this releases the GIL and meets no page faults.
            with suppress(OSError):
                if os.pwritev(self.descriptor, parts, _start_of(slot)) == size:
                    self._memory[slot] = _TAKEN
                    return slot
        return None

    def take(self, slot: int, size: int) -> memoryview:
        """What the other end put there. The slot stays taken while any view of it lives."""
        lease = (ctypes.c_ubyte * SLOT_BYTES).from_buffer(self._memory, _start_of(slot))
        weakref.finalize(lease, self._memory.__setitem__, slot, _FREE)
        return memoryview(lease).cast("B")[:size]
