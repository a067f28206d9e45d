"""A cluster that this process starts, watches from outside MPI, and starts again when it is lost.

`mpiexec` loses the end of standard input, buffers output without bound, and can exit 0 after a
crash. So the streams, the signals, the open batches and the exit status stay here, and only rank
0's own word counts as success.
"""

import queue
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace

from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.launch import Launch
from sigfleet.cluster.world import MASTER
from sigfleet.common.batches import Batch, Reply
from sigfleet.common.errors import ClusterLostError, SigfleetError
from sigfleet.common.events import Event, OnEvent
from sigfleet.common.keyring import KeyringData
from sigfleet.common.messages import (
    Crash,
    Failure,
    Finish,
    Finished,
    Loading,
    Message,
    Pulse,
    Reload,
    Result,
    Start,
    Task,
)
from sigfleet.common.nodes import Node
from sigfleet.common.pulses import FROZEN_SECONDS, TICK_SECONDS, AwakeClock
from sigfleet.common.tickets import Tickets
from sigfleet.master.scheduler import Convicted, Deliver, Frozen, Instruction, Scheduler, Send
from sigfleet.master.suspects import KILLS_WORKERS, event_of
from sigfleet.pipeline.supervision.crew import Crew
from sigfleet.pipeline.supervision.recovery import Recovery
from sigfleet.pipeline.supervision.roster import Roster
from sigfleet.schemes.keyrings import load_reader

_PROGRAM = "sigfleet.pipeline.supervision.relay"


class Supervisor:
    """Callers only put orders in its inbox. One thread does all else."""

    _crew: Crew

    def __init__(
        self, start: Start, ranks: int, hostfile: Hostfile | None, on_event: OnEvent
    ) -> None:
        self._start, self._on_event = start, on_event
        self._tickets, self._roster, self._clock = Tickets(), Roster(), AwakeClock()
        # Its one worker is the cluster, which takes as many batches as callers keep open.
        self._scheduler = Scheduler(tasks_per_worker=sys.maxsize)
        self._recovery = Recovery(ranks, hostfile, on_event)
        # Each message with the crew that sent it, or with None if it is a caller's.
        self._inbox: queue.SimpleQueue[tuple[Crew | None, Message]] = queue.SimpleQueue()
        self._has_started, self._closing = threading.Event(), threading.Event()
        self._is_finishing = False
        self._thread = threading.Thread(target=self._run, name="supervisor", daemon=True)
        try:
            self._thread.start()
            self._has_started.wait()
            self.check()
        except BaseException:
            self.close()
            raise

    def room(self) -> memoryview | None:
        return self._crew.room()

    def submit(self, batch: Batch) -> Future[Reply]:
        ticket, future = self._tickets.issue()
        self._inbox.put((None, Task(ticket, batch)))
        return future

    def reload(self, keyring: KeyringData) -> None:
        load_reader(self._start.settings, keyring)
        self._inbox.put((None, Reload(keyring)))

    def nodes(self) -> list[Node]:
        return self._roster.nodes

    def is_ready(self) -> bool:
        return self._thread.is_alive() and any(node.up for node in self.nodes()[1:])

    def check(self) -> None:
        self._tickets.check()

    def finish(self) -> list[Node]:
        self._is_finishing = True
        self._inbox.put((None, Finish()))
        self._thread.join()
        self.check()
        return self.nodes()

    def close(self) -> None:
        self._closing.set()
        self._inbox.put((None, Pulse([])))  # Only to wake the thread.
        if self._thread.is_alive():
            self._thread.join()

    def _run(self) -> None:
        try:
            while not (self._is_finishing or self._closing.is_set()):
                self._roster.end_launch()
                try:
                    self._launch_and_attend()
                except ClusterLostError as loss:
                    if not (self._is_finishing or self._closing.is_set()):
                        self._recovery.lost(str(loss))
                self._obey(self._scheduler.died(MASTER))
            if not self._is_finishing:
                raise SigfleetError("the cluster was shut down")
        except BaseException as error:
            self._tickets.fail(error)
        finally:
            self._has_started.set()

    def _launch_and_attend(self) -> None:
        ranks, hostfile = self._recovery.next_launch()
        seconds = self._recovery.retries.seconds_to_start()
        launch = Launch(ranks, _PROGRAM, hostfile, seconds, self._closing, survives_deaths=True)
        self._crew = Crew(launch, lambda crew, message: self._inbox.put((crew, message)))
        try:
            self._attend()
        except ClusterLostError:
            self._roster.end_launch()
            self._recovery.suspect_hosts()
            raise
        finally:
            self._crew.close()

    def _attend(self) -> None:
        """Serve one launch until it is lost, or finished for good or for repair."""
        self._crew.send(self._start)
        seconds, since = self._recovery.retries.seconds_to_start(), self._clock.now()
        while not self._closing.is_set():
            with suppress(queue.Empty):
                sender, message = self._inbox.get(timeout=TICK_SECONDS)
                if sender is None:
                    self._take_order(message)
                elif sender is self._crew and not self._hear(message):
                    return
                elif sender is self._crew and isinstance(message, Loading):
                    since = self._clock.now()  # A large keyring may take any time.
            self._obey(self._scheduler.ticked(self._clock.now()))
            if not self._scheduler.is_up(MASTER) and self._clock.now() > since + seconds:
                raise ClusterLostError(f"the ranks did not start within {seconds:.0f} s")
            if self._recovery.is_repair_due and not self._scheduler.has_tasks_out:
                self._crew.finish()

    def _take_order(self, order: Message) -> None:
        match order:
            case Task(ticket, batch):
                self._obey(self._scheduler.submitted(ticket, batch))
            case Reload(keyring):
                self._start = replace(self._start, keyring=keyring)
                self._crew.send(order)
            case Finish():
                self._crew.finish()

    def _hear(self, message: Message) -> bool:
        """Whether the master has more to say."""
        self._scheduler.heard(MASTER)
        match message:
            case Result(number, reply):
                if reply.reasons.strip(KILLS_WORKERS):
                    self._recovery.retries.got_verdict()
                self._obey(self._scheduler.answered(MASTER, number, reply))
            case Pulse(nodes):
                self._take_pulse(nodes)
            case Event(rank=rank):
                self._on_event(replace(message, rank=rank and self._roster.first_rank(rank)))
            case Finished(nodes):
                self._roster.update(nodes)
                if all(node.up for node in nodes):
                    self._crew.wait()
                return False
            case Crash(cause):
                raise ClusterLostError(cause or self._crew.last_words())
            case Failure(cause):
                raise SigfleetError(cause)
        return True

    def _take_pulse(self, nodes: list[Node]) -> None:
        self._roster.update(nodes)
        if not any(node.up for node in nodes[1:]):
            raise ClusterLostError("every worker is dead or frozen")
        self._recovery.pulsed(nodes)
        if not self._scheduler.is_up(MASTER):
            # Only now, since no record is to blame for a cluster that never got going.
            self._scheduler.ticked(self._clock.now())
            self._obey(self._scheduler.joined(MASTER))
            self._has_started.set()
        if self._recovery.is_repair_due:
            self._scheduler.pause()

    def _obey(self, instructions: list[Instruction]) -> None:
        for instruction in instructions:
            match instruction:
                case Send(_, task):
                    self._crew.send(task)
                case Deliver(ticket, reply):
                    self._tickets.redeem(ticket, reply)
                case Convicted(record):
                    self._on_event(event_of(record))
        if Frozen(MASTER) in instructions:
            raise ClusterLostError(f"the master was silent for {FROZEN_SECONDS:.0f} s")
