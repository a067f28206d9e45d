"""The command's side of a trial."""

from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

from msgspec import msgpack

from sigfleet._kernel import VerdictColumns
from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.messages import Message, Start
from sigfleet.cluster.world import MASTER, World
from sigfleet.common.batches import Batch, Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.common.events import Event
from sigfleet.common.nodes import usable_cores
from sigfleet.common.settings import Settings
from sigfleet.experiments.trials import ranks as program
from sigfleet.experiments.trials.trial import RankInfo, Sample, Setup, Share, Trial
from sigfleet.experiments.trials.verifier import TrialVerifier
from sigfleet.master.recovery.supervisor import Supervisor
from sigfleet.pipeline.engines import Engine


class Cluster:
    """The ranks that trials run on: those of the user's `mpirun`, or else our own."""

    def __init__(
        self,
        ranks: int,
        settings: Settings,
        world: World | None = None,
        hostfile: Hostfile | None = None,
    ) -> None:
        self._ranks, self._hostfile = ranks, hostfile
        self._start = Start(settings, None)
        self._faults: list[Event] = []
        # Our own ranks start with the first trial, since some experiments need none.
        self._engine: Engine | None = None
        if world:
            self._engine = program.TimedMaster(world, self._start, self._on_message)
        self._local = TrialVerifier(MASTER, settings, None)
        self._threads = ThreadPoolExecutor(max(settings.threads_in_use(), len(usable_cores())))

    def load(self, setup: Setup) -> list[RankInfo]:
        """Give every rank the keyring and empty tables. Says where each runs, the master first."""
        notes = self._local.verify(Trial(0, setup=setup).ping()).notes
        *worker_notes, _master_times = self._submit(
            Trial(self._ranks - 1, setup=setup).ping()
        ).notes
        ranks = (msgpack.decode(note, type=RankInfo) for note in (*notes, *worker_notes))
        return sorted(ranks, key=attrgetter("rank"))

    def run(self, trial: Trial, batch: Batch) -> tuple[VerdictColumns, Sample]:
        if trial.workers == 0:
            return self._run_alone(trial.on(batch).split(trial.shares_each))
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
        self._threads.shutdown(cancel_futures=True)

    def _run_alone(self, parts: list[Batch]) -> tuple[VerdictColumns, Sample]:
        map_parts = self._threads.map if len(parts) > 1 else map
        verdicts, notes = Reply.join(list(map_parts(self._local.verify, parts)))
        shares = [msgpack.decode(note, type=Share) for note in notes]
        whole = Share.together(shares)
        return verdicts, Sample(whole.wall, whole.cpu, shares)

    def _submit(self, batch: Batch) -> Reply:
        self._engine = self._engine or Supervisor(
            program.__name__, self._start, self._ranks, self._hostfile, self._on_message
        )
        reply = self._engine.submit(batch).result()
        # The engine recovers from faults, but a share that was done again has no valid time, and
        # a new worker has no tables. It reports a fault before any reply that the fault touched.
        if self._faults:
            raise SigfleetError(f"the cluster was lost, in whole or in part: {self._faults[0]}")
        return reply

    def _on_message(self, message: Message) -> None:
        if isinstance(message, Event):
            self._faults.append(message)
