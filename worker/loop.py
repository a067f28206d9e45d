"""A worker rank: answers the master until it is dismissed."""

from concurrent.futures import Future
from functools import partial

from sigfleet.cluster.world import MASTER, World
from sigfleet.common import messages
from sigfleet.common.batches import Reply
from sigfleet.common.messages import Dismiss, Failure, Finish, Finished, Result, Start, Task
from sigfleet.worker.local import LocalWorker


def serve(world: World) -> None:
    """Only this thread calls MPI; the worker's threads post their results to it."""
    worker: LocalWorker | None = None

    def tell(message: messages.Message) -> None:
        world.post(MASTER, messages.encode(message))

    def answer(number: int, done: Future[Reply]) -> None:
        if error := done.exception():
            tell(Failure.on_rank(world.rank, error))
        else:
            tell(Result(number, done.result()))

    while True:
        for _, data in world.wait():
            try:
                match messages.decode(data):
                    case Start() as start:
                        worker = LocalWorker(start, world.rank)
                    case Task(number, batch) if worker:
                        worker.submit(batch).add_done_callback(partial(answer, number))
                    case Finish() if worker:
                        tell(Finished(worker.finish()))
                    case Dismiss():
                        return
            except Exception as error:
                tell(Failure.on_rank(world.rank, error))
