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

# How long records wait for others while the engine is busy. An idle engine gets them at once.
_LINGER_SECONDS = 0.002


@dataclass
class _Request:
    """A request or message, with the verdicts of those of its pieces that are verified."""

    pieces: int
    answer: asyncio.Future[Delivery]
    deliveries: list[Delivery] = field(default_factory=list)


class _Piece(NamedTuple):
    """One of the batches that a request was framed into."""

    batch: Batch
    request: _Request
    deadline: float


class Batcher:
    """Joins the records of all requests into shared batches, and hands each request its verdicts.

    Requests are answered in the order in which they came. The backlog bounds what waits here.
    """

    def __init__(self, pipeline: Pipeline[Batch], batch_size: int) -> None:
        self._pipeline, self._batch_size = pipeline, batch_size
        self._waiting: deque[_Piece] = deque()
        self._has_waiting = asyncio.Event()
        # A batch is not closed before the pipeline can take it, so that it fills meanwhile.
        self._capacity = asyncio.Semaphore(pipeline.max_open)
        self._source: queue.SimpleQueue[list[Batch] | None] = queue.SimpleQueue()
        self._open: deque[list[_Piece]] = deque()
        self._unanswered: deque[_Request] = deque()
        self._open_records = self._waiting_records = 0
        self._has_ended = False

    @property
    def records(self) -> int:
        """How many records are waiting or being verified."""
        return self._waiting_records + self._open_records

    def verify(self, batches: Sequence[Batch]) -> asyncio.Future[Delivery]:
        """`batches` are the records of one request: at least one."""
        if self._has_ended:
            raise stopping()
        request = _Request(len(batches), asyncio.get_running_loop().create_future())
        deadline = time.monotonic() + _LINGER_SECONDS
        self._unanswered.append(request)
        for batch in batches:
            self._waiting.append(_Piece(batch, request, deadline))
            self._waiting_records += batch.records
        self._has_waiting.set()
        return request.answer

    async def run(self) -> None:
        """Ends only with the engine's failure, or by cancellation."""
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._feed())
                tasks.create_task(self._run_pipeline())
        finally:
            self._source.put(None)
            self._has_ended = True
            for request in self._unanswered:
                if not request.answer.done():
                    request.answer.set_exception(stopping())

    async def _run_pipeline(self) -> None:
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
        await asyncio.wrap_future(failure)

    async def _feed(self) -> None:
        while True:
            await self._has_waiting.wait()
            await self._capacity.acquire()
            if self._open_records and self._waiting_records < self._batch_size:
                await asyncio.sleep(self._waiting[0].deadline - time.monotonic())
            self._close_batch()

    def _close_batch(self) -> None:
        joiner, pieces = BatchJoiner(self._batch_size), []
        while self._waiting and joiner.fits(self._waiting[0].batch):
            pieces.append(self._waiting.popleft())
            joiner.add(pieces[-1].batch)
        if not self._waiting:
            self._has_waiting.clear()
        self._waiting_records -= joiner.records
        self._open_records += joiner.records
        self._open.append(pieces)
        self._source.put(joiner.take())

    def _hand_back(self, delivery: Delivery) -> None:
        pieces = self._open.popleft()
        counts = [piece.batch.records for piece in pieces]
        self._open_records -= sum(counts)
        for (_, request, _), part in zip(pieces, delivery.split(counts), strict=True):
            request.deliveries.append(part)
            if len(request.deliveries) == request.pieces:
                self._unanswered.popleft()
                if not request.answer.done():
                    request.answer.set_result(Delivery.join(request.deliveries))
        self._capacity.release()
