"""Notes the progress of a job that writes to a file, and takes it up after a crash."""

import json
import os
import time
from collections.abc import Iterator
from typing import NamedTuple

from sigfleet._kernel import VerdictColumns
from sigfleet.common.batches import Batch, BatchStream, Bytes
from sigfleet.common.errors import SigfleetError
from sigfleet.common.output import StagedOutput
from sigfleet.common.ranges import RangeVerified
from sigfleet.common.rendering import Rendered, digest_of
from sigfleet.pipeline.checkpoint.fingerprint import Fingerprint, first_change
from sigfleet.pipeline.checkpoint.journal import Entry, Journal


class Finished(NamedTuple):
    """Records that an earlier run finished, with their verdicts as they were written."""

    batches: list[Batch]
    written: bytes
    entry: Entry

    def counters(self) -> bytes:
        """A journal of version 1 has none, and its verdicts are always JSON Lines."""
        return self.entry.counters or VerdictColumns.from_json_lines(self.written).counters()


class Progress:
    """How far one job has come, over all its runs.

    With `spends_counters`, replay counters are saved batch by batch, and not only at the end.
    """

    def __init__(
        self, output: StagedOutput, fingerprint: Fingerprint, now: float, *, spends_counters: bool
    ) -> None:
        self.now, self.spends_counters = now, spends_counters
        self.earlier_seconds = 0.0
        self._output, self._fingerprint = output, fingerprint
        self._started = time.perf_counter()
        self._has_begun = False
        self._journal = Journal(output.journal_path)

    def resume(self, at: float | None) -> None:
        """Take up the earlier run's job, if there is one. Raises if it is not this job."""
        if (header := self._journal.header) is None:
            return
        try:
            change, self.now = (
                first_change(header["terms"], self._fingerprint),
                float(header["now"]),
            )
        except (KeyError, TypeError, ValueError):
            raise SigfleetError(f"cannot resume: {self._journal.path} is damaged") from None
        if change or at not in (None, self.now):
            raise self._refusal(change or "the time (--at)")
        self._has_begun = True

    def start_afresh(self) -> None:
        header, partial = self._journal.header, self._output.partial_path
        if header and header.get("spends_counters") and os.path.exists(partial):
            raise SigfleetError(
                f"{partial} holds the only verdicts of readings that now count as seen: "
                "continue it with --resume, or move it away"
            )

    def finished_batches(self, batches: BatchStream) -> Iterator[Finished]:
        """What earlier runs finished, as far as their output is sound. `batches` keeps the rest."""
        if not self._has_begun:
            return
        with self._output.reading_kept() as read:
            for entry in self._journal.entries():
                written = read(max(0, entry.verdict_bytes))
                if digest_of(written) != entry.verdicts_digest:
                    return
                taken = batches.take(len(entry.reasons))
                if not taken or _digest_in(entry, taken) != entry.records_digest:
                    raise self._refusal("the input")
                self._output.kept_bytes += entry.verdict_bytes
                self.earlier_seconds = entry.seconds
                yield Finished(taken, written, entry)

    def begin(self) -> None:
        """Call it before anything is written to the output."""
        if not self._has_begun:
            header = {"now": self.now, "spends_counters": self.spends_counters}
            self._journal.begin(header | {"terms": self._fingerprint})
            self._has_begun = True

    def note(self, records: Batch | RangeVerified, rendered: Rendered, counters: Bytes) -> None:
        """Call it once their verdicts are written."""
        seconds = round(self.earlier_seconds + time.perf_counter() - self._started, 3)
        is_range = isinstance(records, RangeVerified)
        digest = _digest_of_records(records) if isinstance(records, Batch) else records.data_digest
        self._journal.append(digest, rendered, counters, seconds, is_range=is_range)

    def sync(self) -> None:
        self._journal.sync()

    def finish(self) -> None:
        self._journal.remove()

    def close(self) -> None:
        self._journal.close()

    def _refusal(self, what: str) -> SigfleetError:
        return SigfleetError(
            f"cannot resume {self._output.final_path}: {what} has changed since it was begun; "
            "without --resume the job starts again"
        )


def _digest_in(entry: Entry, batches: list[Batch]) -> str:
    if entry.is_range:
        return digest_of(*(batch.data for batch in batches))
    return _digest_of_records(Batch.join(batches))


def _digest_of_records(batch: Batch) -> str:
    """Journals hold it, so later releases must find the same: tests/stored sees to that."""
    origin = json.dumps([*(name for _, name in batch.files), batch.layout.header.hex()]).encode()
    return digest_of(origin, batch.spans, batch.data)
