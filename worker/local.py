"""A worker as a pool of threads: the whole engine of one process, and the heart of a rank."""

import socket
from concurrent.futures import Future, ThreadPoolExecutor

from sigfleet.cluster.messages import Start
from sigfleet.common.batches import Batch, Reply
from sigfleet.common.keyring import KeyringData
from sigfleet.common.nodes import Node
from sigfleet.schemes.keyrings import load_reader
from sigfleet.worker.verifier import BatchVerifier


class LocalWorker:
    def __init__(self, start: Start, rank: int = 0) -> None:
        self._rank, self._settings = rank, start.settings
        workers_here = start.workers_by_host.get(socket.gethostname(), 1)
        self._verifier = BatchVerifier(start.settings, start.keyring, workers_here)
        self._pool = ThreadPoolExecutor(start.settings.threads, thread_name_prefix="verifier")

    def input_buffer(self) -> None:
        """Records are used where they lie."""

    def submit(self, batch: Batch) -> Future[Reply]:
        return self._pool.submit(self._verifier.verify, batch)

    def keyring_notes(self) -> list[str]:
        return self._verifier.reader.notes

    def reload(self, keyring: KeyringData) -> None:
        self._verifier.reader = load_reader(self._settings, keyring)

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
