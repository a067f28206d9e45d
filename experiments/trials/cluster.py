"""The command's side of a trial."""

from dataclasses import replace
from operator import attrgetter

from msgspec import msgpack

from sigfleet._kernel import VerdictColumns
from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.messages import Message, Start
from sigfleet.cluster.world import MASTER, World
from sigfleet.common.batches import Batch, Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.common.events import Event
from sigfleet.common.keyring import KeyringData
from sigfleet.common.settings import Settings
from sigfleet.experiments.trials import ranks as program
from sigfleet.experiments.trials.trial import RankInfo, Sample, Share, Trial
from sigfleet.experiments.trials.verifier import TrialVerifier
from sigfleet.master.recovery.supervisor import Supervisor
from sigfleet.pipeline.engines import Engine


class Cluster:
    """The ranks that trials run on: those of the user's `mpirun`, or else our own."""

    def __init__(
        self, ranks: int, backend: str, world: World | None = None, hostfile: Hostfile | None = None
    ) -> None:
        self._ranks, self._hostfile = ranks, hostfile
        self._start = Start(Settings(backend=backend), None)
        self._faults: list[Event] = []
        # Our own ranks start with the first trial, since some experiments need none.
        self._engine: Engine | None = None
        if world:
            self._engine = program.TimedMaster(world, self._start, self._on_message)
        self._local = TrialVerifier(MASTER, self._start.settings, None)

    def load(
        self, keyring: KeyringData, table_bytes: int, counter_field: str | None
    ) -> list[RankInfo]:
        """Give every rank the keyring and empty tables. Says where each runs, the master first."""
        settings = replace(
            self._start.settings, table_bytes=table_bytes, counter_field=counter_field
        )
        alone, on_all = (Trial(n, setup=(settings, keyring)).ping() for n in (0, self._ranks - 1))
        notes = *self._local.verify(alone).notes, *self._submit(on_all).notes[:-1]
        return sorted((msgpack.decode(n, type=RankInfo) for n in notes), key=attrgetter("rank"))

    def run(self, trial: Trial, batch: Batch) -> tuple[VerdictColumns, Sample]:
        if trial.workers == 0:
            verdicts, (note,) = self._local.verify(trial.on(batch))
            share = msgpack.decode(note, type=Share)
            return verdicts, Sample(share.wall, share.cpu, [share])
        verdicts, (*notes, times) = self._submit(trial.on(batch))
        shares = sorted((msgpack.decode(n, type=Share) for n in notes), key=attrgetter("rank"))
        wall, cpu = msgpack.decode(times)
        return verdicts, Sample(wall, cpu, shares)

    def finish(self) -> None:
        if self._engine:
            self._engine.finish()

    def close(self) -> None:
        if self._engine:
            self._engine.close()

    def _submit(self, batch: Batch) -> Reply:
        self._engine = self._engine or Supervisor(
            program.__name__, self._start, self._ranks, self._hostfile, self._on_message
        )
        reply = self._engine.submit(batch).result()
        # The engine recovers from faults, but a share that was done again has no honest time, and
        # a new worker has no tables. It reports a fault before any reply that the fault touched.
        if self._faults:
            raise SigfleetError(f"the cluster was lost, in whole or in part: {self._faults[0]}")
        return reply

    def _on_message(self, message: Message) -> None:
        if isinstance(message, Event):
            self._faults.append(message)
