"""One run of `verify`: files in, verdicts and a report out."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.messages import Start
from sigfleet.common.batches import DEFAULT_BATCH_SIZE, Batch
from sigfleet.common.errors import SigfleetError
from sigfleet.common.events import Event, OnEvent
from sigfleet.common.keyring import KeyringData
from sigfleet.common.output import Output, StagedOutput, refuse_overwriting
from sigfleet.common.settings import Settings
from sigfleet.pipeline.checkpoint.fingerprint import can_be_read_again, fingerprint_of
from sigfleet.pipeline.checkpoint.progress import Progress, Recut
from sigfleet.pipeline.engines import start_engine
from sigfleet.pipeline.pipeline import Pipeline, max_open_for
from sigfleet.pipeline.report import Report
from sigfleet.pipeline.sinks.files import Destinations, FileSink
from sigfleet.pipeline.sources.detached import Detached
from sigfleet.pipeline.sources.files import (
    STANDARD_INPUT,
    read_batches,
    wait_briefly_for_standard_input,
)

if TYPE_CHECKING:
    from sigfleet.cluster.world import World
    from sigfleet.pipeline.replay.guard import ReplayGuard


@dataclass(frozen=True, kw_only=True)
class Job:
    """What the user asks of `verify`. It joins the files to the pipeline."""

    inputs: Sequence[str]
    format: str
    # If set, the inputs are its two files.
    detached: Detached | None = None
    keyring_paths: Sequence[str]
    output_path: str
    valid_path: str | None
    rejected_path: str | None
    report_path: str | None
    settings: Settings
    ranks: int
    hostfile: Hostfile | None = None
    batch_size: int | None
    # The time that keys' dates are compared with, if not the job's start.
    at: float | None
    state_path: str | None = None
    resumes: bool = False
    on_event: OnEvent = lambda _: None
    on_notes: Callable[[list[str]], None] = lambda _: None

    def run(self, world: "World | None", on_progress: Callable[[int, int], None]) -> Report:
        """`on_progress` gets the bytes of each batch as it is done, and the records so far."""
        to = self._destinations()
        report = Report(self.settings, has_keyring=bool(self.keyring_paths))
        path = self.report_path
        if path and path != "-" and (os.path.isfile(path) or not os.path.exists(path)):
            # Even after SIGKILL, the last run's report must not pass for this one's.
            report.write(path)
        started = time.perf_counter()
        try:
            with ExitStack() as opened:
                self._verify(world, to, opened, report, on_progress)
            report.is_complete = True
        except SigfleetError as error:
            raise SigfleetError(f"{error}{to.what_is_kept()}") from error
        finally:
            report.seconds += time.perf_counter() - started
            if path:
                report.write(path)
        return report

    def _destinations(self) -> Destinations:
        copies = [self.valid_path, self.rejected_path]
        valid, rejected = (StagedOutput.if_possible(path) if path else None for path in copies)
        verdicts = StagedOutput.if_possible(self.output_path)
        to = Destinations(verdicts, valid, rejected, self.state_path)
        programs = [path for path, _ in self.settings.programs]
        refuse_overwriting(
            filter(None, [self.output_path, self.report_path, *copies, *to.side_paths()]),
            filter(None, [*self.inputs, *self.keyring_paths, *programs]),
        )
        if self.resumes:
            to.require_resumable()
        return to

    def _verify(
        self,
        world: "World | None",
        to: Destinations,
        opened: ExitStack,
        report: Report,
        on_progress: Callable[[int, int], None],
    ) -> None:
        def count(batch: Batch, reasons: bytes) -> None:
            report.tally.add(reasons)
            on_progress(len(batch.data), report.tally.records)

        def note(event: Event) -> None:
            report.events.append(event)
            self.on_event(event)

        now = time.time() if self.at is None else self.at
        keyring = self._read_keyring()
        if progress := self._open_progress(to.verdicts, keyring, now, opened):
            now = progress.now
        batch_size = self.batch_size or DEFAULT_BATCH_SIZE * max(1, self.ranks - 1)
        # No record is read before the engine has started.
        batches = Recut(
            self.detached.batches(self.settings, now)
            if self.detached
            else read_batches(
                self.inputs,
                self.format,
                self.settings,
                batch_size,
                now,
                lambda: engine.input_buffer(),
            )
        )
        guard = self._open_guard(opened)
        sink = FileSink(to, progress, guard, opened, count)
        start = Start(self.settings, keyring)
        engine = start_engine(start, self.ranks, world, self.hostfile, note)
        opened.enter_context(closing(engine))
        report.notes = engine.keyring_notes
        self.on_notes(report.notes)

        sink.catch_up(batches)
        report.resumed_records = report.tally.records
        report.seconds = progress.earlier_seconds if progress else 0.0
        Pipeline(engine, guard, max_open_for(self.settings.threads)).run(batches, sink.deliver)
        report.nodes = engine.finish()
        if report.tally.records == 0:
            raise SigfleetError("there are no records in the input")
        sink.finish()

    def _open_guard(self, opened: ExitStack) -> "ReplayGuard | None":
        if not self.state_path:
            return None
        from sigfleet.pipeline.replay.guard import ReplayGuard  # Other runs start without SQLite.

        return opened.enter_context(closing(ReplayGuard(self.state_path)))

    def _open_progress(
        self, output: Output, keyring: KeyringData | None, now: float, opened: ExitStack
    ) -> Progress | None:
        if not isinstance(output, StagedOutput):
            return None
        # As seen from the output, so that the two can be moved together.
        state = self.state_path and os.path.relpath(self.state_path, output.final_path)
        fingerprint = fingerprint_of(self.inputs, self.format, keyring, self.settings, state)
        # A pipe may never end, so its counters cannot wait for that.
        spends_counters = bool(state) and not all(map(can_be_read_again, self.inputs))
        progress = Progress(output, fingerprint, now, spends_counters=spends_counters)
        opened.enter_context(closing(progress))
        if self.resumes:
            progress.resume(self.at)
        else:
            progress.start_afresh()
        return progress

    def _read_keyring(self) -> KeyringData | None:
        if not self.keyring_paths:
            return None
        if self.inputs[0] == STANDARD_INPUT:
            # In `gateway --keys-out K | verify --keys K`, K is ready only with the first record.
            wait_briefly_for_standard_input()
        return KeyringData.read(self.keyring_paths, self.settings.gzip_ratio)
