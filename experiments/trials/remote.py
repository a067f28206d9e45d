"""A `Cluster` that this process starts, and directs from outside MPI as `verify -n` does."""

from contextlib import suppress
from typing import Any

from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.launch import Launch
from sigfleet.common.batches import Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.common.messages import Dismiss, Message, Result, Start, Task
from sigfleet.experiments.trials.envelopes import seal, unseal
from sigfleet.experiments.trials.trial import Sample, Seat, Share, Trial


class Remote:
    def __init__(self, ranks: int, hostfile: Hostfile | None) -> None:
        self._ranks, self._hostfile = ranks, hostfile
        # Started at the first request, since some experiments need no ranks.
        self._launch: Launch | None = None

    def load(self, start: Start) -> list[Seat]:
        return [Seat(**seat) for seat in self._ask(seal(start))[1]["seats"]]

    def run(self, trial: Trial) -> tuple[Reply, Sample]:
        request = seal(Task(0, trial.batch), form=trial.form, workers=trial.workers)
        result, notes = self._ask(request)
        assert isinstance(result, Result)
        shares = [Share(**share) for share in notes["sample"].pop("shares")]
        return result.reply, Sample(**notes["sample"], shares=shares)

    def dismiss(self) -> None:
        if self._launch:
            with suppress(ConnectionError):  # Everything is measured and written by now.
                self._launch.link.send(seal(Dismiss()))
            self._launch.wait()

    def close(self) -> None:
        if self._launch:
            self._launch.close()

    def _ask(self, request: bytes) -> tuple[Message, dict[str, Any]]:
        if self._launch is None:
            self._launch = Launch(self._ranks, "sigfleet.experiments.trials.rank", self._hostfile)
        try:
            self._launch.link.send(request)
            return unseal(self._launch.link.receive())
        except ConnectionError:
            raise SigfleetError(f"the cluster was lost: {self._launch.last_words()}") from None
