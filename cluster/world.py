"""Messages between ranks. It polls and sleeps, since MPI's blocking calls spin on a core."""

import math
import os
import struct
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from sigfleet import _kernel
from sigfleet.cluster.environment import launched
from sigfleet.common.batches import Bytes
from sigfleet.common.errors import ClusterLostError, SigfleetError
from sigfleet.common.nodes import Node

if TYPE_CHECKING:
    from mpi4py.MPI import Message, Request

MASTER = 0

# A rank sleeps for a tenth of the time that it has been idle, so an idle one uses almost no CPU,
# and a busy one answers at once. A request to an idle rank waits half of _MAX_SLEEP on average.
SLEEP_SHARE = 0.1
MIN_SLEEP, _MAX_SLEEP = 0.0001, 0.03
# Except over shared memory with CMA, a message moves only while both ends call MPI.
_MAX_SLEEP_IN_TRANSFER = 0.001
# A probe sees only what an earlier probe read from the network. Over TCP, few probes read at all.
_PROBES_ON_ONE_HOST, _PROBES_OVER_TCP = 2, 8
_SECONDS_TO_FLUSH = 2
_WORK_TAG, _ROUTINE_TAG, _SIZE_TAG = 0, 1, 2
# A larger message is not joined for sending: its size goes ahead, and then each of its parts.
_MAX_JOINED_BYTES = 256 << 10
_SIZE = struct.Struct("<Q")


class _Sending(NamedTuple):
    """A send in progress. It keeps its data alive until MPI has finished with it."""

    rank: int
    tag: int
    request: "Request"
    data: Bytes


@dataclass
class _Receiving:
    """A message that is being received, perhaps in several parts."""

    data: memoryview
    # The total size of the parts that have started to arrive.
    matched_bytes: int = 0
    requests: list["Request"] = field(default_factory=list)

    @property
    def awaits_parts(self) -> bool:
        return self.matched_bytes < len(self.data)

    def is_complete(self) -> bool:
        while self.requests and self.requests[-1].Test():
            self.requests.pop()
        return not (self.requests or self.awaits_parts)


