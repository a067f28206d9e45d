"""Whole messages between the supervisor and rank 0: over a Unix socket, or in shared memory."""

import socket
import struct
import threading
from contextlib import suppress
from typing import Self

from sigfleet import _kernel
from sigfleet.cluster.slots import Place, Slots
from sigfleet.common.batches import Bytes

# The header of each message on the socket: its size, and its `Place` in shared memory.
_HEADER = struct.Struct("<QqQ")
_FOLLOWS_ON_SOCKET = Place(-1, 0)
_MIN_SHARED_BYTES = 32 << 10


class Link:
    """One end of the connection between the supervisor and rank 0.

    Any thread may send, and one receives. Both raise ConnectionError once the other end is gone.
    """

    def __init__(self, connection: socket.socket, slots: Slots | None) -> None:
        self._socket, self._slots = connection, slots
        self._sending = threading.Lock()

    @classmethod
    def accepted(cls, connection: socket.socket) -> Self:
        slots = Slots.make()
        with suppress(ConnectionError):  # `receive` will report it.
            socket.send_fds(connection, [b"\0"], [slots.descriptor] if slots else [])
        return cls(connection, slots)

    @classmethod
    def connect(cls, path: str) -> Self:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(path)
        _, descriptors, *_ = socket.recv_fds(connection, 1, 1)
        return cls(connection, Slots(descriptors[0], is_creator=False) if descriptors else None)

    def input_buffer(self) -> memoryview | None:
        """Shared memory, if some is free. A last part that is built at its start is not copied."""
        return self._slots.input_buffer() if self._slots else None

    def send(self, *parts: Bytes) -> None:
        """Sends the parts as one message."""
        size = sum(map(len, parts))
        with self._sending:
            place = self._slots.put(parts) if self._slots and size >= _MIN_SHARED_BYTES else None
            if place is None:
                self._socket.sendall(b"".join([_HEADER.pack(size, *_FOLLOWS_ON_SOCKET), *parts]))
            else:
                self._socket.sendall(_HEADER.pack(size, *place))

    def receive(self) -> memoryview:
        size, *where = _HEADER.unpack(self._read(_HEADER.size))
        if (place := Place(*where)) == _FOLLOWS_ON_SOCKET:
            return self._read(size)
        assert self._slots is not None
        return self._slots.take(place, size)

    def hang_up(self) -> None:
        """Makes every `send` and `receive` fail, at both ends."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _read(self, size: int) -> memoryview:
        rest = data = _kernel.buffer(size)
        while rest:
            count = self._socket.recv_into(rest, 0, socket.MSG_WAITALL)
            if count == 0:
                raise ConnectionResetError
            rest = rest[count:]
        return data
