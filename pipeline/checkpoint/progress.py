"""Notes the progress of a job that writes to a file, and takes it up after a crash."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from sigfleet.common.batches import Batch, Bytes
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.output import StagedOutput
from sigfleet.pipeline.checkpoint.fingerprint import Fingerprint, first_change
from sigfleet.pipeline.checkpoint.journal import Entry, Journal, digest_of


def journal_path(output: StagedOutput) -> str:
    return output.final_path + ".resume"


class Finished(NamedTuple):
    """A batch that an earlier run finished, with its verdicts as they were written."""

    batch: Batch
    lines: bytes
    entry: Entry


class Recut:
    """Batches, of which the first can be taken in other sizes than they came in."""

    def __init__(self, batches: Iterator[Batch]) -> None:
        self._batches = batches
        self._ahead: list[Batch] = []

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        return self._ahead.pop() if self._ahead else next(self._batches)

    def take(self, records: int) -> Batch | None:
        """None if there are not so many."""
        parts = []
        while records and (batch := next(self, None)):
            if batch.records > records:
                # In halves, or else many small takes would each add up all the rest.
                self._ahead.extend(reversed(batch.split(2)))
            else:
                parts.append(batch)
                records -= batch.records
        return Batch.join(parts) if parts and not records else None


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
        self._journal = Journal(journal_path(output))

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

    def finished_batches(self, batches: Recut) -> Iterator[Finished]:
        """What earlier runs finished, as far as their output is sound. `batches` keeps the rest."""
        path = self._output.present_path()
        if not (self._has_begun and os.path.exists(path)):
            return
        with explained(f"read {path}"), open(path, "rb") as file:
            for entry in self._journal.entries():
                lines = file.read(max(0, entry.verdict_bytes))
                if digest_of(lines) != entry.verdicts_digest:
                    return
                batch = batches.take(len(entry.reasons))
                if batch is None or _digest_of_records(batch) != entry.records_digest:
                    raise self._refusal("the input")
                self._output.kept_bytes += entry.verdict_bytes
                self.earlier_seconds = entry.seconds
                yield Finished(batch, lines, entry)

    def write(
        self, batch: Batch, lines: Bytes, reasons: bytes, cosigners: Sequence[tuple[str, int]]
    ) -> None:
        """Write the verdicts, and note that."""
        if not self._has_begun:
            header = {"now": self.now, "spends_counters": self.spends_counters}
            self._journal.begin(header | {"terms": self._fingerprint})
            self._has_begun = True
        self._output.write(lines)
        seconds = round(self.earlier_seconds + time.perf_counter() - self._started, 3)
        digests = _digest_of_records(batch), digest_of(lines)
        self._journal.append(Entry(*digests, len(lines), seconds, reasons, cosigners))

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


def _digest_of_records(batch: Batch) -> str:
    """Journals hold it, so later releases must find the same: tests/stored sees to that."""
    origin = json.dumps([*(name for _, name in batch.files), batch.layout.header.hex()]).encode()
    return digest_of(origin, batch.spans, batch.data)
