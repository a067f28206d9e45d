"""Keeps an engine fed, and gives its replies in input order."""

import queue
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

from sigfleet.common.batches import Batch, Reply
from sigfleet.pipeline.engines import Engine

_CHECK_SECONDS = 0.2


def replies_in_order(
    engine: Engine, batches: Iterable[Batch], max_open: int
) -> Iterator[tuple[Batch, Reply]]:
    """Give each batch and its reply. `max_open` bounds the memory in use.

    A thread reads the input, so that verdicts come out while a pipe is silent. If reading fails,
    the verdicts of all that was read still come first.
    """
    opened: queue.SimpleQueue[tuple[Batch, Future[Reply]] | BaseException | None]
    opened = queue.SimpleQueue()
    room = threading.Semaphore(max_open)

    def feed() -> None:
        try:
            for batch in batches:
                room.acquire()
                opened.put((batch, engine.submit(batch)))
            opened.put(None)
        except BaseException as error:
            opened.put(error)

    threading.Thread(target=feed, name="intake", daemon=True).start()
    while True:
        try:
            item = opened.get(timeout=_CHECK_SECONDS)
        except queue.Empty:
            engine.check()
            continue
        if item is None:
            return
        if isinstance(item, BaseException):
            raise item
        batch, future = item
        yield batch, future.result()
        room.release()
