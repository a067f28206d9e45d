"""One run of `audit`: files in, and a table of devices and a page out."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sigfleet._kernel import Overview
from sigfleet.audit import page
from sigfleet.audit.result import Result
from sigfleet.audit.sink import AuditSink
from sigfleet.audit.table import table_for
from sigfleet.common.keyring import KeyringData
from sigfleet.common.output import Output, StagedOutput, refuse_overwriting
from sigfleet.pipeline.report import Report
from sigfleet.pipeline.run import FileRun, RunOptions
from sigfleet.pipeline.sources.inputs import files_in, refuse_writing_among
from sigfleet.schemes.keyrings import load_reader

if TYPE_CHECKING:
    from sigfleet.cluster.world import World

# Of the worst devices, a result has at least so many.
WORST_DEVICES = 10


@dataclass(frozen=True, kw_only=True)
class AuditJob(RunOptions):
    """What the user asks of `audit`. Its settings must have `audits`."""

    table_path: str | None = None
    page_path: str | None = None
    # In seconds.
    silent_after: float | None = None

    def run(self, world: "World | None", on_progress: Callable[[int, int], None]) -> Result:
        """`on_progress` gets the bytes of each batch as it is done, and the records so far."""
        started, now = time.perf_counter(), time.time() if self.at is None else self.at
        files, subfolders = files_in(self.inputs)
        report = self.new_report(subfolders)
        with ExitStack() as opened:
            outputs = self._outputs(files, opened)
            path = self.table_path
            table = table_for(path, outputs[path]) if path else None
            for output in outputs.values():
                if not isinstance(output, StagedOutput):
                    output.write(b"")  # If it cannot be written, say so before the long work.

            keyring = self.read_keyring()
            sink = AuditSink(report.counting(on_progress))
            self._verify(world, files, keyring, now, report, sink)
            limits = (page.MAX_DEVICES, page.MAX_UNKNOWN_IDS)
            overview = Overview(*(limits if self.page_path else (WORST_DEVICES, WORST_DEVICES)))
            reader = load_reader(self.settings, keyring)
            for rows in sink.devices(reader, now, self.silent_after, self.at):
                overview.add(rows)
                if table:
                    table.write(rows)
            if table:
                table.finish()
            result = Result(report, overview, sink.nameless, self.silent_after is not None)
            if self.page_path:
                outputs[self.page_path].write(page.as_html(result))
            for output in outputs.values():
                output.finish()
        report.seconds = time.perf_counter() - started
        return result

    def _outputs(self, files: list[str], opened: ExitStack) -> dict[str, Output]:
        paths = list(filter(None, [self.table_path, self.page_path]))
        outputs = {path: StagedOutput.if_possible(path) for path in paths}
        staged = [each.partial_path for each in outputs.values() if isinstance(each, StagedOutput)]
        refuse_writing_among(paths, set(self.inputs).difference(files))
        refuse_overwriting([*paths, *staged], self.paths_read(files))
        return {path: opened.enter_context(closing(each)) for path, each in outputs.items()}

    def _verify(
        self,
        world: "World | None",
        files: list[str],
        keyring: KeyringData | None,
        now: float,
        report: Report,
        sink: AuditSink,
    ) -> None:
        """The engine ends with it, so that its memory is free for the rest."""
        with ExitStack() as opened:
            run = FileRun(self, files, now, report, opened)
            run.start(world, self.settings, keyring)
            run.verify(run.source.batches(), sink)
