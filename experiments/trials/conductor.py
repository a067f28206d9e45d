"""The master's side of a trial: scatters one batch, gathers its verdicts, and times both."""

import time
from collections.abc import Sequence

from sigfleet.cluster import messages
from sigfleet.cluster.handshake import collect_greetings
from sigfleet.cluster.messages import Heartbeat, Message, Noted, Result, Start, Task
from sigfleet.cluster.world import MASTER, World
from sigfleet.common.batches import Reply
from sigfleet.experiments.trials.station import Station
from sigfleet.experiments.trials.trial import Sample, Seat, Share, Trial, answer_in

# A rank sleeps for a share of the time that it has been idle. The first call finds a worker in a
# long sleep, and the others doze off while it wakes; after the third, all poll at full rate.
_WAKE_UP_CALLS = 3


class Conductor:
    """A `Cluster` on the master of a world whose other ranks run `station.serve`."""

    _station: Station

    def __init__(self, world: World) -> None:
        self._world = world
        collect_greetings(world)

    def load(self, start: Start) -> list[Seat]:
        self._station = Station(start)
        answers = self._exchange([start] * len(self._world.workers))
        return [self._station.seat(MASTER), *(Seat(**answer.notes) for answer in answers)]

    def run(self, trial: Trial) -> tuple[Reply, Sample]:
        if trial.workers == 0:
            reply, share = self._station.timed(trial.form, trial.batch)
            return reply, Sample(share.wall, share.cpu, [share])

        for _ in range(_WAKE_UP_CALLS):
            self._exchange([Heartbeat([])] * min(trial.workers, trial.batch.records))
        wall, cpu = time.perf_counter(), time.thread_time()
        parts = trial.batch.split(trial.workers)
        answers = self._exchange([Noted(vars(trial.form), Task(0, part)) for part in parts])
        reply = Reply.join([a.message.reply for a in answers if isinstance(a.message, Result)])
        cpu, wall = time.thread_time() - cpu, time.perf_counter() - wall
        return reply, Sample(wall, cpu, [Share(**answer.notes) for answer in answers])

    def _exchange(self, requests: Sequence[Message]) -> list[Noted]:
        """Send the first workers a request each, and give their answers in the same order."""
        for worker, request in zip(self._world.workers, requests, strict=False):
            self._world.post(worker, messages.encode(request))
        answers: dict[int, Noted] = {}
        while len(answers) < len(requests):
            answers.update((worker, answer_in(data)) for worker, data in self._world.wait())
        return [answers[worker] for worker in sorted(answers)]
