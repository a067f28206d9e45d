"""One run of `verify`: files in, verdicts and a report out."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sigfleet.common.batches import BatchStream
from sigfleet.common.errors import SigfleetError
from sigfleet.common.keyring import KeyringData
from sigfleet.common.output import STANDARD_OUTPUT, Output, StagedOutput, refuse_overwriting
from sigfleet.common.rendering import OUTPUT_FORMATS
from sigfleet.pipeline.bottleneck import bottleneck
from sigfleet.pipeline.checkpoint.fingerprint import can_be_read_again, fingerprint_of
from sigfleet.pipeline.checkpoint.progress import Progress
from sigfleet.pipeline.report import Report
from sigfleet.pipeline.run import FileRun, RunOptions
from sigfleet.pipeline.sinks.files import Destinations, FileSink
from sigfleet.pipeline.sinks.parts import PartsOutput
from sigfleet.pipeline.sources.detached import Detached
from sigfleet.pipeline.sources.inputs import (
    files_in,
    refuse_writing_among,
)

if TYPE_CHECKING:
    from sigfleet.cluster.world import World
    from sigfleet.pipeline.replay.guard import ReplayGuard


@dataclass(frozen=True, kw_only=True)
class Job(RunOptions):
    """What the user asks of `verify`. It joins the files to the pipeline."""

    # If set, the inputs are its two files.
    detached: Detached | None = None
    # With a slash at its end, a folder for parts.
    output_path: str
    output_format: str = "jsonl"
    skips_valid: bool = False
    valid_path: str | None = None
    rejected_path: str | None = None
    report_path: str | None = None
    state_path: str | None = None
    resumes: bool = False

    def run(self, world: "World | None", on_progress: Callable[[int, int], None]) -> Report:
        """`on_progress` gets the bytes of each batch as it is done, and the records so far."""
        files, subfolders = (list(self.inputs), []) if self.detached else files_in(self.inputs)
        to = self._destinations(files)
        report = self.new_report(subfolders)
        path = self.report_path
        if path and path != "-" and (os.path.isfile(path) or not os.path.exists(path)):
            # Even after SIGKILL, the last run's report must not pass for this one's.
            report.write(path)
        started = time.perf_counter()
        try:
            with ExitStack() as opened:
                self._verify(world, files, to, opened, report, on_progress)
            report.is_complete = True
        except SigfleetError as error:
            raise SigfleetError(f"{error}{to.what_is_kept()}") from error
        except BaseException as error:  # Such as Ctrl-C.
            error.add_note(to.what_is_kept())
            raise
        finally:
            report.seconds += time.perf_counter() - started
            if path:
                report.write(path)
        return report

    def _destinations(self, files: list[str]) -> Destinations:
        copies = [self.valid_path, self.rejected_path]
        valid, rejected = (StagedOutput.if_possible(path) if path else None for path in copies)
        format = OUTPUT_FORMATS[self.output_format]()  # A missing extra is named before any work.
        verdicts: Output
        if self.output_path.endswith(os.sep):
            verdicts = PartsOutput(
                self.output_path, self.output_format, is_durable=bool(self.state_path)
            )
        elif self.output_path != STANDARD_OUTPUT and os.path.isdir(self.output_path):
            raise SigfleetError(
                f"cannot write {self.output_path}: it is a folder; for parts in it, add a slash"
            )
        else:
            verdicts = StagedOutput.if_possible(self.output_path)
        to = Destinations(
            verdicts, valid, rejected, self.state_path, self.skips_valid, self.output_format, format
        )
        written = list(filter(None, [self.report_path, *copies]))
        read = self.paths_read(files)
        folders = set(self.inputs).difference(files)
        refuse_writing_among(filter(None, [self.output_path, *written, self.state_path]), folders)
        if isinstance(verdicts, PartsOutput):
            verdicts.prepare(filter(None, [*self.inputs, *read, *written, self.state_path]))
        refuse_overwriting([self.output_path, *written, *to.side_paths()], read)
        if self.resumes:
            to.require_resumable()
        return to

    def _verify(
        self,
        world: "World | None",
        files: list[str],
        to: Destinations,
        opened: ExitStack,
        report: Report,
        on_progress: Callable[[int, int], None],
    ) -> None:
        now = time.time() if self.at is None else self.at
        keyring = self.read_keyring()
        if progress := self._open_progress(files, to, keyring, now, opened):
            now = progress.now
        run = FileRun(self, [] if self.detached else files, now, report, opened)
        source = run.source
        settings = self.detached.settings(self.settings) if self.detached else self.settings
        batches = BatchStream(
            self.detached.batches(settings, keyring, now) if self.detached else source.batches()
        )
        guard = self._open_guard(opened)
        copies_rows = (to.valid or to.rejected) and source.starts_with_parquet()
        whole_rows = source.whole_rows() if copies_rows else None
        sink = FileSink(to, progress, guard, opened, report.counting(on_progress), whole_rows)
        run.start(world, settings, keyring)

        sink.catch_up(batches)
        report.resumed_records = report.tally.records
        report.seconds = progress.earlier_seconds if progress else 0.0
        # Copies of the records are made here, so with them the records must pass through here.
        run.verify(batches, sink, guard, needs_records=bool(to.valid or to.rejected))
        report.bottleneck = bottleneck(report.effort, report.nodes, to)
        if isinstance(to.verdicts, PartsOutput):
            to.verdicts.summary = report.counts() | {"skip_valid": self.skips_valid}
        sink.finish()

    def _open_guard(self, opened: ExitStack) -> "ReplayGuard | None":
        if not self.state_path:
            return None
        from sigfleet.pipeline.replay.guard import ReplayGuard  # Other runs start without SQLite.

        return opened.enter_context(closing(ReplayGuard(self.state_path)))

    def _open_progress(
        self,
        files: list[str],
        to: Destinations,
        keyring: KeyringData | None,
        now: float,
        opened: ExitStack,
    ) -> Progress | None:
        if not isinstance(output := to.verdicts, StagedOutput) or to.has_footer:
            return None
        # As seen from the output, so that the two can be moved together.
        state = self.state_path and os.path.relpath(self.state_path, output.final_path)
        fingerprint = fingerprint_of(
            files,
            self.format,
            keyring,
            self.settings,
            state,
            skips_valid=self.skips_valid,
            output_format=self.output_format,
        )
        # A pipe may never end, so its counters cannot wait for that.
        spends_counters = bool(state) and not all(map(can_be_read_again, files))
        progress = Progress(output, fingerprint, now, spends_counters=spends_counters)
        opened.enter_context(closing(progress))
        if self.resumes:
            progress.resume(self.at)
        else:
            progress.start_afresh()
        return progress
