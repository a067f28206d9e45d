"""Messages between ranks, without the spinning of MPI's blocking calls."""

import threading
import time
from collections import deque
from typing import TYPE_CHECKING, NoReturn

from sigfleet.cluster.environment import launched
from sigfleet.common.errors import SigfleetError

if TYPE_CHECKING:
    from mpi4py.MPI import Request

MASTER = 0

# A rank sleeps for a tenth of the time that it has waited, so an idle one costs next to nothing,
# and a busy one answers at once.
_SLEEP_SHARE = 0.1
_SHORTEST_SLEEP, _LONGEST_SLEEP = 0.0001, 0.05
# Except over shared memory with CMA, a message moves only while both ends call MPI.
_LONGEST_SLEEP_IN_TRANSFER = 0.001
# Over TCP, one call often makes no progress where several in a row do.
_PROBES_PER_POLL = 8


class World:
    """This process as a rank. Any thread may `post` and `wake`; one at a time does the rest."""

    def __init__(self) -> None:
        import mpi4py

        mpi4py.rc.thread_level = "serialized"
        mpi4py.rc.finalize = False  # It would wait for ever after a failure.
        from mpi4py import MPI

        self._mpi, self._comm = MPI, MPI.COMM_WORLD
        self.rank, self.size = self._comm.Get_rank(), self._comm.Get_size()
        if (expected := launched()) and expected.size != self.size:
            raise SigfleetError(
                f"the launcher started {expected.size} ranks, but MPI sees {self.size}: "
                "use the mpirun of the MPI library that mpi4py loads, or sigfleet's own -n"
            )
        self._posted: deque[tuple[int, bytes]] = deque()
        self._sending: list[tuple[Request, bytes]] = []
        self._receiving: dict[int, deque[tuple[Request, bytearray]]] = {}
        self._woken = threading.Event()

    @property
    def workers(self) -> range:
        return range(MASTER + 1, self.size)

    def post(self, rank: int, data: bytes) -> None:
        """Send a message at the next `wait`. Messages to one rank keep their order."""
        self._posted.append((rank, data))
        self.wake()

    def wake(self) -> None:
        self._woken.set()

    def wait(self) -> list[tuple[int, bytearray]]:
        """Carry messages until some arrive, or `wake` is called. Give each with its sender."""
        since = time.monotonic()
        while True:
            was_woken = self._woken.is_set()
            if was_woken:
                self._woken.clear()
            if (arrived := self._poll()) or was_woken:
                return arrived
            in_transfer = self._sending or any(self._receiving.values())
            longest = _LONGEST_SLEEP_IN_TRANSFER if in_transfer else _LONGEST_SLEEP
            sleep = (time.monotonic() - since) * _SLEEP_SHARE
            self._woken.wait(min(max(sleep, _SHORTEST_SLEEP), longest))

    def leave(self) -> None:
        """Finish sending, and leave MPI together with every other rank."""
        while self._posted or self._sending:
            self._poll()
            time.sleep(_SHORTEST_SLEEP)
        self._mpi.Finalize()

    def abort(self, status: int) -> NoReturn:
        self._comm.Abort(status)

    def _poll(self) -> list[tuple[int, bytearray]]:
        try:
            self._send()
            return self._receive()
        except self._mpi.Exception as error:
            raise SigfleetError(f"the cluster was lost: {error}") from None

    def _send(self) -> None:
        while self._posted:
            rank, data = self._posted.popleft()
            self._sending.append((self._comm.Isend(data, rank), data))
        self._sending = [(request, data) for request, data in self._sending if not request.Test()]

    def _receive(self) -> list[tuple[int, bytearray]]:
        status = self._mpi.Status()
        for _ in range(_PROBES_PER_POLL):
            if message := self._comm.Improbe(status=status):
                # Not `Recv`, which would block for as long as the sender is stalled.
                data = bytearray(status.Get_count())
                queue = self._receiving.setdefault(status.Get_source(), deque())
                queue.append((message.Irecv(data), data))
        arrived = []
        for rank, queue in self._receiving.items():
            while queue and queue[0][0].Test():
                arrived.append((rank, queue.popleft()[1]))
        return arrived
