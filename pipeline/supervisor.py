"""A cluster that this process starts and watches from outside MPI.

`mpiexec` loses the end of standard input, buffers output without bound, and can exit 0 after a
crash. So the streams, the signals and the exit status stay here, and only rank 0's own word counts
as success.
"""

import threading
import time
from concurrent.futures import Future
from contextlib import suppress

from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.launch import Launch
from sigfleet.common import messages
from sigfleet.common.batches import Batch, Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.common.events import OnEvent
from sigfleet.common.keyring import KeyringData
from sigfleet.common.messages import Failure, Finish, Finished, Pulse, Reload, Result, Start, Task
from sigfleet.common.nodes import Node
from sigfleet.common.pulses import PULSE_SECONDS
from sigfleet.common.tickets import Tickets
from sigfleet.schemes.keyrings import load_reader


class Supervisor:
    def __init__(
        self, start: Start, ranks: int, hostfile: Hostfile | None, on_event: OnEvent
    ) -> None:
        self._settings = start.settings
        self._latest: list[Node] = []
        self._tickets = Tickets()
        self._nodes: list[Node] = []
        self._launch = Launch(ranks, "sigfleet.pipeline.rank", hostfile)
        try:
            self._listener = threading.Thread(target=self._listen, name="listener", daemon=True)
            self._listener.start()
            self._send(start)
            threading.Thread(target=self._ask_for_counts, daemon=True).start()
        except BaseException:
            self.close()
            raise

    def submit(self, batch: Batch) -> Future[Reply]:
        ticket, future = self._tickets.issue()
        self._send(Task(ticket, batch))
        return future

    def reload(self, keyring: KeyringData) -> None:
        load_reader(self._settings, keyring)
        self._send(Reload(keyring))

    def nodes(self) -> list[Node]:
        return self._nodes or self._latest

    def is_ready(self) -> bool:
        return self._listener.is_alive()

    def check(self) -> None:
        self._tickets.check()

    def finish(self) -> list[Node]:
        self._send(Finish())
        self._listener.join()
        self.check()
        self._launch.wait()
        return self._nodes

    def close(self) -> None:
        self._launch.close()

    def _send(self, message: messages.Message) -> None:
        with suppress(ConnectionError):  # The listener finds the cause.
            self._launch.link.send(messages.encode(message))

    def _ask_for_counts(self) -> None:
        while self._listener.is_alive():
            with suppress(OSError):
                self._send(Pulse([]))
            time.sleep(PULSE_SECONDS)

    def _listen(self) -> None:
        try:
            while not self._nodes:
                match self._receive():
                    case Result(ticket, reply):
                        self._tickets.redeem(ticket, reply)
                    case Pulse(nodes):
                        self._latest = nodes
                    case Finished(nodes):
                        self._nodes = nodes
                    case Failure(cause):
                        raise SigfleetError(cause)
        except BaseException as error:
            self._tickets.fail(error)

    def _receive(self) -> messages.Message:
        try:
            return messages.decode(self._launch.link.receive())
        except ConnectionError:
            raise SigfleetError(f"the cluster was lost: {self._launch.last_words()}") from None
