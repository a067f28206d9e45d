"""Which worker gets which sub-batch. A state machine with no I/O and no clock: each event goes in,
time among them, and instructions come out.

The master runs one over its workers. The supervisor runs another, whose one worker is the whole
cluster, so that a record is isolated in the same way whatever it kills.
"""

import itertools
from collections import deque
from dataclasses import dataclass, field
from typing import TypeAlias

from sigfleet.cluster.messages import Task
from sigfleet.common.batches import Batch, Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.common.heartbeats import FROZEN_SECONDS
from sigfleet.master.pace import Paces
from sigfleet.master.pieces import Gathering, Piece
from sigfleet.master.poison import PoisonSearch, verdict_on


@dataclass(frozen=True)
class Send:
    worker: int
    task: Task


@dataclass(frozen=True)
class Deliver:
    """The whole reply to the batch that was submitted under this ticket."""

    ticket: int
    reply: Reply


@dataclass(frozen=True)
class Frozen:
    worker: int


@dataclass(frozen=True)
class Thawed:
    worker: int


@dataclass(frozen=True)
class Poisoned:
    """This one record keeps killing workers. It has its verdict."""

    record: Batch


Instruction: TypeAlias = Send | Deliver | Frozen | Thawed | Poisoned


@dataclass
class _Worker:
    heard_at: float
    busy_since: float = 0.0
    tasks: dict[int, Piece] = field(default_factory=dict)
    # Tasks that were passed on while it was frozen. It still works on them when it thaws.
    stale: set[int] = field(default_factory=set)
    is_isolating: bool = False

    @property
    def load(self) -> int:
        return len(self.tasks) + len(self.stale)


class Scheduler:
    def __init__(self, tasks_per_worker: int, min_share: int = 1) -> None:
        self._tasks_per_worker, self._min_share = tasks_per_worker, min_share
        self._now = 0.0
        # The worker that was given a task longest ago comes first.
        self._up: dict[int, _Worker] = {}
        self._frozen: dict[int, _Worker] = {}
        self._is_paused = False
        self._uncut: deque[Gathering] = deque()
        self._poison_search, self._paces = PoisonSearch(), Paces()
        self._task_numbers = itertools.count()

    def is_up(self, worker: int) -> bool:
        return worker in self._up

    def awaits(self, worker: int, number: int) -> bool:
        """Whether this answer would count."""
        return worker in self._up and number in self._up[worker].tasks

    @property
    def has_tasks_out(self) -> bool:
        return any(worker.tasks for worker in self._up.values())

    def quickest_task_seconds(self) -> float:
        """How long the quickest of the tasks that are out is expected to take."""
        return min(
            (
                self._paces.seconds_for(worker, piece.batch.records)
                for worker, state in self._up.items()
                for piece in state.tasks.values()
            ),
            default=0,
        )

    def joined(self, worker: int) -> list[Instruction]:
        self._up[worker], self._is_paused = _Worker(self._now), False
        return self._hand_out()

    def pause(self) -> None:
        """Hand out nothing more until a worker joins."""
        self._is_paused = True

    def submitted(self, ticket: int, batch: Batch) -> list[Instruction]:
        """The batch must not be empty."""
        self._uncut.append(Gathering(ticket, batch))
        return self._hand_out()

    def heard(self, worker: int) -> list[Instruction]:
        """Any message came. It is told before what the message says."""
        if worker in self._up:
            self._up[worker].heard_at = self._now
        elif worker in self._frozen:
            self._up[worker] = _Worker(self._now, self._now, stale=self._frozen.pop(worker).stale)
            return [Thawed(worker), *self._hand_out()]
        return []

    def answered(self, worker: int, number: int, reply: Reply) -> list[Instruction]:
        if (state := self._up.get(worker)) is None:
            return []
        if (piece := state.tasks.pop(number, None)) is None:
            state.stale.discard(number)  # A late or repeated answer must not double any verdict.
            return self._hand_out()
        if len(reply.reasons) != (records := piece.batch.records):
            raise SigfleetError(
                f"rank {worker} gave {len(reply.reasons)} verdicts for {records} records"
            )
        self._paces.measure(worker, records, self._now - state.busy_since)
        state.busy_since, state.is_isolating = self._now, False
        return [*self._hand_out(), *_gather(piece, reply)]

    def died(self, worker: int) -> list[Instruction]:
        self._frozen.pop(worker, None)
        state = self._up.pop(worker, None)
        return [*self._take_back(state), *self._hand_out()] if state else []

    def ticked(self, now: float) -> list[Instruction]:
        self._now = now
        instructions: list[Instruction] = []
        for worker, state in list(self._up.items()):
            if now - state.heard_at > FROZEN_SECONDS:
                self._frozen[worker] = self._up.pop(worker)
                instructions += [Frozen(worker), *self._take_back(state)]
        self._poison_search.ticked(now)
        return instructions + self._hand_out()

    def _take_back(self, state: _Worker) -> list[Instruction]:
        instructions: list[Instruction] = []
        for piece in self._poison_search.isolate(list(state.tasks.values()), self._now):
            instructions += [Poisoned(piece.batch), *_gather(piece, verdict_on(piece.batch))]
        state.stale.update(state.tasks)
        state.tasks.clear()
        return instructions

    def _hand_out(self) -> list[Instruction]:
        instructions: list[Instruction] = []
        while (self._poison_search.waiting or self._uncut) and not self._is_paused:
            loads = {rank: each.load for rank, each in self._up.items() if not each.is_isolating}
            worker = min(loads, key=loads.__getitem__, default=None)
            if worker is None or (piece := self._piece_for(worker, loads[worker])) is None:
                break
            state = self._up[worker] = self._up.pop(worker)
            if state.load == 0:
                state.busy_since = self._now
            task = Task(next(self._task_numbers), piece.batch)
            state.tasks[task.number], state.is_isolating = piece, piece.is_isolated
            instructions.append(Send(worker, task))
        return instructions

    def _piece_for(self, worker: int, load: int) -> Piece | None:
        if self._poison_search.waiting:
            # All else waits behind them, or no busy worker's hands would ever be empty.
            return self._poison_search.waiting.popleft() if load == 0 else None
        if load >= self._tasks_per_worker:
            return None
        piece = self._uncut[0].cut(self._paces.share(worker, self._up), self._min_share)
        if piece.gathering.is_all_cut:
            self._uncut.popleft()
        return piece


def _gather(piece: Piece, reply: Reply) -> list[Instruction]:
    whole = piece.gathering.add(piece.start, reply)
    return [Deliver(piece.gathering.ticket, whole)] if whole else []
