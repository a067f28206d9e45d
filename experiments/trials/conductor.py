"""The master's side of a trial: scatters one batch, gathers its verdicts, and times both."""

import time
from collections.abc import Sequence
from typing import Any

from sigfleet.cluster.world import MASTER, World
from sigfleet.common.batches import Reply
from sigfleet.common.messages import Finish, Message, Result, Start, Task
from sigfleet.experiments.trials.envelopes import seal, unseal
from sigfleet.experiments.trials.station import Station
from sigfleet.experiments.trials.trial import Sample, Seat, Share, Trial

# A rank sleeps for a share of the time that it has been idle. The first call finds a worker in a
# long sleep, and the others doze off while it wakes; after the third, all poll at full rate.
_WAKE_UP_CALLS = 3


class Conductor:
    """A `Cluster` on the master of a world whose other ranks run `station.serve`."""

    _station: Station

    def __init__(self, world: World) -> None:
        self._world = world

    def load(self, start: Start) -> list[Seat]:
        self._station = Station(start)
        answers = self._exchange([seal(start)] * len(self._world.workers))
        return [self._station.seat(MASTER), *(Seat(**notes["seat"]) for _, notes in answers)]

    def run(self, trial: Trial) -> tuple[Reply, Sample]:
        if trial.workers == 0:
            reply, share = self._station.timed(trial.form, trial.batch)
            return reply, Sample(share.wall, share.cpu, [share])

        for _ in range(_WAKE_UP_CALLS):
            self._exchange([seal(Finish())] * min(trial.workers, trial.batch.records))
        wall, cpu = time.perf_counter(), time.thread_time()
        parts = trial.batch.split(trial.workers)
        answers = self._exchange([seal(Task(0, part), form=trial.form) for part in parts])
        reply = Reply.join([result.reply for result, _ in answers if isinstance(result, Result)])
        cpu, wall = time.thread_time() - cpu, time.perf_counter() - wall
        return reply, Sample(wall, cpu, [Share(**notes["share"]) for _, notes in answers])

    def _exchange(self, requests: Sequence[bytes]) -> list[tuple[Message, dict[str, Any]]]:
        """Send the first workers a request each, and give their answers in the same order."""
        for worker, request in zip(self._world.workers, requests, strict=False):
            self._world.post(worker, request)
        answers: dict[int, tuple[Message, dict[str, Any]]] = {}
        while len(answers) < len(requests):
            answers.update((worker, unseal(data)) for worker, data in self._world.wait())
        return [answers[worker] for worker in sorted(answers)]
