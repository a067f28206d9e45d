"""Receives and sends HTTP bodies, with timeouts for clients that are slow or gone."""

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

# A client must transfer this much, or finish, within each timeout, so a trickle times out too.
_STRIDE_BYTES = 64 << 10
# Linux's `struct tcp_info`, as far as `tcpi_bytes_acked`.
_TCP_INFO = struct.Struct("120xQ")
_MIN_SLEEP, _MAX_SLEEP = 0.001, 0.05


async def receive(request: web.Request, timeout: float, on_size: Callable[[int], None]) -> bytes:
    """Reads the body. `on_size` is called with the size so far, and may raise a `Refusal`."""
    pieces: list[bytes] = []
    size = checkpoint = 0
    try:
        async with asyncio.timeout(timeout) as clock:
            async for piece in request.content.iter_any():
                pieces.append(piece)
                on_size(size := size + len(piece))
                if size - checkpoint >= _STRIDE_BYTES:
                    checkpoint = size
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
    """Sends the body, and returns whether the client got all of it.

    A write succeeds even on a dead link, so with `sure` it waits for the TCP acknowledgement.
    """
    transport = request.transport
    if transport is None or transport.is_closing():
        return False
    response.content_length = len(body)
    try:
        with ExitStack() as copies:
            connection = None
            if sure and sys.platform == "linux":
                # A duplicate can still be queried after aiohttp has closed its own socket.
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
    # Fix the end now, since TLS may later add a close_notify that is never acknowledged.
    checkpoint = _acknowledged(connection)
    end = checkpoint + _unacknowledged(connection, transport)
    since = time.monotonic()
    while (acknowledged := _acknowledged(connection)) < end:
        try:
            connection.getpeername()
        except OSError:  # It was reset, perhaps just after the last acknowledgement.
            if _acknowledged(connection) < end:
                raise
        if not transport.is_closing() and not _unacknowledged(connection, transport):
            return  # Some sandboxes do not count acknowledged bytes.
        if acknowledged - checkpoint >= _STRIDE_BYTES:
            checkpoint, since = acknowledged, time.monotonic()
        if (waited := time.monotonic() - since) > timeout:
            raise TimeoutError
        await asyncio.sleep(min(max(waited / 10, _MIN_SLEEP), _MAX_SLEEP))


def _acknowledged(connection: socket.socket) -> int:
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
    return int(_TCP_INFO.unpack(info.ljust(_TCP_INFO.size, b"\0"))[0])


def _unacknowledged(connection: socket.socket, transport: asyncio.Transport) -> int:
    in_kernel = fcntl.ioctl(connection, termios.TIOCOUTQ, bytes(4))
    return int.from_bytes(in_kernel, sys.byteorder) + transport.get_write_buffer_size()
