"""The source and the sink of the service's pipeline, which HTTP and MQTT share."""

import asyncio
import queue
import threading
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from sigfleet.common.batches import Batch, BatchJoiner
from sigfleet.pipeline.delivery import Delivery
from sigfleet.pipeline.pipeline import Pipeline
from sigfleet.service.refusals import stopping

# A batch with fewer records skips the engine's queue, and is not split: one worker verifies it
# sooner than several can be woken.
MIN_SHARE = 128
# How long records wait for others while the engine is busy. An idle engine gets them at once.
_LINGER_SECONDS = 0.002


@dataclass(slots=True)
class _Request:
    """A request, or messages that came together, with those of its verdicts that are back."""

    unverified: int
    answer: asyncio.Future[Delivery]
    deadline: float
    deliveries: list[Delivery] = field(default_factory=list)


class _Piece(NamedTuple):
    """Some records of one request."""

    batch: Batch
    records: int
    request: _Request


class Batcher:
    """Joins the records of all requests into shared batches, and hands each request its verdicts.

    A pipeline delivers in order, so small requests have one of their own.
    """

    def __init__(self, pipeline: Pipeline[Batch], batch_size: int) -> None:
        self._small = _Lane(pipeline, min(batch_size, MIN_SHARE - 1))
        self._large = _Lane(pipeline, batch_size)

    @property
    def records(self) -> int:
        """How many records are waiting or being verified."""
        return self._small.records + self._large.records

    def verify(self, batches: Sequence[Batch]) -> asyncio.Future[Delivery]:
        """`batches` are the records of one request: at least one."""
        is_small = len(batches) == 1 and batches[0].records < MIN_SHARE
        return (self._small if is_small else self._large).verify(batches)

    async def run(self) -> None:
        """Ends only with the engine's failure, or by cancellation."""
        async with asyncio.TaskGroup() as tasks:
            for lane in (self._small, self._large):
                tasks.create_task(lane.feed())
                tasks.create_task(lane.run_pipeline())


class _Lane:
    """One run of the pipeline. The backlog bounds what waits for it.

    Requests of about one size share a queue, and are answered in the order in which they came. The
    queues take turns, so that none waits for a far larger one.
    """

    def __init__(self, pipeline: Pipeline[Batch], batch_size: int) -> None:
        self._pipeline = pipeline
        self._size = batch_size
        # By class of size, in the order of their turns. No queue is empty.
        self._queues: dict[int, deque[_Piece]] = {}
        self._has_waiting = asyncio.Event()
        # A batch is not closed before the pipeline can take it, so that it fills meanwhile.
        self._capacity = asyncio.Semaphore(pipeline.max_open)
        self._source: queue.SimpleQueue[list[Batch] | None] = queue.SimpleQueue()
        self._open: deque[list[_Piece]] = deque()
        self._open_records = self._waiting_records = 0
        self._has_ended = False

    @property
    def records(self) -> int:
        return self._waiting_records + self._open_records

    def verify(self, batches: Sequence[Batch]) -> asyncio.Future[Delivery]:
        if self._has_ended:
            raise stopping()
        answer = asyncio.get_running_loop().create_future()
        request, pieces = _Request(0, answer, time.monotonic() + _LINGER_SECONDS), []
        for batch in batches:
            pieces.append(_Piece(batch, records := batch.records, request))
            request.unverified += records
        self._queues.setdefault(_class_of(request.unverified), deque()).extend(pieces)
        self._waiting_records += request.unverified
        self._has_waiting.set()
        return answer

    async def run_pipeline(self) -> None:
        loop, failure = asyncio.get_running_loop(), Future[None]()
        failure.set_running_or_notify_cancel()

        def sink(_: Batch, delivery: Delivery) -> None:
            loop.call_soon_threadsafe(self._hand_back, delivery)

        def run() -> None:
            try:
                self._pipeline.run(map(Batch.join, iter(self._source.get, None)), sink)
            except BaseException as error:
                failure.set_exception(error)

        # A daemon, since the service must be able to end while a batch is stuck.
        threading.Thread(target=run, name="pipeline", daemon=True).start()
        try:
            await asyncio.wrap_future(failure)
        finally:
            self._end()

    async def feed(self) -> None:
        while True:
            await self._has_waiting.wait()
            await self._capacity.acquire()
            turn = next(iter(self._queues))
            if self._open_records and self._waiting_records < self._size:
                await asyncio.sleep(self._queues[turn][0].request.deadline - time.monotonic())
            waiting = self._queues.pop(turn)
            self._close_batch(waiting)
            if waiting:
                self._queues[turn] = waiting
            elif not self._queues:
                self._has_waiting.clear()

    def _end(self) -> None:
        self._source.put(None)
        self._has_ended = True
        for pieces in [*self._queues.values(), *self._open]:
            for piece in pieces:
                if not piece.request.answer.done():
                    piece.request.answer.set_exception(stopping())

    def _close_batch(self, waiting: deque[_Piece]) -> None:
        joiner, pieces = BatchJoiner(self._size), []
        while waiting and joiner.fits(waiting[0].batch):
            pieces.append(waiting.popleft())
            joiner.add(pieces[-1].batch)
        self._waiting_records -= joiner.records
        self._open_records += joiner.records
        self._open.append(pieces)
        self._source.put(joiner.take())

    def _hand_back(self, delivery: Delivery) -> None:
        pieces = self._open.popleft()
        counts = [piece.records for piece in pieces]
        self._open_records -= sum(counts)
        parts = delivery.split(counts)
        for (_, count, request), part in zip(pieces, parts, strict=True):
            request.deliveries.append(part)
            request.unverified -= count
            if not (request.unverified or request.answer.done()):
                is_whole = len(request.deliveries) == 1
                request.answer.set_result(part if is_whole else Delivery.join(request.deliveries))
        self._capacity.release()


def _class_of(records: int) -> int:
    """Each class takes sixteen times as many as the one before, from `MIN_SHARE` on."""
    return max(records.bit_length() // 4, 1)
