"""The workers' side of a trial. Only the experiments can run the published, unsound checks."""

import socket
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import msgpack

from sigfleet import _kernel
from sigfleet.common.batches import Batch, Parsable, Reply
from sigfleet.common.keyring import KeyringData
from sigfleet.common.nodes import usable_cores
from sigfleet.common.settings import Settings
from sigfleet.experiments.machine import boot_id, cpu_name, mpi_version
from sigfleet.experiments.trials.forms import LANES, PAPER_ALGORITHMS, Form
from sigfleet.experiments.trials.trial import RankInfo, Setup, Share, Trial
from sigfleet.worker.reference.answer import Answer
from sigfleet.worker.reference.batch import signatures_in, verify_batch, verify_in_groups
from sigfleet.worker.reference.group import check_group
from sigfleet.worker.reference.individual import Signature
from sigfleet.worker.verifier import BatchVerifier

# Fixed, since tables that grew during an experiment would favour its later trials.
_TABLE_SIZE = 3


class _Running(threading.local):
    """The share that a thread is verifying."""

    form: Form = LANES
    kernel_cpu = 0.0


class TrialVerifier(BatchVerifier):
    """The product's verifier, but timed, and in the form that each batch asks for."""

    def __init__(
        self, rank: int, settings: Settings, keyring: KeyringData | None, workers_here: int = 1
    ) -> None:
        super().__init__(settings, keyring, workers_here)
        self._rank, self._running = rank, _Running()
        self._own_checks: dict[str, Callable[[Sequence[Signature]], bool]] = {}

    def verify(self, batch: Parsable) -> Reply:
        assert isinstance(batch, Batch)
        trial = Trial.of(batch)
        if trial.setup:
            self._start_over(trial.setup)
        self._running.form, self._running.kernel_cpu = trial.form, 0.0
        began, cpu = time.perf_counter(), time.thread_time()
        verdicts, groups, fallbacks = self._verdicts_of(batch)
        cpu, wall = time.thread_time() - cpu, time.perf_counter() - began
        times = wall, cpu, self._running.kernel_cpu, began
        share = Share(self._rank, batch.records, groups, fallbacks, *times)
        return Reply(verdicts, (msgpack.encode(self._info() if trial.setup else share),))

    def _start_over(self, setup: Setup) -> None:
        self._settings = setup.settings
        table_bytes = setup.settings.table_bytes_in_use(1)
        self._native = _kernel.Verifier(self._backend, table_bytes, _TABLE_SIZE)
        self._own_checks = {check.name: check.load() for check in setup.own_checks}
        self.reload(setup.keyring)

    def _info(self) -> RankInfo:
        host, mpi = socket.gethostname(), mpi_version() if self._rank else ""
        hardware = cpu_name(), self._backend, usable_cores(), boot_id() or host
        threads = self._settings.threads_in_use() if self._rank else 1
        return RankInfo(self._rank, host, *hardware, mpi, threads)

    def _verify_natively(
        self, verifier: _kernel.Verifier, parsed: _kernel.Parsed
    ) -> tuple[bytes, int, int]:
        form, started = self._running.form, time.thread_time()
        if form.arithmetic == "reference":
            result = self._by_reference(form, signatures_in(parsed))
        elif form.arithmetic == "textbook" and form.algorithm in PAPER_ALGORITHMS:
            result = verifier.verify_by_textbook(
                parsed, form.algorithm, form.group_size, form.is_unsound
            )
        else:
            verify = verifier.verify_unsound if form.is_unsound else verifier.verify
            result = verify(parsed, form.algorithm, form.group_size)
        self._running.kernel_cpu += time.thread_time() - started
        return result

    def _by_reference(self, form: Form, signatures: list[Signature]) -> tuple[bytes, int, int]:
        if form.is_own_check:
            return verify_in_groups(self._own_checks[form.algorithm], signatures, form.group_size)
        if form.is_unsound:
            accepts = partial(_accepts_as_published, form.algorithm)
            return verify_in_groups(accepts, signatures, form.group_size)
        return verify_batch(form.algorithm, signatures, form.group_size)


def _accepts_as_published(algorithm: str, group: Sequence[Signature]) -> bool:
    return check_group(algorithm, group, [1] * len(group)) is Answer.ACCEPT
