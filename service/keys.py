"""Keeps the engine's keyring the same as the one on disk."""

import asyncio
import os
import stat
import time
from contextlib import suppress

from sigfleet.common.errors import SigfleetError, describe
from sigfleet.common.keyring import KeyringData
from sigfleet.pipeline.engines import Engine
from sigfleet.service import log
from sigfleet.service.metrics import Metrics

_LOOK_SECONDS = 0.5
# A folder of very many keys is looked at less often, so that looking takes this share of a core.
_LOOKING_SHARE = 0.01


class KeyringWatch:
    def __init__(self, path: str, gzip_ratio: int, metrics: Metrics) -> None:
        self._path, self._gzip_ratio, self._metrics = path, gzip_ratio, metrics
        self._is_asked = asyncio.Event()
        self._is_stale = False
        # Before the reading, so that a change during it is noticed.
        self._stamp = _stamp(path)
        self.first = KeyringData.read(path, gzip_ratio)
        metrics.gauge(
            "keyring_stale",
            "Whether the keyring on disk was refused, and an older one is in force",
            lambda: self._is_stale,
        )

    def ask(self) -> None:
        self._is_asked.set()

    async def run(self, engine: Engine) -> None:
        seen, pause = self._stamp, _LOOK_SECONDS
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_asked.wait(), pause)
            before, (seen, cost) = seen, await asyncio.to_thread(self._look)
            pause = max(_LOOK_SECONDS, cost / _LOOKING_SHARE)
            # It must be the same at two looks: half a keyring can be a valid one.
            if self._is_asked.is_set() or self._stamp != seen == before:
                self._is_asked.clear()
                self._stamp = seen
                await asyncio.to_thread(self._reload, engine)

    def _look(self) -> tuple[int | None, float]:
        started = time.thread_time()
        return _stamp(self._path), time.thread_time() - started

    def _reload(self, engine: Engine) -> None:
        try:
            if self._stamp is None:
                raise SigfleetError(f"cannot read the keyring {self._path} again: it is no file")
            keyring = KeyringData.read(self._path, self._gzip_ratio)
            if _stamp(self._path) != self._stamp:
                return  # It is being written, and will be read once it rests.
            engine.reload(keyring)
        except (SigfleetError, MemoryError) as error:
            self._is_stale = True
            self._metrics.reloads.labels("failed").inc()
            detail = f"{describe(error)}; the old keyring stays in force"
            log.warning("keyring_refused", path=self._path, detail=detail)
        else:
            self._is_stale = False
            self._metrics.reloads.labels("ok").inc()
            log.info("keyring_reloaded", path=self._path)


def _stamp(path: str) -> int | None:
    """Changes whenever the file, or one in the folder, does. None for a pipe."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            return hash(frozenset((each.name, _file_stamp(each.path)) for each in os.scandir(path)))
        return _file_stamp(path) if stat.S_ISREG(status.st_mode) else None
    except OSError as error:
        return error.errno or 0


def _file_stamp(path: str) -> int:
    try:
        status = os.stat(path)
    except OSError as error:
        return error.errno or 0
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
