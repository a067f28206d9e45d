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
from sigfleet.master.pace import Paces, SharePolicy
from sigfleet.master.pieces import OpenBatch, Piece
from sigfleet.master.poison import PoisonSearch, verdict_of


@dataclass(frozen=True)
class Send:
    """Send the worker this task."""

    worker: int
    task: Task


@dataclass(frozen=True)
class Deliver:
    """The whole reply to the batch that was submitted under this number."""

    number: int
    reply: Reply


@dataclass(frozen=True)
class Frozen:
    """The worker has been silent for too long, and its tasks go to others."""

    worker: int


@dataclass(frozen=True)
class Thawed:
    """A frozen worker has answered again."""

    worker: int


@dataclass(frozen=True)
class Poisoned:
    """This one record keeps killing workers. It has its verdict."""

    record: Batch


Instruction: TypeAlias = Send | Deliver | Frozen | Thawed | Poisoned


@dataclass
class _Worker:
    """What the scheduler knows of one worker."""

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
    """Cuts batches into tasks, deals them out, and deals them again when a worker is lost."""

    def __init__(
        self, tasks_per_worker: int, min_share: int = 1, shares: SharePolicy | None = None
    ) -> None:
        self._tasks_per_worker, self._min_share = tasks_per_worker, min_share
        self._now = 0.0
        # The worker that was given a task longest ago comes first.
        self._up: dict[int, _Worker] = {}
        self._frozen: dict[int, _Worker] = {}
        self._is_paused = False
        self._uncut: deque[OpenBatch] = deque()
        self._poison_search, self._policy = PoisonSearch(), shares or Paces()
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
                self._policy.seconds_for(worker, piece.batch.records)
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

    def submitted(self, number: int, batch: Batch) -> list[Instruction]:
        """The batch must not be empty."""
        self._uncut.append(OpenBatch(number, batch))
        return self._hand_out()

    def heard(self, worker: int) -> list[Instruction]:
        """Call it for every message from a worker, before acting on the message."""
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
        if len(reply.verdicts) != (records := piece.batch.records):
            raise SigfleetError(
                f"rank {worker} gave {len(reply.verdicts)} verdicts for {records} records"
            )
        self._policy.measure(worker, records, self._now - state.busy_since)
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
            instructions += [Poisoned(piece.batch), *_gather(piece, verdict_of(piece.batch))]
        state.stale.update(state.tasks)
        state.tasks.clear()
        return instructions

    def _hand_out(self) -> list[Instruction]:
        instructions: list[Instruction] = []
        while (self._poison_search.waiting or self._uncut) and not self._is_paused:
            if (choice := self._next_piece()) is None:
                break
            worker, piece = choice
            state = self._up[worker] = self._up.pop(worker)
            if state.load == 0:
                state.busy_since = self._now
            task = Task(next(self._task_numbers), piece.batch)
            state.tasks[task.number], state.is_isolating = piece, piece.is_isolated
            instructions.append(Send(worker, task))
        return instructions

    def _next_piece(self) -> tuple[int, Piece] | None:
        """A piece for the worker with the least load, if that one can take it."""
        loads = {rank: each.load for rank, each in self._up.items() if not each.is_isolating}
        if isolated := self._poison_search.waiting:
            # All else waits behind these, or a busy worker would never be free for one.
            idle = next((rank for rank, load in loads.items() if load == 0), None)
            return None if idle is None else (idle, isolated.popleft())
        shares = self._policy.shares(self._uncut[0].batch, self._up)
        worker = min(filter(shares.__contains__, loads), key=loads.__getitem__, default=None)
        if worker is None or loads[worker] >= self._tasks_per_worker:
            return None
        piece = self._uncut[0].cut(shares[worker], self._min_share)
        if piece.whole.is_all_cut:
            self._uncut.popleft()
        return worker, piece


def _gather(piece: Piece, reply: Reply) -> list[Instruction]:
    joined = piece.whole.add(piece.start, reply)
    return [Deliver(piece.whole.number, joined)] if joined else []
