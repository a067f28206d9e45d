"""Whole messages over the Unix socket between the supervisor and rank 0."""

import socket
import struct
import threading
from contextlib import suppress
from typing import Self

_LENGTH = struct.Struct("<Q")


class Link:
    """Any thread may send; one receives. Both raise ConnectionError once the other end is gone."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._sending = threading.Lock()

    @classmethod
    def connect(cls, path: str) -> Self:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(path)
        return cls(connection)

    def send(self, data: bytes) -> None:
        with self._sending:
            self._socket.sendall(_LENGTH.pack(len(data)))
            self._socket.sendall(data)

    def receive(self) -> bytearray:
        return self._read(_LENGTH.unpack(self._read(_LENGTH.size))[0])

    def hang_up(self) -> None:
        """End every `send` and `receive`, at both ends."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def _read(self, size: int) -> bytearray:
        data = bytearray(size)
        rest = memoryview(data)
        while rest:
            count = self._socket.recv_into(rest, 0, socket.MSG_WAITALL)
            if count == 0:
                raise ConnectionResetError
            rest = rest[count:]
        return data
