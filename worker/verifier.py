"""From records to verdicts: parse them, and verify their signatures."""

import threading
import time
from dataclasses import replace

from sigfleet import _kernel
from sigfleet.common.batches import Parsable, Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.common.keyring import KeyringData
from sigfleet.common.nodes import Node, Stopwatch
from sigfleet.common.settings import Settings
from sigfleet.schemes.keyrings import load_reader, programs_of


class BatchVerifier:
    """Verifies batches, and keeps the keyring, tables and counts. Threads may share one."""

    def __init__(
        self, settings: Settings, keyring: KeyringData | None, workers_here: int = 1
    ) -> None:
        self._stopwatch = Stopwatch()
        self._settings = settings
        self._backend = settings.backend_on_this_cpu()
        self.reader = load_reader(settings, keyring)
        self._programs = programs_of(settings)
        # The reference is of ECDSA alone, and other schemes then run portably.
        is_native = self._backend != "reference"
        table_bytes = settings.table_bytes_in_use(workers_here)
        self._native = _kernel.Verifier(self._backend if is_native else "portable", table_bytes)

        self._counting = threading.Lock()
        self._records = self._batches = self._groups = self._fallbacks = 0
        self._busy_seconds = 0.0

    def verify(self, batch: Parsable) -> Reply:
        started = time.perf_counter()
        verdicts, groups, fallbacks = self._verdicts_of(batch)
        with self._counting:
            self._groups += groups
            self._fallbacks += fallbacks
            self._records += len(verdicts)
            self._batches += 1
            self._busy_seconds += time.perf_counter() - started
        return Reply(verdicts)

    def reload(self, keyring: KeyringData | None) -> None:
        self.reader = load_reader(self._settings, keyring)

    def node(self, rank: int) -> Node:
        return replace(
            self._stopwatch.node(rank, "worker"),
            backend=self._backend,
            records=self._records,
            batches=self._batches,
            groups=self._groups,
            fallbacks=self._fallbacks,
            busy_seconds=self._busy_seconds,
            key_tables=self._native.table_use()[1],
        )

    def _verdicts_of(self, batch: Parsable) -> tuple[_kernel.VerdictColumns, int, int]:
        """With the number of groups, and of those that fell back."""
        parsed = batch.parse(self.reader)
        verdicts, all_groups, all_fallbacks = None, 0, 0
        # Records whose id has several keys may need more than one round.
        while verdicts is None:
            holds, groups, fallbacks = self._verify(parsed)
            faults, other_groups, other_fallbacks = self._verify_other_schemes(parsed, batch.now)
            verdicts = parsed.verdicts(holds, faults, self._native)
            all_groups += groups + other_groups
            all_fallbacks += fallbacks + other_fallbacks
        return verdicts, all_groups, all_fallbacks

    def _verify(self, parsed: _kernel.Parsed) -> tuple[bytes, int, int]:
        if self._backend == "reference":
            return _verify_by_reference(parsed, self._settings)
        try:
            return self._verify_natively(self._native, parsed)
        except RuntimeError as error:
            raise SigfleetError(str(error)) from None

    def _verify_natively(
        self, verifier: _kernel.Verifier, parsed: _kernel.Parsed
    ) -> tuple[bytes, int, int]:
        return verifier.verify(parsed, self._settings.algorithm, self._settings.group_size_in_use())

    def _verify_other_schemes(
        self, parsed: _kernel.Parsed, now: float
    ) -> tuple[list[tuple[str, str] | None], int, int]:
        if not (claims := parsed.claims()):
            return [], 0, 0
        from sigfleet.schemes.claims import verify_claims

        return verify_claims(
            claims, self._programs.sums(self.reader, now) if self._programs else None
        )


def _verify_by_reference(parsed: _kernel.Parsed, settings: Settings) -> tuple[bytes, int, int]:
    # Imported here, so that other ranks start without gmpy2.
    from sigfleet.worker.reference.batch import signatures_in, verify_batch

    return verify_batch(settings.algorithm, signatures_in(parsed), settings.group_size_in_use())
