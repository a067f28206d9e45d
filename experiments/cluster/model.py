"""One batch on a cluster, in simulated time. The real scheduler deals out the work."""

import math
import statistics
from bisect import bisect_left
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

from simpy import Environment, Event, Resource

from sigfleet._kernel import VerdictColumns
from sigfleet.cluster.messages import tasks_for
from sigfleet.cluster.world import MASTER, MIN_SLEEP, SLEEP_SHARE
from sigfleet.common.batches import DEFAULT_BATCH_SIZE, Batch, Layout, Reply
from sigfleet.experiments.trials.ranks import EqualShares
from sigfleet.experiments.trials.trial import Trial
from sigfleet.master.scheduler import Deliver, Instruction, Scheduler, Send

# A smaller share is not worth a thread of its own.
_MIN_SHARE = 1024
# How long a thread keeps a core that others are waiting for.
_TIME_SLICE = 0.001
_HEADER_BYTES = 200
_SPAN_BYTES = 24

_Process: TypeAlias = Generator[Event, Any, None]


@dataclass(frozen=True)
class Costs:
    """What was measured on this machine, in seconds."""

    # Pairs of a share's records and the CPU time to verify it, by rising size.
    verifying: Sequence[tuple[int, float]]
    # How much longer that takes when all cores of the machine are busy.
    crowding: float
    # The CPU time to send or receive a message, and to copy each record of it.
    message: float
    copy: float
    # What a worker spends on a task besides: mostly the hand-over between its threads.
    hand_over: float
    record_bytes: float
    verdict_bytes: float

    def to_verify(self, records: int) -> float:
        """On the line through the two nearest measurements, which may be extended."""
        after = min(max(1, bisect_left(self.verifying, (records, 0))), len(self.verifying) - 1)
        slope, intercept = statistics.linear_regression(
            *zip(*self.verifying[after - 1 : after + 1], strict=True)
        )
        return intercept + slope * records


@dataclass(frozen=True)
class Hardware:
    """A cluster to simulate."""

    # The machine of each rank, the master first, and the cores of each machine.
    machines: Sequence[str]
    cores: dict[str, int]
    # Of each worker.
    threads: int
    # Between machines.
    bytes_a_second: float
    latency: float


def shares_each(records: int, workers: int, threads: int) -> int:
    """A worker's shares: one a thread, unless they would be tiny or exceed the batch size."""
    own = records / workers
    rounds = math.ceil(own / threads / DEFAULT_BATCH_SIZE)
    return max(1, min(threads * rounds, int(own // _MIN_SHARE)))


def time_alone(costs: Costs, records: int, cores: int) -> float:
    """One node that uses all its cores, and sends no message."""
    shares = shares_each(records, 1, cores)
    slowdown = _slowdown(costs, min(shares, cores), cores)
    return math.ceil(shares / cores) * costs.to_verify(math.ceil(records / shares)) * slowdown


class Simulation:
    """With `is_scattered`, records and verdicts pass through the master, as in the paper.

    Otherwise the workers read and write for themselves, and only short messages travel.
    """

    def __init__(self, costs: Costs, hardware: Hardware, *, is_scattered: bool) -> None:
        self._costs, self._hardware, self._is_scattered = costs, hardware, is_scattered
        self._clock = clock = Environment()
        self._cores = {name: Resource(clock, cores) for name, cores in hardware.cores.items()}
        self._threads = [Resource(clock, hardware.threads) for _ in hardware.machines]
        # Each rank has one thread for messages, and the master's link has two directions.
        self._message_threads = [Resource(clock) for _ in hardware.machines]
        self._link_out, self._link_in = Resource(clock), Resource(clock)
        self._master_active_at = 0.0
        self._scheduler = Scheduler(tasks_for(hardware.threads), shares=EqualShares())
        self._delivered = clock.event()

    def seconds_for(self, records: int) -> float:
        """From scatter to gather. Call it once."""
        workers = len(self._hardware.machines) - 1
        for rank in range(1, workers + 1):
            self._scheduler.joined(rank)
        trial = Trial(workers, shares_each=shares_each(records, workers, self._hardware.threads))
        empty = Batch(memoryview(b""), memoryview(bytes(records * _SPAN_BYTES)), Layout(), [], 0)
        self._apply(self._scheduler.submitted(0, trial.on(empty)))
        self._clock.run(self._delivered)
        return self._clock.now

    def _apply(self, instructions: list[Instruction]) -> None:
        for instruction in instructions:
            if isinstance(instruction, Send):
                self._clock.process(self._task(instruction))
            elif isinstance(instruction, Deliver):
                self._delivered.succeed()

    def _task(self, send: Send) -> _Process:
        assert isinstance(send.task.work, Batch)
        costs, worker, records = self._costs, send.worker, send.task.work.records
        carried = records if self._is_scattered else 0
        handling = costs.message + carried * costs.copy

        yield from self._work(MASTER, self._message_threads, handling)
        self._master_active_at = self._clock.now
        yield from self._travel(worker, self._link_out, carried * costs.record_bytes)
        yield from self._work(worker, self._message_threads, handling)
        yield from self._work(worker, self._threads, costs.hand_over + costs.to_verify(records))
        yield from self._work(worker, self._message_threads, costs.message)
        yield from self._travel(worker, self._link_in, carried * costs.verdict_bytes)
        # The longer the master has waited, the longer it sleeps. Half a sleep is left on average.
        sleep = (self._clock.now - self._master_active_at) * SLEEP_SHARE
        yield self._clock.timeout(max(0, sleep - MIN_SLEEP) / 2)
        yield from self._work(MASTER, self._message_threads, costs.message)
        self._master_active_at = self._clock.now
        self._apply(self._scheduler.answered(worker, send.task.number, _reply(records)))

    def _work(self, rank: int, threads: list[Resource], seconds: float) -> _Process:
        """On one of the rank's threads, which takes turns at the cores of its machine."""
        cores = self._cores[self._hardware.machines[rank]]
        with threads[rank].request() as thread:
            yield thread
            while seconds > 0:
                with cores.request() as core:
                    yield core
                    slowdown = _slowdown(self._costs, cores.count, cores.capacity)
                    yield self._clock.timeout(min(seconds, _TIME_SLICE) * slowdown)
                seconds -= _TIME_SLICE

    def _travel(self, worker: int, link: Resource, size: float) -> _Process:
        hardware = self._hardware
        if hardware.machines[worker] != hardware.machines[MASTER]:
            with link.request() as turn:
                yield turn
                yield self._clock.timeout((_HEADER_BYTES + size) / hardware.bytes_a_second)
            yield self._clock.timeout(hardware.latency)
        yield self._clock.timeout(MIN_SLEEP / 2)


def _slowdown(costs: Costs, busy: int, cores: float) -> float:
    return 1 + (costs.crowding - 1) * (busy - 1) / max(1, cores - 1)


@cache
def _reply(records: int) -> Reply:
    return Reply(VerdictColumns.from_json_lines(b'{"index":0,"verdict":"valid"}\n' * records))
