"""The master rank: drives the scheduler with MPI, on a thread of its own."""

import threading
from collections import deque
from concurrent.futures import Future

from sigfleet.cluster.roll_call import call_roll
from sigfleet.cluster.world import World
from sigfleet.common import messages
from sigfleet.common.batches import Batch, Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.common.events import OnEvent
from sigfleet.common.keyring import KeyringData
from sigfleet.common.messages import Crash, Failure, Finish, Finished, Pulse, Reload, Result, Start
from sigfleet.common.nodes import Node, Stopwatch
from sigfleet.common.pulses import PULSE_SECONDS, AwakeClock
from sigfleet.common.tickets import Tickets
from sigfleet.master.scheduler import Deliver, Instruction, Scheduler, Send
from sigfleet.schemes.keyrings import load_reader


class Master:
    def __init__(self, world: World, start: Start, on_event: OnEvent) -> None:
        self._stopwatch = Stopwatch()
        self._world, self._settings = world, start.settings
        self._latest = {
            rank: Node(rank, "worker", host, 0, 0) for rank, host in call_roll(world).items()
        }
        # One task more than it has threads, so that a worker never waits for its next.
        self._scheduler = Scheduler(world.workers, start.settings.threads + 1, start.smallest_share)
        self._tickets = Tickets()
        self._submitted: deque[tuple[int, Batch]] = deque()
        self._nodes: list[Node] = []
        self._is_closed = False

        self._tell_all(start)
        self._thread = threading.Thread(target=self._run, name="master", daemon=True)
        self._thread.start()

    def submit(self, batch: Batch) -> Future[Reply]:
        ticket, future = self._tickets.issue()
        self._submitted.append((ticket, batch))
        self._world.wake()
        return future

    def reload(self, keyring: KeyringData) -> None:
        load_reader(self._settings, keyring)
        self._tell_all(Reload(keyring))

    def nodes(self) -> list[Node]:
        return [self._stopwatch.node(self._world.rank, "master"), *self._latest.values()]

    def is_ready(self) -> bool:
        return self._thread.is_alive()

    def check(self) -> None:
        self._tickets.check()

    def finish(self) -> list[Node]:
        self._tell_all(Finish())
        self._thread.join()
        self.check()
        workers = sorted(self._nodes, key=lambda node: node.rank)
        return [self._stopwatch.node(self._world.rank, "master"), *workers]

    def close(self) -> None:
        self._is_closed = True
        self._world.wake()
        self._thread.join()

    def _tell_all(self, message: messages.Message) -> None:
        data = messages.encode(message)
        for worker in self._world.workers:
            self._world.post(worker, data)

    def _run(self) -> None:
        clock = AwakeClock()
        try:
            while len(self._nodes) < len(self._world.workers) and not self._is_closed:
                if clock.is_pulse_due():
                    for worker in self._world.workers:
                        self._world.post(worker, messages.encode(Pulse([])), is_routine=True)
                for worker, data in self._world.wait(PULSE_SECONDS):
                    self._hear(worker, messages.decode(data))
                while self._submitted:
                    self._obey(self._scheduler.submitted(*self._submitted.popleft()))
        except BaseException as error:
            self._tickets.fail(error)

    def _hear(self, worker: int, message: messages.Message) -> None:
        match message:
            case Result(number, reply):
                self._obey(self._scheduler.answered(worker, number, reply))
            case Finished(nodes):
                self._nodes += nodes
            case Pulse([node]):
                self._latest[worker] = node
            case Failure(cause) | Crash(cause):
                raise SigfleetError(cause)

    def _obey(self, instructions: list[Instruction]) -> None:
        for instruction in instructions:
            match instruction:
                case Send(worker, task):
                    self._world.post(worker, messages.encode(task))
                case Deliver(ticket, reply):
                    self._tickets.redeem(ticket, reply)
