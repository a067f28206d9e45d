"""Accepts HTTP connections, and runs a task for each."""

import asyncio
import os
import resource
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

from sigfleet.common.endpoints import Address
from sigfleet.common.errors import SigfleetError, describe
from sigfleet.service import log
from sigfleet.service.http.access import Access
from sigfleet.service.http.connection import Connection

_BACKLOG = 4096
# Clients must leave some files for the keyring, the state, the broker and the ranks.
_SPARE_FILES = 64
_RETRY_SECONDS = 0.1
# For requests whose refusal is still being written when the service ends.
_GRACE_SECONDS = 0.1
_READ_BYTES = 256 << 10


class Listener:
    """Listens on each address of the host, and hands each connection to `serve`."""

    def __init__(
        self, access: Access, timeout: float, serve: Callable[[Connection], Awaitable[None]]
    ) -> None:
        self._access, self._timeout, self._serve = access, timeout, serve
        self._capacity = asyncio.Semaphore(max(1, _allow_many_files() - _SPARE_FILES))
        self._sockets: list[socket.socket] = []
        self._tasks: set[asyncio.Task[None]] = set()
        # Left to itself, asyncio maps and unmaps this much memory for every read.
        self._read_buffer = memoryview(bytearray(_READ_BYTES))

    def start(self) -> str:
        """Returns the URL, with the actual port if port 0 was given."""
        host, port = self._access.address
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
            for family, address in dict.fromkeys((each[0], each[4]) for each in found):
                place = (address[0], port, *address[2:])
                self._sockets.append(socket.create_server(place, family=family, backlog=_BACKLOG))
                port = self._sockets[0].getsockname()[1]
        except OSError as error:
            cause = os.strerror(error.errno or 0).lower()
            raise SigfleetError(
                f"cannot listen on {Address(host, port)} (--http): {cause}"
            ) from None
        for each in self._sockets:
            each.setblocking(False)
            self._spawn(self._accept(each))
        return f"{'https' if self._access.tls else 'http'}://{Address(host, port)}"

    async def close(self) -> None:
        await asyncio.sleep(_GRACE_SECONDS)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for each in self._sockets:
            each.close()

    def _spawn(self, work: Awaitable[None]) -> None:
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._tasks.discard)

    async def _accept(self, listening: socket.socket) -> None:
        """Clients beyond the capacity wait in the backlog."""
        while True:
            if self._capacity.locked():
                detail = "new clients wait until others leave; raise the limit on open files"
                log.sparingly("http_waiting", "too_many_clients", detail=detail)
            await self._capacity.acquire()
            try:
                client, address = await asyncio.get_running_loop().sock_accept(listening)
            except OSError as error:
                self._capacity.release()
                log.sparingly("http_waiting", "not_accepted", detail=error.strerror)
                await asyncio.sleep(_RETRY_SECONDS)
            else:
                self._spawn(self._run(client, address[0]))

    async def _run(self, client: socket.socket, host: str) -> None:
        connection = Connection(client, host, self._access.tls, self._timeout, self._read_buffer)
        try:
            with suppress(OSError):
                await connection.open()
                await self._serve(connection)
                await connection.finish()
        except Exception as error:
            log.sparingly("http_undelivered", "failed", detail=describe(error))
        finally:
            connection.abort()
            self._capacity.release()


def _allow_many_files() -> int:
    """Raises the limit on open files, and returns it. The usual 1,024 is too few for a fleet."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 1 << 16)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
