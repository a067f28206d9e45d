"""The master in a world without MPI, whose workers the test plays."""

import json
import queue
from contextlib import closing

import pytest

from sigfleet import _kernel
from sigfleet.cluster import messages
from sigfleet.cluster.messages import (
    Crash,
    Failure,
    Finish,
    Finished,
    Heartbeat,
    Result,
    Start,
    Task,
)
from sigfleet.common.errors import ClusterLostError, SigfleetError
from sigfleet.common.events import Event
from sigfleet.common.nodes import Node
from sigfleet.common.settings import Settings
from sigfleet.master.master import Master
from tests.support.commands import PATIENCE_SECONDS
from tests.support.simulation import batch_of, echo


class PlayedWorld:
    """Its workers greet, start and finish by themselves. Tasks wait for the test."""

    def __init__(self, hosts):
        self.workers = range(1, len(hosts) + 1)
        self.starts = {}
        self._hosts = dict(zip(self.workers, hosts, strict=True))
        self._inbox = queue.SimpleQueue()
        self._tasks = {rank: queue.SimpleQueue() for rank in self.workers}
        for rank, host in self._hosts.items():
            greeting = json.dumps({"version": _kernel.VERSION, "host": host}).encode()
            self._inbox.put([(rank, greeting)])

    def with_traffic(self, node):
        return node

    def post(self, rank, *parts, is_routine=False):
        nodes = [Node(rank, "worker", self._hosts[rank], 0, 0, threads=1)]
        match message := messages.decode(b"".join(parts)):
            case Start():
                self.starts[rank] = message
                self.say(rank, Heartbeat(nodes))
            case Task():
                self._tasks[rank].put(message)
            case Finish():
                self.say(rank, Finished(nodes))

    def wake(self):
        self._inbox.put([])

    def wait(self, seconds, **_):
        try:
            return self._inbox.get(timeout=seconds)
        except queue.Empty:
            return []

    def say(self, rank, message):
        self._inbox.put([(rank, messages.encode(message))])

    def task_of(self, rank):
        return self._tasks[rank].get(timeout=PATIENCE_SECONDS)

    def answer(self, rank, task):
        self.say(rank, Result(task.number, echo(task.work)))


@pytest.fixture
def world():
    return PlayedWorld(["north", "south", "south"])


@pytest.fixture
def news():
    return []


@pytest.fixture
def master(world, news):
    with closing(Master(world, Start(Settings(), None), news.append)) as master:
        yield master


def test_workers_learn_how_many_share_their_host(master, world):
    assert [world.starts[rank].workers_by_host for rank in world.workers] == [
        {"north": 1, "south": 2}
    ] * 3


def test_a_batch_is_scattered_and_gathered_in_order(master, world):
    future = master.submit(batch_of(30))
    for rank in reversed(world.workers):
        world.answer(rank, world.task_of(rank))
    assert future.result(PATIENCE_SECONDS) == echo(batch_of(30))
    assert [node.records for node in master.finish()] == [0, 10, 10, 10]


def test_the_task_of_a_crashed_worker_goes_to_another_and_counts_once(master, world, news):
    future = master.submit(batch_of(30))
    tasks = {rank: world.task_of(rank) for rank in world.workers}
    world.say(1, Crash("out of memory"))
    for rank in world.workers:
        world.answer(rank, tasks[rank])
    again = world.task_of(2)
    assert again.work == tasks[1].work
    world.answer(2, again)
    assert future.result(PATIENCE_SECONDS) == echo(batch_of(30))
    assert [(node.records, node.up) for node in master.finish()[1:]] == [
        (0, False),
        (20, True),
        (10, True),
    ]
    events = [str(each) for each in news if isinstance(each, Event)]
    assert events == ["worker_died: rank 1 on north: out of memory"]


def test_a_failure_of_one_worker_ends_the_job(master, world, news):
    future = master.submit(batch_of(30))
    world.say(2, Failure("the self-test failed"))
    with pytest.raises(SigfleetError, match="the self-test failed"):
        future.result(PATIENCE_SECONDS)
    assert news[-1] == Failure("the self-test failed")


def test_with_no_worker_left_the_cluster_is_lost(master, world, news):
    future = master.submit(batch_of(30))
    for rank in world.workers:
        world.say(rank, Crash("out of memory"))
    with pytest.raises(ClusterLostError):
        future.result(PATIENCE_SECONDS)
    assert news[-1] == Crash("every worker has died")
