"""Limits the memory that requests hold, from a body's first byte to its last verdict."""

import asyncio

from sigfleet.service.refusals import Refusal

# What even an empty request costs in bookkeeping.
_MIN_BYTES = 4096


class Backlog:
    """The number and size of the requests that are accepted and not yet answered."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.bytes = self.requests = 0
        self.has_shrunk = asyncio.Event()

    async def until_empty(self) -> None:
        while self.requests:
            self.has_shrunk.clear()
            await self.has_shrunk.wait()


class Hold:
    """One request's share of the backlog, until it is closed."""

    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self.bytes = 0
        backlog.requests += 1

    def require_capacity(self, size: int) -> None:
        """Raises unless `size` bytes fit. A lone request always fits, so a retry can succeed."""
        others = self._backlog.bytes - self.bytes
        size = max(size, _MIN_BYTES)
        if size > self.bytes and others and others + size > self._backlog.max_bytes:
            raise Refusal("queue_full", "the queue is full (--max-queue); nothing was verified")

    def reserve(self, size: int) -> None:
        self.require_capacity(size)
        self.grow_to(size)

    def grow_to(self, size: int) -> None:
        more = max(size, _MIN_BYTES, self.bytes) - self.bytes
        self.bytes += more
        self._backlog.bytes += more

    def close(self) -> None:
        self._backlog.bytes -= self.bytes
        self._backlog.requests -= 1
        self._backlog.has_shrunk.set()
