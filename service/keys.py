"""Reloads the keyring when it changes on disk."""

import asyncio
import os
import stat
import time
from collections.abc import Sequence
from contextlib import suppress

from sigfleet.common.errors import SigfleetError, describe
from sigfleet.common.keyring import KeyringData
from sigfleet.common.settings import Settings
from sigfleet.pipeline.engines import Engine
from sigfleet.service import log
from sigfleet.service.metrics import Metrics

_POLL_SECONDS = 0.5
# A large folder of keys is polled less often, so that polling takes at most this share of a core.
_POLLING_SHARE = 0.01


class KeyringWatch:
    """Reloads the keyring when any of its files changes, or when asked to."""

    def __init__(self, paths: Sequence[str], settings: Settings, metrics: Metrics) -> None:
        self._paths, self._settings, self._metrics = paths, settings, metrics
        self._is_asked = asyncio.Event()
        self._is_stale = False
        # Taken before the files are read, so that a change during the read is noticed.
        self._stamp = self._stamps()
        self.first = KeyringData.read(paths, settings.gzip_ratio)
        metrics.gauge(
            "keyring_stale",
            "Whether the keyring on disk was refused, and an older one is in force",
            lambda: self._is_stale,
        )

    def ask(self) -> None:
        self._is_asked.set()

    def log_notes(self, engine: Engine) -> None:
        for note in engine.keyring_notes:
            log.warning("keyring_note", detail=note)

    async def run(self, engine: Engine) -> None:
        seen, pause = self._stamp, _POLL_SECONDS
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_asked.wait(), pause)
            before, (seen, cost) = seen, await asyncio.to_thread(self._poll)
            pause = max(_POLL_SECONDS, cost / _POLLING_SHARE)
            # Wait until two polls agree: a half-written keyring can look like a valid one.
            if self._is_asked.is_set() or self._stamp != seen == before:
                self._is_asked.clear()
                self._stamp = seen
                await asyncio.to_thread(self._reload, engine)

    def _stamps(self) -> list[int | None]:
        return [_stamp(path) for path in self._paths]

    def _poll(self) -> tuple[list[int | None], float]:
        started = time.thread_time()
        return self._stamps(), time.thread_time() - started

    def _reload(self, engine: Engine) -> None:
        try:
            if None in self._stamp:
                pipe = self._paths[self._stamp.index(None)]
                raise SigfleetError(f"cannot read the keyring {pipe} again: it is not a file")
            keyring = KeyringData.read(self._paths, self._settings.gzip_ratio)
            if self._stamps() != self._stamp:
                return  # It is still being written. A later poll will read it.
            engine.reload(keyring)
        except (SigfleetError, MemoryError) as error:
            self._is_stale = True
            self._metrics.reloads.labels("failed").inc()
            detail = f"{describe(error)}; the old keyring stays in force"
            log.warning("keyring_refused", path=self.first.name, detail=detail)
        else:
            self._is_stale = False
            self._metrics.reloads.labels("ok").inc()
            log.info("keyring_reloaded", path=self.first.name)
            self.log_notes(engine)


def _stamp(path: str) -> int | None:
    """A value that changes whenever the file, or any in the folder, does. None for a pipe."""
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
