"""The engines that verify in this process."""

import socket
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeAlias

from sigfleet.cluster.messages import Start
from sigfleet.common.batches import Batch, Parsable, Reply
from sigfleet.common.keyring import KeyringData
from sigfleet.common.nodes import Node
from sigfleet.common.settings import Settings
from sigfleet.worker.verifier import BatchVerifier

# Takes the settings, the keyring, and the number of workers on this host.
MakeVerifier: TypeAlias = Callable[[Settings, KeyringData | None, int], BatchVerifier]


class InlineWorker:
    """The engine of the API: it verifies on the caller's thread."""

    def __init__(self, verifier: BatchVerifier) -> None:
        self._verifier = verifier

    def submit(self, batch: Parsable) -> Future[Reply]:
        future: Future[Reply] = Future()
        future.set_result(self._verifier.verify(batch))
        return future

    def check(self) -> None:
        """Nothing here fails except in `submit`."""


class LocalWorker:
    """A pool of threads around one verifier: the engine of a lone process, and of a worker rank."""

    def __init__(
        self, start: Start, rank: int = 0, make_verifier: MakeVerifier = BatchVerifier
    ) -> None:
        self._rank = rank
        workers_here = start.workers_by_host.get(socket.gethostname(), 1)
        self._verifier = make_verifier(start.settings, start.keyring, workers_here)
        self._pool = ThreadPoolExecutor(start.settings.threads, thread_name_prefix="verifier")

    def input_buffer(self) -> None:
        """None, since this engine reads the caller's buffer and needs no copy."""

    def submit(self, batch: Batch) -> Future[Reply]:
        return self._pool.submit(self._verifier.verify, batch)

    @property
    def keyring_notes(self) -> list[str]:
        return self._verifier.reader.notes

    def reload(self, keyring: KeyringData) -> None:
        self._verifier.reload(keyring)

    def nodes(self) -> list[Node]:
        return [self._verifier.node(self._rank)]

    def is_ready(self) -> bool:
        return True

    def check(self) -> None:
        """Nothing here fails except through a future."""

    def finish(self) -> list[Node]:
        self._pool.shutdown()
        return self.nodes()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
