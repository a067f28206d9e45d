"""The program on each rank: the product's master and worker loop, with equal shares and timers."""

import sys
import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from functools import partial
from typing import NoReturn

from msgspec import msgpack

from sigfleet.cluster.messages import Message, Start
from sigfleet.cluster.rank import run_supervised_rank
from sigfleet.cluster.world import World
from sigfleet.common.batches import Batch, Reply
from sigfleet.experiments.trials.trial import Trial
from sigfleet.experiments.trials.verifier import TrialVerifier
from sigfleet.master.master import Master
from sigfleet.master.pace import SharePolicy
from sigfleet.master.recovery.relay import relay
from sigfleet.worker.local import LocalWorker
from sigfleet.worker.loop import serve

# A rank sleeps for a share of the time that it has been idle. The first ping finds a worker in a
# long sleep, and the others doze off while it wakes; after the third, all poll at full rate.
_WAKE_UP_PINGS = 3


class EqualShares(SharePolicy):
    """The paper's split: the first workers get the same number of records, give or take one."""

    def shares(self, batch: Batch, workers: Collection[int]) -> dict[int, float]:
        trial = Trial.of(batch)
        ranks = sorted(workers)[: min(trial.workers, batch.records)]
        # Whole records, so that in every repeat the same ranks get the larger shares.
        sizes = (len(range(first, batch.records, len(ranks))) for first in range(len(ranks)))
        whole = batch.records * trial.shares_each
        return {rank: size / whole for rank, size in zip(ranks, sizes, strict=True)}


class TimedMaster(Master):
    """A master that runs one batch at a time, and adds its wall and CPU time as the last note."""

    def __init__(self, world: World, start: Start, notify: Callable[[Message], None]) -> None:
        super().__init__(world, start, notify, EqualShares())

    def submit(self, batch: Batch) -> Future[Reply]:
        ping = Trial(min(Trial.of(batch).workers, batch.records)).ping()
        for _ in range(_WAKE_UP_PINGS):
            super().submit(ping).result()
        wall, cpu = time.perf_counter(), time.process_time()
        verdicts, notes = super().submit(batch).result()
        times = time.perf_counter() - wall, time.process_time() - cpu
        done: Future[Reply] = Future()
        done.set_result(Reply(verdicts, (*notes, msgpack.encode(times))))
        return done


def serve_trials(world: World) -> NoReturn:
    make_verifier = partial(TrialVerifier, world.rank)
    serve(world, make_worker=partial(LocalWorker, make_verifier=make_verifier))


if __name__ == "__main__":
    sys.exit(
        run_supervised_rank(sys.argv[1], partial(relay, make_master=TimedMaster), serve_trials)
    )
