"""Memory that the two ends of a link share.

Each slot has a head followed by a body. A message is copied into a slot once, and read in place.
Records that were framed straight into a slot's body (its `input_buffer`) are not copied at all:
only the earlier parts of their message are, into the end of the head.
"""

import ctypes
import mmap
import os
import resource
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

from sigfleet.common.batches import Bytes

# A full batch fits in the body, and its spans in the head. Only written pages take memory.
HEAD_BYTES, BODY_BYTES = 4 << 20, 20 << 20
SLOTS_PER_END = 16
_SLOT_BYTES = HEAD_BYTES + BODY_BYTES
# The file starts with a byte for each slot: its sender marks it sent, and its receiver free.
_FREE, _SENT = 0, 1


def _start_of(slot: int) -> int:
    return mmap.PAGESIZE + slot * _SLOT_BYTES


_FILE_BYTES = _start_of(2 * SLOTS_PER_END)


class Place(NamedTuple):
    """Where a message starts in shared memory."""

    slot: int
    offset: int


class Slots:
    """One end's view of the shared memory. Each end writes to its own half of the slots."""

    def __init__(self, descriptor: int, *, is_creator: bool) -> None:
        self.descriptor = descriptor
        weakref.finalize(self, os.close, descriptor)
        self._memory = mmap.mmap(descriptor, _FILE_BYTES)
        self._own = range(SLOTS_PER_END) if is_creator else range(SLOTS_PER_END, 2 * SLOTS_PER_END)
        base = _address(memoryview(self._memory))
        self._slot_of_buffer = {base + _start_of(slot) + HEAD_BYTES: slot for slot in self._own}
        # Slots that `input_buffer` has handed out, and that are still in use.
        self._lent: set[int] = set()
        self._choosing = threading.Lock()

    @classmethod
    def make(cls) -> Self | None:
        """None if the system refuses. It is a memfd, since containers have a small /dev/shm."""
        # Under `ulimit -v` the whole file counts, at both ends, however little of it is written.
        has_address_space = resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY
        if sys.platform == "linux" and has_address_space:
            with suppress(OSError), open(os.memfd_create("sigfleet"), "r+b", 0) as file:
                file.truncate(_FILE_BYTES)
                return cls(os.dup(file.fileno()), is_creator=True)
        return None

    def input_buffer(self) -> memoryview | None:
        """Memory for the last part of a message, if some is free."""
        with self._choosing:
            if (slot := self._free_slot()) is None:
                return None
            self._lent.add(slot)
        return self._view(slot, lambda: self._lent.remove(slot))[HEAD_BYTES:]

    def put(self, parts: Sequence[Bytes]) -> Place | None:
        """Writes the parts end to end, and returns their place; None if they do not fit."""
        *head, last = parts
        head_bytes = sum(map(len, head))
        with self._choosing:
            slot = self._slot_of_buffer.get(_address(last))
            if slot is not None and self._memory[slot] == _FREE and head_bytes <= HEAD_BYTES:
                return self._write(head, Place(slot, HEAD_BYTES - head_bytes))
            if (slot := self._free_slot()) is not None and head_bytes + len(last) <= BODY_BYTES:
                return self._write(parts, Place(slot, HEAD_BYTES))
        return None

    def take(self, place: Place, size: int) -> memoryview:
        """A message from the other end. Its slot is freed when the last view of it is dropped."""
        view = self._view(place.slot, lambda: self._memory.__setitem__(place.slot, _FREE))
        return view[place.offset : place.offset + size]

    def _free_slot(self) -> int | None:
        unlent = (slot for slot in self._own if slot not in self._lent)
        return next((slot for slot in unlent if self._memory[slot] == _FREE), None)

    def _write(self, parts: Sequence[Bytes], place: Place) -> Place | None:
        # Unlike a copy into the map, this releases the GIL and causes no page faults.
        with suppress(OSError):
            written = os.pwritev(self.descriptor, parts, _start_of(place.slot) + place.offset)
            if written == sum(map(len, parts)):
                self._memory[place.slot] = _SENT
                return place
        return None

    def _view(self, slot: int, on_release: Callable[[], None]) -> memoryview:
        """A view of a slot. `on_release` runs once it and all its slices are gone."""
        owner = (ctypes.c_ubyte * _SLOT_BYTES).from_buffer(self._memory, _start_of(slot))
        weakref.finalize(owner, on_release)
        return memoryview(owner).cast("B")


def _address(memory: Bytes) -> int:
    """The address of writable memory. Zero for any other, which cannot be an input buffer."""
    view = memoryview(memory)
    return ctypes.addressof(ctypes.c_ubyte.from_buffer(view)) if view and not view.readonly else 0
