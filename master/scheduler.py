"""Which worker gets which sub-batch. A state machine with no I/O and no clock: each event goes in,
and instructions come out."""

import itertools
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias

from sigfleet.common.batches import Batch, Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.common.messages import Task


@dataclass(frozen=True)
class Send:
    worker: int
    task: Task


@dataclass(frozen=True)
class Deliver:
    """The whole reply to the batch that was submitted under this ticket."""

    ticket: int
    reply: Reply


Instruction: TypeAlias = Send | Deliver


@dataclass
class _Gathering:
    ticket: int
    task_numbers: list[int] = field(default_factory=list)
    replies: dict[int, Reply] = field(default_factory=dict)


class Scheduler:
    def __init__(
        self, workers: Iterable[int], tasks_per_worker: int, smallest_share: int = 1
    ) -> None:
        self._smallest_share = smallest_share
        self._tasks_per_worker = tasks_per_worker
        # The worker that was given a task longest ago comes first.
        self._in_hand: dict[int, dict[int, Task]] = {worker: {} for worker in workers}
        self._waiting: deque[Task] = deque()
        self._gatherings: dict[int, _Gathering] = {}
        self._task_numbers = itertools.count()

    @property
    def is_idle(self) -> bool:
        return not self._gatherings

    def submitted(self, ticket: int, batch: Batch) -> list[Instruction]:
        """Split a batch, which is not empty, so that even a small one reaches every worker."""
        gathering = _Gathering(ticket)
        ways = min(len(self._in_hand), max(1, batch.records // self._smallest_share))
        for part in batch.split(ways):
            task = Task(next(self._task_numbers), part)
            gathering.task_numbers.append(task.number)
            self._gatherings[task.number] = gathering
            self._waiting.append(task)
        return self._hand_out()

    def answered(self, worker: int, number: int, reply: Reply) -> list[Instruction]:
        task = self._in_hand[worker].pop(number, None)
        if task is None:
            return []  # A repeated answer must not double any verdict.
        if len(reply.reasons) != task.batch.records:
            raise SigfleetError(
                f"rank {worker} gave {len(reply.reasons)} verdicts for {task.batch.records} records"
            )
        instructions = self._hand_out()
        gathering = self._gatherings.pop(number)
        gathering.replies[number] = reply
        if len(gathering.replies) == len(gathering.task_numbers):
            whole = Reply.join([gathering.replies[number] for number in gathering.task_numbers])
            instructions.append(Deliver(gathering.ticket, whole))
        return instructions

    def _hand_out(self) -> list[Instruction]:
        instructions: list[Instruction] = []
        while self._waiting:
            worker, tasks = min(self._in_hand.items(), key=lambda item: len(item[1]))
            if len(tasks) == self._tasks_per_worker:
                break
            task = self._waiting.popleft()
            tasks[task.number] = task
            self._in_hand[worker] = self._in_hand.pop(worker)
            instructions.append(Send(worker, task))
        return instructions