class World:
    """This rank's connection to the other ranks of its MPI job.

    Any thread may call `post`, `wake` and `is_sending_to`. The rest is for one thread at a time.
    """

    def __init__(self) -> None:
        # Otherwise, on an oversubscribed host, each probe that finds nothing yields the core.
        os.environ.setdefault("OMPI_MCA_mpi_yield_when_idle", "0")
        import mpi4py

        mpi4py.rc.thread_level = "serialized"
        mpi4py.rc.finalize = False  # It would wait for ever after a failure.
        from mpi4py import MPI

        self._mpi, self._comm, self._status = MPI, MPI.COMM_WORLD, MPI.Status()
        self.rank, self.size = self._comm.Get_rank(), self._comm.Get_size()
        if (expected := launched()) and expected.size != self.size:
            raise SigfleetError(
                f"the launcher started {expected.size} ranks, but MPI sees {self.size}: "
                "use the mpirun of the MPI library that mpi4py loads, or sigfleet's own -n"
            )
        # Called from `wait` when a rank has died. Without ULFM, the launcher ends all ranks first.
        self.on_death: Callable[[int], None] = _give_up
        # False once a rank is lost, and so cannot take part in MPI_Finalize.
        self.all_ranks_up = True
        self._bytes_received = self._bytes_sent = 0
        self._dead: set[int] = set()
        self._posted: deque[tuple[int, Bytes, int]] = deque()
        self._sending: list[_Sending] = []
        self._receiving: dict[int, deque[_Receiving]] = {}
        self._unfinished: list[object] = []
        is_one_host = os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE") == str(self.size)
        self._probes = _PROBES_ON_ONE_HOST if is_one_host else _PROBES_OVER_TCP
        # `wake` releases it. An idle rank mostly waits, and an Event costs twice as much CPU.
        self._asleep = threading.Lock()
        self._active_at = time.monotonic()

    @property
    def workers(self) -> range:
        return range(MASTER + 1, self.size)

    def post(self, rank: int, *parts: Bytes, is_routine: bool = False) -> None:
        """Sends the parts as one message at the next `wait`. Messages to a rank keep their order.

        A routine message, such as a heartbeat, does not make either end poll more often.
        """
        tag, size = _ROUTINE_TAG if is_routine else _WORK_TAG, sum(map(len, parts))
        if len(parts) == 1 or size <= _MAX_JOINED_BYTES:
            self._posted.append((rank, parts[0] if len(parts) == 1 else b"".join(parts), tag))
        else:
            each_part = [(rank, part, tag) for part in parts if part]
            # In one step, so that no other thread's message comes between.
            self._posted.extend([(rank, _SIZE.pack(size), _SIZE_TAG), *each_part])
        if not is_routine:
            self.wake()

    def is_sending_to(self, rank: int) -> bool:
        return any(each[0] == rank for each in [*self._posted, *self._sending])

    def with_traffic(self, node: Node) -> Node:
        return replace(node, bytes_received=self._bytes_received, bytes_sent=self._bytes_sent)

    def wake(self) -> None:
        with suppress(RuntimeError):  # It is awake already.
            self._asleep.release()

    def wait(
        self, seconds: float = math.inf, max_sleep: float = _MAX_SLEEP, slack: float = 0
    ) -> list[tuple[int, memoryview]]:
        """Polls until messages arrive or `wake` is called. Returns each with its sender's rank.

        `slack` is added to the idle time, which lengthens the sleeps: a caller that expects
        nothing soon saves dozens of polls.
        """
        deadline = time.monotonic() + seconds
        was_woken = self._asleep.acquire(blocking=False)
        while True:
            if was_woken:
                self._active_at = time.monotonic()
            arrived, now = self._poll(), time.monotonic()
            if arrived or was_woken or now >= deadline:
                return arrived
            in_transfer = self._receiving or any(each.tag == _WORK_TAG for each in self._sending)
            limit = _MAX_SLEEP_IN_TRANSFER if in_transfer else max_sleep
            sleep = (now - self._active_at + (0 if in_transfer else slack)) * SLEEP_SHARE
            was_woken = self._asleep.acquire(timeout=min(max(sleep, MIN_SLEEP), limit))

    def flush(self) -> None:
        """Finish sending, except to a rank that no longer listens."""
        deadline = time.monotonic() + _SECONDS_TO_FLUSH
        while (self._posted or self._sending) and time.monotonic() < deadline:
            self._poll()
            time.sleep(MIN_SLEEP)

    def leave(self) -> None:
        """Leave MPI together with every other rank."""
        self.flush()
        self._mpi.Finalize()

    def abort(self, status: int) -> NoReturn:
        self._comm.Abort(status)

    def _poll(self) -> list[tuple[int, memoryview]]:
        arrived: list[tuple[int, memoryview]] = []
        try:
            self._send()
            self._receive(arrived)
        except self._mpi.Exception as error:
            if not self._find_dead_ranks():
                raise ClusterLostError(f"the cluster was lost: {error}") from None
        return [(rank, data) for rank, data in arrived if rank not in self._dead]

    def _send(self) -> None:
        while self._posted:
            rank, data, tag = self._posted[0]
            if rank not in self._dead:
                self._sending.append(_Sending(rank, tag, self._comm.Isend(data, rank, tag), data))
                self._bytes_sent += len(data)
            self._posted.popleft()
        if self._sending:
            self._sending = [each for each in self._sending if not each.request.Test()]

    def _receive(self, arrived: list[tuple[int, memoryview]]) -> None:
        status = self._status
        misses = 0
        while misses < self._probes:
            if not (message := self._comm.Improbe(status=status)):
                misses += 1
            elif status.source not in self._dead:
                self._begin_receiving(message, status.source, status.tag)
                if status.tag == _WORK_TAG:
                    self._active_at = time.monotonic()
        for rank, queue in list(self._receiving.items()):
            while queue and queue[0].is_complete():
                arrived.append((rank, queue.popleft().data))
            if not queue:
                del self._receiving[rank]

    def _begin_receiving(self, message: "Message", rank: int, tag: int) -> None:
        queue, size = self._receiving.setdefault(rank, deque()), self._status.Get_count()
        self._bytes_received += size
        if tag == _SIZE_TAG:
            message.Recv(announced := bytearray(size))  # It is tiny, so this cannot block.
            queue.append(_Receiving(_kernel.buffer(*_SIZE.unpack(announced))))
            return
        if not (queue and queue[-1].awaits_parts):
            queue.append(_Receiving(_kernel.buffer(size)))
        whole, start = queue[-1], queue[-1].matched_bytes
        # Not `Recv`, which would block for as long as the sender is stalled.
        whole.requests.append(message.Irecv(whole.data[start : start + size]))
        whole.matched_bytes += size

    def _find_dead_ranks(self) -> bool:
        """Handles ranks that have newly died. True if there are any, which explains an error."""
        try:
            # Until a death is acknowledged, every probe fails.
            count = self._comm.Ack_failed()
            failed = self._comm.Get_failed().Translate_ranks(range(count), self._comm.Get_group())
        except (NotImplementedError, self._mpi.Exception):
            return False
        newly_dead = set(failed) - self._dead
        for rank in sorted(newly_dead):
            self._dead.add(rank)
            # MPI may still touch the buffers of unfinished transfers, so keep them alive.
            unsent = [each for each in self._sending if each.rank == rank]
            self._unfinished.append((unsent, self._receiving.pop(rank, None)))
            self._sending = [each for each in self._sending if each.rank != rank]
            self.on_death(rank)
            self.wake()
        return bool(newly_dead)


def _give_up(rank: int) -> None:
    raise ClusterLostError(f"the cluster was lost: rank {rank} died")
