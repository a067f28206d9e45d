"""The workers' side of a trial. No other module can run the published, unsound checks."""

import socket
import time

from msgspec import msgpack

from sigfleet import _kernel
from sigfleet.common.batches import Batch, Parsable, Reply
from sigfleet.common.keyring import KeyringData
from sigfleet.common.nodes import usable_cores
from sigfleet.common.settings import Settings
from sigfleet.experiments.machine import boot_id, cpu_name, mpi_version
from sigfleet.experiments.trials.forms import LANES
from sigfleet.experiments.trials.trial import RankInfo, Share, Trial
from sigfleet.worker.verifier import BatchVerifier

# Fixed, since tables that grew during an experiment would favour its later trials.
_TABLE_SIZE = 3


class TrialVerifier(BatchVerifier):
    """The product's verifier, but timed, and in the form that each batch asks for. One thread."""

    def __init__(
        self, rank: int, settings: Settings, keyring: KeyringData | None, workers_here: int = 1
    ) -> None:
        super().__init__(settings, keyring, workers_here)
        self._rank, self._form, self._kernel_cpu = rank, LANES, 0.0

    def verify(self, batch: Parsable) -> Reply:
        assert isinstance(batch, Batch)
        trial = Trial.of(batch)
        if trial.setup:
            self._start_over(*trial.setup)
        self._form, groups, fallbacks = trial.form, self._groups, self._fallbacks
        wall, cpu = time.perf_counter(), time.thread_time()
        verdicts = super().verify(batch).verdicts
        cpu, wall = time.thread_time() - cpu, time.perf_counter() - wall
        groups, fallbacks = self._groups - groups, self._fallbacks - fallbacks
        share = Share(self._rank, batch.records, groups, fallbacks, wall, cpu, self._kernel_cpu)
        return Reply(verdicts, (msgpack.encode(self._info() if trial.setup else share),))

    def _start_over(self, settings: Settings, keyring: KeyringData) -> None:
        self._settings = settings
        self._native = _kernel.Verifier(self._backend, settings.table_bytes_in_use(1), _TABLE_SIZE)
        self.reload(keyring)

    def _info(self) -> RankInfo:
        host, mpi = socket.gethostname(), mpi_version() if self._rank else ""
        machine = boot_id() or host
        return RankInfo(self._rank, host, cpu_name(), self._backend, usable_cores(), machine, mpi)

    def _verify_natively(
        self, verifier: _kernel.Verifier, parsed: _kernel.Parsed
    ) -> tuple[bytes, int, int]:
        form = self._form
        verify = verifier.verify_unsound if form.is_unsound else verifier.verify
        started = time.thread_time()
        holds, groups, fallbacks = verify(parsed, form.algorithm, form.group_size)
        self._kernel_cpu = time.thread_time() - started
        return holds, groups, fallbacks
