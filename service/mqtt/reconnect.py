"""Reconnects to the broker whenever a connection ends."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from functools import partial

from sigfleet.common.endpoints import Endpoint
from sigfleet.common.errors import SigfleetError
from sigfleet.service import log
from sigfleet.service.mqtt.connection import Connection, Denied, OnMessage

_MIN_PAUSE, _MAX_PAUSE = 0.1, 5.0


class Reconnector:
    """Keeps one connection open, with backoff. `opening` opens each new one and may subscribe."""

    def __init__(
        self,
        broker: Endpoint,
        role: str,
        client_id: str,
        opening: Callable[[Connection], Awaitable[None]],
        on_message: OnMessage | None = None,
    ) -> None:
        self._broker, self._role, self._opening = broker, role, opening
        self._make = partial(Connection, broker, client_id, on_message)
        self._connection: Connection | None = None
        self._newest: Connection | None = None
        self._has_opened = asyncio.Event()

    @property
    def is_open(self) -> bool:
        # A message proves that the subscription works: SUBACK may be queued behind many of them.
        newest = self._newest
        return bool(newest and newest.is_open and (newest is self._connection or newest.messages))

    async def connection(self) -> Connection:
        while not (self._connection and self._connection.is_open):
            self._has_opened.clear()
            await self._has_opened.wait()
        return self._connection

    async def run(self) -> None:
        pause = _MIN_PAUSE
        while True:
            started = time.monotonic()
            cause = await self._run_connection()
            # Not reset on every success: two services with one id would evict each other rapidly.
            if time.monotonic() - started > 3 * _MAX_PAUSE:
                pause = _MIN_PAUSE
            log.sparingly("mqtt_disconnected", self._role, broker=self._broker, detail=cause)
            await asyncio.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, _MAX_PAUSE)

    async def _run_connection(self) -> str:
        connection = self._newest = self._make()
        try:
            await self._opening(connection)
            self._connection = connection
            self._has_opened.set()
            log.info("mqtt_connected", role=self._role, broker=self._broker)
            return await connection.keep_alive()
        except OSError as error:
            # Give up only on the first connection, when the operator is there to fix the settings.
            if isinstance(error, Denied) and self._connection is None:
                raise SigfleetError(f"cannot use the broker {self._broker}: {error}") from None
            return str(error.strerror or error)
        finally:
            connection.close()
