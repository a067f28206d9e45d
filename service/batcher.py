"""Gathers the records of all requests and messages into shared batches, and keeps an engine fed."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from sigfleet.common.batches import Batch, Reply
from sigfleet.pipeline.engines import Engine
from sigfleet.service.refusals import stopping

# How long records wait for company while the engine is busy. An idle engine gets them at once.
_DEADLINE_SECONDS = 0.002
_MAX_SHARED_BYTES = 16 << 20


@dataclass
class _Request:
    pieces: int
    answer: asyncio.Future[Reply]
    replies: list[Reply] = field(default_factory=list)


class _Piece(NamedTuple):
    batch: Batch
    request: _Request
    deadline: float


_Open: TypeAlias = tuple[asyncio.Future[Reply], list[_Piece]]


class Batcher:
    """Answers requests in the order in which they came. The backlog bounds what waits here."""

    def __init__(self, engine: Engine, batch_size: int, max_open: int) -> None:
        self._engine = engine
        self._batch_size = batch_size
        self._waiting: deque[_Piece] = deque()
        self._has_waiting = asyncio.Event()
        self._room = asyncio.Semaphore(max_open)
        self._open: asyncio.Queue[_Open] = asyncio.Queue()
        self._unanswered: deque[_Request] = deque()
        self._open_records = self._waiting_records = 0
        self._has_ended = False

    @property
    def records(self) -> int:
        """Those not judged yet."""
        return self._waiting_records + self._open_records

    def verify(self, batches: Sequence[Batch]) -> asyncio.Future[Reply]:
        """`batches` are the records of one request: at least one."""
        if self._has_ended:
            raise stopping()
        request = _Request(len(batches), asyncio.get_running_loop().create_future())
        deadline = time.monotonic() + _DEADLINE_SECONDS
        self._unanswered.append(request)
        for batch in batches:
            self._waiting.append(_Piece(batch, request, deadline))
            self._waiting_records += batch.records
        self._has_waiting.set()
        return request.answer

    async def run(self) -> None:
        """Ends only with the engine's failure, or by cancellation."""
        # Submitting blocks while a cluster is busy.
        thread = ThreadPoolExecutor(1, thread_name_prefix="batcher")
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._feed(thread))
                tasks.create_task(self._collect())
        finally:
            thread.shutdown(wait=False)
            self._has_ended = True
            for request in self._unanswered:
                if not request.answer.done():
                    request.answer.set_exception(stopping())

    async def _feed(self, thread: ThreadPoolExecutor) -> None:
        while True:
            await self._has_waiting.wait()
            await self._room.acquire()
            if self._open_records and self._waiting_records < self._batch_size:
                await asyncio.sleep(self._waiting[0].deadline - time.monotonic())
            self._open.put_nowait(self._send_off(self._take(), thread))

    def _take(self) -> list[_Piece]:
        pieces = [self._waiting.popleft()]
        first = pieces[0].batch
        records, size = first.records, len(first.data)
        while self._waiting:
            batch = self._waiting[0].batch
            is_full = (
                records + batch.records > self._batch_size
                or size + len(batch.data) > _MAX_SHARED_BYTES
            )
            # A batch has one time, and waiting must not carry a record past a key's validity date.
            if is_full or int(batch.now) != int(first.now) or batch.layout != first.layout:
                break
            pieces.append(self._waiting.popleft())
            records, size = records + batch.records, size + len(batch.data)
        if not self._waiting:
            self._has_waiting.clear()
        self._waiting_records -= records
        self._open_records += records
        return pieces

    def _send_off(self, pieces: list[_Piece], thread: ThreadPoolExecutor) -> _Open:
        judged: Future[Reply] = Future()
        judged.set_running_or_notify_cancel()

        def relay(done: Future[Reply]) -> None:
            if done.cancelled():
                return  # The engine is closing, and nobody waits any more.
            if error := done.exception():
                judged.set_exception(error)
            else:
                judged.set_result(done.result())

        def submit() -> None:
            try:
                self._engine.submit(Batch.join([p.batch for p in pieces])).add_done_callback(relay)
            except BaseException as error:
                judged.set_exception(error)

        thread.submit(submit)
        return asyncio.wrap_future(judged), pieces

    async def _collect(self) -> None:
        while True:
            judged, pieces = await self._open.get()
            self._hand_back(await judged, pieces)
            self._room.release()
            del judged, pieces  # They may be large, and the next may be long in coming.

    def _hand_back(self, reply: Reply, pieces: list[_Piece]) -> None:
        counts = [piece.batch.records for piece in pieces]
        self._open_records -= sum(counts)
        for (_, request, _), part in zip(pieces, reply.split(counts), strict=True):
            request.replies.append(part)
            if len(request.replies) == request.pieces:
                self._unanswered.popleft()
                if not request.answer.cancelled():
                    request.answer.set_result(Reply.join(request.replies))
