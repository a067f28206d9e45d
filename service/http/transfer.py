"""HTTP bodies on their way in and out, from and to clients that may be slow or gone."""

import asyncio
import fcntl
import socket
import struct
import sys
import termios
import time
from collections.abc import Callable
from contextlib import ExitStack

from aiohttp import web
from aiohttp.http import HttpProcessingError

from sigfleet.service.refusals import Refusal

# A client must move this much, or finish, within each timeout. So a trickle ends too.
_STRIDE_BYTES = 64 << 10
# Linux's `struct tcp_info`, as far as `tcpi_bytes_acked`.
_TCP_INFO = struct.Struct("120xQ")
_SHORTEST_SLEEP, _LONGEST_SLEEP = 0.001, 0.05


async def receive(request: web.Request, timeout: float, on_size: Callable[[int], None]) -> bytes:
    """`on_size` hears of the bytes so far, and may refuse them."""
    pieces: list[bytes] = []
    size = in_time = 0
    try:
        async with asyncio.timeout(timeout) as clock:
            async for piece in request.content.iter_any():
                pieces.append(piece)
                on_size(size := size + len(piece))
                if size - in_time >= _STRIDE_BYTES:
                    in_time = size
                    clock.reschedule(asyncio.get_running_loop().time() + timeout)
    except TimeoutError:
        detail = f"the body stalled after {size:,} bytes for {timeout:g} s (--client-timeout)"
        raise Refusal("too_slow", detail) from None
    except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
        detail = "the body is cut short, or does not match its Transfer-Encoding"
        raise Refusal("unreadable", detail) from None
    return b"".join(pieces)


async def send(
    request: web.Request, response: web.StreamResponse, body: bytes, timeout: float, *, sure: bool
) -> bool:
    """Whether the client got the whole body.

    A write succeeds even into a dead link. To be `sure`, wait for the client's TCP to acknowledge.
    """
    transport = request.transport
    if transport is None or transport.is_closing():
        return False
    response.content_length = len(body)
    try:
        with ExitStack() as copies:
            connection = None
            if sure and sys.platform == "linux":
                # A copy, which can still be asked after the client has hung up.
                connection = copies.enter_context(transport.get_extra_info("socket").dup())
            await response.prepare(request)
            for start in range(0, len(body), _STRIDE_BYTES):
                async with asyncio.timeout(timeout):
                    await response.write(body[start : start + _STRIDE_BYTES])
            if connection:
                await _until_acknowledged(connection, transport, timeout)
    except OSError:
        transport.abort()
        return False
    return True


async def _until_acknowledged(
    connection: socket.socket, transport: asyncio.Transport, timeout: float
) -> None:
    # The end is fixed now, since TLS may add a farewell that nobody acknowledges.
    in_time = _acknowledged(connection)
    end = in_time + _unacknowledged(connection, transport)
    since = time.monotonic()
    while (acknowledged := _acknowledged(connection)) < end:
        try:
            connection.getpeername()
        except OSError:  # It was reset, perhaps just after the last acknowledgement.
            if _acknowledged(connection) < end:
                raise
        if not transport.is_closing() and not _unacknowledged(connection, transport):
            return  # Some sandboxes do not count acknowledged bytes.
        if acknowledged - in_time >= _STRIDE_BYTES:
            in_time, since = acknowledged, time.monotonic()
        if (waited := time.monotonic() - since) > timeout:
            raise TimeoutError
        await asyncio.sleep(min(max(waited / 10, _SHORTEST_SLEEP), _LONGEST_SLEEP))


def _acknowledged(connection: socket.socket) -> int:
    facts = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
    return int(_TCP_INFO.unpack(facts.ljust(_TCP_INFO.size, b"\0"))[0])


def _unacknowledged(connection: socket.socket, transport: asyncio.Transport) -> int:
    in_kernel = fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4))
    return int.from_bytes(in_kernel, sys.byteorder) + transport.get_write_buffer_size()
