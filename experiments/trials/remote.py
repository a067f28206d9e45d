"""A `Cluster` that this process starts, and directs from outside MPI as `verify -n` does."""

from contextlib import suppress

from sigfleet.cluster import messages
from sigfleet.cluster.handshake import host_of
from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.launch import Launch
from sigfleet.cluster.messages import Finish, Message, Noted, Result, Start, Task
from sigfleet.cluster.world import MASTER
from sigfleet.common.batches import Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.trials.trial import Sample, Seat, Trial, answer_in

_PROGRAM = "sigfleet.experiments.trials.relay"


class Remote:
    def __init__(self, ranks: int, hostfile: Hostfile | None) -> None:
        self._ranks, self._hostfile = ranks, hostfile
        # Started at the first request, since some experiments need no ranks.
        self._launch: Launch | None = None

    def load(self, start: Start) -> list[Seat]:
        return [Seat(**seat) for seat in self._ask(start).notes["seats"]]

    def run(self, trial: Trial) -> tuple[Reply, Sample]:
        notes = {"form": vars(trial.form), "workers": trial.workers}
        answer = self._ask(Noted(notes, Task(0, trial.batch)))
        assert isinstance(answer.message, Result)
        return answer.message.reply, Sample.from_notes(answer.notes)

    def dismiss(self) -> None:
        if self._launch:
            with suppress(ConnectionError):  # Everything is measured and written by now.
                self._launch.link.send(messages.encode(Finish()))
            self._launch.wait()

    def close(self) -> None:
        if self._launch:
            self._launch.close()

    def _ask(self, request: Message) -> Noted:
        is_first = self._launch is None
        launch = self._launch = self._launch or Launch(self._ranks, _PROGRAM, self._hostfile)
        try:
            if is_first:
                host_of(MASTER, launch.link.receive())
            with suppress(ConnectionError):  # Its last answer may say why it is gone.
                launch.link.send(messages.encode(request))
            return answer_in(launch.link.receive())
        except ConnectionError:
            raise SigfleetError(f"the cluster was lost: {launch.last_words()}") from None
