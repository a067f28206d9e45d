"""One client's connection: requests in, responses out, and timeouts for a client that stalls."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from typing import cast

from sigfleet.service.http import receipt
from sigfleet.service.http.parsing import Request, RequestParser
from sigfleet.service.http.response import Response
from sigfleet.service.refusals import Refusal

# A client must transfer this much, or finish, within each timeout, so a trickle times out too.
_STRIDE_BYTES = 64 << 10
_MIN_POLL_SECONDS, _MAX_POLL_SECONDS = 0.001, 0.05
_MAX_LINGER_SECONDS = 10


class Connection(asyncio.BufferedProtocol):
    """Used by one task, which takes each request, receives its body and sends a response."""

    # That of the socket, and the one to write to. They differ under TLS.
    _tcp: asyncio.Transport
    _transport: asyncio.Transport

    def __init__(
        self,
        client: socket.socket,
        host: str,
        tls: ssl.SSLContext | None,
        timeout: float,
        read_buffer: memoryview,
    ) -> None:
        """Connections of one event loop may share a `read_buffer`: asyncio fills it and calls
        `buffer_updated` in one step, and that copies the bytes out.
        """
        self._read_buffer = read_buffer
        self._socket, self.host, self._tls, self._timeout = client, host, tls, timeout
        self._loop = asyncio.get_running_loop()
        self._parser = RequestParser()
        self._request: Request | None = None
        self._has_ended = self._is_write_paused = self._is_read_paused = False
        self._news: asyncio.Future[None] | None = None
        # One timer serves all waits, since setting one for each costs as much as parsing a request.
        self._timer: asyncio.TimerHandle | None = None

    async def open(self) -> None:
        """Raises OSError if the TLS handshake fails."""
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await self._loop.connect_accepted_socket(lambda: self, self._socket)
        if self._tls:
            secured = await self._loop.start_tls(
                self._tcp, self, self._tls, server_side=True, ssl_handshake_timeout=self._timeout
            )
            if secured is None:
                raise ConnectionResetError
            self._transport = secured

    async def next_request(self) -> Request | None:
        """None when the connection is of no more use. Raises `Refusal` for what is not HTTP."""
        if (last := self._request) and not last.keeps_alive:
            await self._linger(last)
            return None
        self._request, requests = None, self._parser.requests
        del last  # Its body may be large.
        if requests:
            await asyncio.sleep(0)  # A client that pipelines takes turns with the others.
        elif self._is_read_paused:
            self._resume_reading()
        deadline = self._loop.time() + self._timeout
        while not requests:
            if self._parser.fault:
                self._request = Request()
                raise self._parser.fault
            if self._has_ended or self._loop.time() >= deadline:
                return None
            await self._wait(deadline)
        self._request = requests.popleft()
        return None if self._transport.is_closing() else self._request

    async def receive(self, on_size: Callable[[int], None]) -> bytearray:
        """The request's body. `on_size` gets the size so far, and may raise a `Refusal`."""
        request = self._request
        assert request
        assert request.body is not None
        body, checkpoint, deadline = request.body, 0, self._loop.time() + self._timeout
        on_size(len(body))
        if not request.is_complete:
            self._resume_reading()
            expectation = request.headers.get(b"expect", b"").lower()
            if expectation == b"100-continue" and not request.is_http_1_0:
                self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        while not request.is_complete:
            if self._has_ended or self._parser.fault:
                detail = "the body is cut short, or does not match its Transfer-Encoding"
                raise Refusal("unreadable", detail)
            if len(body) - checkpoint >= _STRIDE_BYTES:
                checkpoint, deadline = len(body), self._loop.time() + self._timeout
            if self._loop.time() >= deadline:
                stall = f"the body stalled after {len(body):,} bytes for {self._timeout:g} s"
                raise Refusal("too_slow", f"{stall} (--client-timeout)")
            await self._wait(deadline)
            on_size(len(body))
        request.body = None
        return body

    async def send(self, response: Response, *, awaits_ack: bool = False) -> bool:
        """True if it was sent; with `awaits_ack`, once the client's TCP has acknowledged it."""
        try:
            if awaits_ack and receipt.CAN_TELL:
                # The file keeps the socket open for questions, should asyncio close it meanwhile.
                with self._socket.makefile("rb", buffering=0):
                    await self._write(response)
                    await self._await_receipt()
            else:
                await self._write(response)
        except OSError:
            self._tcp.abort()
            return False
        return True

    async def finish(self) -> None:
        """Closes the connection, and gives the client one timeout to read what is left."""
        self._transport.close()
        deadline = self._loop.time() + self._timeout
        while self._tcp.get_write_buffer_size() and self._loop.time() < deadline:
            await self._wait(deadline)

    def abort(self) -> None:
        if self._timer:
            self._timer.cancel()
        if hasattr(self, "_tcp"):
            self._tcp.abort()
        else:
            self._socket.close()
        self._parser.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._tcp = self._transport = cast(asyncio.Transport, transport)
        if self._tls:
            self._tcp.pause_reading()  # Until TLS takes over.

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._read_buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._parser.feed(bytes(self._read_buffer[:nbytes]))
        # Pipelined requests are not counted in the backlog, so stop reading while one waits.
        if len(self._parser.requests) > (self._request is None) and not self._is_read_paused:
            self._is_read_paused = True
            self._tcp.pause_reading()
        self._wake()

    def eof_received(self) -> bool:
        """A client may close its half and still read the answer, though not under TLS."""
        self.connection_lost(None)
        return not self._tls

    def connection_lost(self, error: Exception | None) -> None:
        self._has_ended = True
        self._wake()

    def pause_writing(self) -> None:
        self._is_write_paused = True

    def resume_writing(self) -> None:
        self._is_write_paused = False
        self._wake()

    def _resume_reading(self) -> None:
        self._is_read_paused = False
        self._tcp.resume_reading()

    async def _write(self, response: Response) -> None:
        request = self._request
        assert request
        if not request.is_complete:
            request.body, request.keeps_alive = None, False
        body = b"" if request.method == b"HEAD" else response.body
        stride = response.head_for(request) + body[:_STRIDE_BYTES]
        for start in range(_STRIDE_BYTES, len(body), _STRIDE_BYTES):
            await self._write_stride(stride)
            await asyncio.sleep(0)  # A quick reader of a large answer takes turns too.
            stride = bytes(body[start : start + _STRIDE_BYTES])
        await self._write_stride(stride)

    async def _write_stride(self, stride: bytes) -> None:
        if self._transport.is_closing():
            raise ConnectionResetError
        self._transport.write(stride)
        deadline = self._loop.time() + self._timeout
        while self._is_write_paused and not self._tcp.is_closing():
            if self._loop.time() >= deadline:
                raise TimeoutError
            await self._wait(deadline)
        if self._tcp.is_closing():
            raise ConnectionResetError

    async def _await_receipt(self) -> None:
        written = receipt.Receipt(self._socket, self._unsent_bytes)
        since = self._loop.time()
        missing = checkpoint = written.missing_bytes()
        while missing:
            if checkpoint - missing >= _STRIDE_BYTES:
                checkpoint, since = missing, self._loop.time()
            if (waited := self._loop.time() - since) > self._timeout:
                raise TimeoutError
            # The client's next request ends the wait early, and carries the acknowledgement.
            pause = min(max(waited / 10, _MIN_POLL_SECONDS), _MAX_POLL_SECONDS)
            await self._wait(self._loop.time() + pause)
            missing = written.missing_bytes()

    def _unsent_bytes(self) -> int | None:
        if self._transport.is_closing():
            return None
        return sum(each.get_write_buffer_size() for each in {self._tcp, self._transport})

    async def _linger(self, request: Request) -> None:
        """Drops the rest of a refused body. Closing on unread data could destroy the refusal."""
        self._resume_reading()
        deadline = self._loop.time() + min(self._timeout, _MAX_LINGER_SECONDS)
        while not (request.is_complete or self._has_ended) and self._loop.time() < deadline:
            await self._wait(deadline)

    def _wait(self, deadline: float) -> asyncio.Future[None]:
        """Ends when anything happens, and by the deadline at the latest."""
        if self._timer is None or self._timer.when() > deadline:
            if self._timer:
                self._timer.cancel()
            self._timer = self._loop.call_at(deadline, self._on_timer)
        self._news = self._loop.create_future()
        return self._news

    def _on_timer(self) -> None:
        self._timer = None
        self._wake()

    def _wake(self) -> None:
        if self._news and not self._news.done():
            self._news.set_result(None)
