"""Messages between ranks, without the spinning of MPI's blocking calls."""

import math
import os
import struct
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from sigfleet import _kernel
from sigfleet.cluster.environment import launched
from sigfleet.common.batches import Bytes
from sigfleet.common.errors import ClusterLostError, SigfleetError

if TYPE_CHECKING:
    from mpi4py.MPI import Message, Request

MASTER = 0

# A rank sleeps for a tenth of the time that it has waited, so an idle one costs next to nothing,
# and a busy one answers at once. A lone request waits for half the longest sleep, on average.
_SLEEP_SHARE = 0.1
_SHORTEST_SLEEP, _LONGEST_SLEEP = 0.0001, 0.03
# Except over shared memory with CMA, a message moves only while both ends call MPI.
_LONGEST_SLEEP_IN_TRANSFER = 0.001
# A probe finds what the one before it took in. Over TCP, only one in several takes anything in.
_PROBES_ON_ONE_HOST, _PROBES_OVER_TCP = 2, 8
_SECONDS_TO_FLUSH = 2
_WORK_TAG, _ROUTINE_TAG, _SIZE_TAG = 0, 1, 2
# A larger message is not joined for sending: its size goes ahead, and then each of its parts.
_MAX_JOINED_BYTES = 256 << 10
_SIZE = struct.Struct("<Q")


class _Sending(NamedTuple):
    rank: int
    tag: int
    request: "Request"
    data: Bytes


@dataclass
class _Arriving:
    data: memoryview
    # Of the parts whose receiving has begun.
    matched_bytes: int = 0
    requests: list["Request"] = field(default_factory=list)

    @property
    def awaits_parts(self) -> bool:
        return self.matched_bytes < len(self.data)

    def is_whole(self) -> bool:
        while self.requests and self.requests[-1].Test():
            self.requests.pop()
        return not (self.requests or self.awaits_parts)


class World:
    """This process as a rank. Any thread may `post` and `wake`; one at a time does the rest."""

    def __init__(self) -> None:
        # Else, on an oversubscribed host, each probe that finds nothing gives the core away.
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
        # Called within `wait`. Without ULFM it never is: the launcher then ends every rank.
        self.on_death: Callable[[int], None] = _give_up
        # False if some rank will never come to an orderly end.
        self.is_whole = True
        self._dead: set[int] = set()
        self._posted: deque[tuple[int, Bytes, int]] = deque()
        self._sending: list[_Sending] = []
        self._receiving: dict[int, deque[_Arriving]] = {}
        self._unfinished: list[object] = []
        is_one_host = os.environ.get("OMPI_COMM_WORLD_LOCAL_SIZE") == str(self.size)
        self._probes = _PROBES_ON_ONE_HOST if is_one_host else _PROBES_OVER_TCP
        # Released to wake. An idle rank does little but wait, and an Event costs twice as much.
        self._asleep = threading.Lock()
        self._active_at = time.monotonic()

    @property
    def workers(self) -> range:
        return range(MASTER + 1, self.size)

    def post(self, rank: int, *parts: Bytes, is_routine: bool = False) -> None:
        """Send the parts as one message at the next `wait`. Messages to one rank keep their order.

        No work follows a routine message, so both ends go on sleeping long after it.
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

    def wake(self) -> None:
        with suppress(RuntimeError):  # It is awake already.
            self._asleep.release()

    def wait(
        self, seconds: float = math.inf, longest_sleep: float = _LONGEST_SLEEP, slack: float = 0
    ) -> list[tuple[int, memoryview]]:
        """Carry messages until some arrive, or `wake` is called. Give each with its sender.

        With `slack`, it sleeps as if it had waited for so many seconds already: a caller who
        knows that nothing is due soon saves dozens of polls.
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
            longest = _LONGEST_SLEEP_IN_TRANSFER if in_transfer else longest_sleep
            sleep = (now - self._active_at + (0 if in_transfer else slack)) * _SLEEP_SHARE
            was_woken = self._asleep.acquire(timeout=min(max(sleep, _SHORTEST_SLEEP), longest))

    def flush(self) -> None:
        """Finish sending, except to a rank that no longer listens."""
        deadline = time.monotonic() + _SECONDS_TO_FLUSH
        while (self._posted or self._sending) and time.monotonic() < deadline:
            self._poll()
            time.sleep(_SHORTEST_SLEEP)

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
            while queue and queue[0].is_whole():
                arrived.append((rank, queue.popleft().data))
            if not queue:
                del self._receiving[rank]

    def _begin_receiving(self, message: "Message", rank: int, tag: int) -> None:
        queue, size = self._receiving.setdefault(rank, deque()), self._status.Get_count()
        if tag == _SIZE_TAG:
            message.Recv(announced := bytearray(size))  # So small a message is here already.
            queue.append(_Arriving(_kernel.buffer(*_SIZE.unpack(announced))))
            return
        if not (queue and queue[-1].awaits_parts):
            queue.append(_Arriving(_kernel.buffer(size)))
        whole, start = queue[-1], queue[-1].matched_bytes
        # Not `Recv`, which would block for as long as the sender is stalled.
        whole.requests.append(message.Irecv(whole.data[start : start + size]))
        whole.matched_bytes += size

    def _find_dead_ranks(self) -> bool:
        """Whether a death explains an error of MPI."""
        try:
            # Until a death is acknowledged, every probe fails.
            count = self._comm.Ack_failed()
            failed = self._comm.Get_failed().Translate_ranks(range(count), self._comm.Get_group())
        except (NotImplementedError, self._mpi.Exception):
            return False
        newly_dead = set(failed) - self._dead
        for rank in sorted(newly_dead):
            self._dead.add(rank)
            # MPI may yet touch the buffers of transfers that never ended.
            unsent = [each for each in self._sending if each.rank == rank]
            self._unfinished.append((unsent, self._receiving.pop(rank, None)))
            self._sending = [each for each in self._sending if each.rank != rank]
            self.on_death(rank)
            self.wake()
        return bool(newly_dead)


def _give_up(rank: int) -> None:
    raise ClusterLostError(f"the cluster was lost: rank {rank} died")
