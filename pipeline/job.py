"""One run of `verify`: files in, verdicts and a report out."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sigfleet.cluster.hostfile import Hostfile
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.errors import SigfleetError
from sigfleet.common.keyring import KeyringData
from sigfleet.common.messages import Start
from sigfleet.common.output import Output, refuse_overwriting
from sigfleet.common.settings import Settings
from sigfleet.pipeline.engines import start_engine
from sigfleet.pipeline.flow import replies_in_order
from sigfleet.pipeline.intake import STANDARD_INPUT, read_batches, wait_briefly_for_standard_input
from sigfleet.pipeline.originals import Originals
from sigfleet.pipeline.report import Report

if TYPE_CHECKING:
    from sigfleet.cluster.world import World


@dataclass(frozen=True, kw_only=True)
class Job:
    inputs: Sequence[str]
    format: str
    keyring_path: str | None
    output_path: str
    valid_path: str | None
    rejected_path: str | None
    report_path: str | None
    settings: Settings
    ranks: int
    hostfile: Hostfile | None = None
    batch_size: int | None
    now: float

    def run(self, world: "World | None", on_progress: Callable[[int, int], None]) -> Report:
        """`on_progress` gets the bytes of each batch as it is done, and the records so far."""
        refuse_overwriting(
            filter(None, [self.output_path, self.report_path, self.valid_path, self.rejected_path]),
            filter(None, [*self.inputs, self.keyring_path]),
        )
        report = Report(self.settings, has_keyring=self.keyring_path is not None)
        path = self.report_path
        if path and path != "-" and (os.path.isfile(path) or not os.path.exists(path)):
            # Even after SIGKILL, the last run's report must not pass for this one's.
            report.write(path)
        started = time.perf_counter()
        try:
            self._verify(world, report, on_progress)
            report.is_complete = True
        finally:
            report.seconds = time.perf_counter() - started
            if path:
                report.write(path)
        return report

    def _verify(
        self, world: "World | None", report: Report, on_progress: Callable[[int, int], None]
    ) -> None:
        keyring = self._read_keyring()
        batch_size = self.batch_size or DEFAULT_BATCH_SIZE * max(1, self.ranks - 1)
        batches = read_batches(self.inputs, self.format, self.settings, batch_size, self.now)
        # A batch for each thread, one on its way to them, and one on its way back.
        most_open = self.settings.threads + 2
        start = Start(self.settings, keyring)
        with (
            closing(start_engine(start, self.ranks, world, self.hostfile)) as engine,
            closing(Output(self.output_path)) as output,
            ExitStack() as opened,
        ):
            copies = [
                opened.enter_context(closing(Originals(Output(path), valid=valid)))
                for path, valid in [(self.valid_path, True), (self.rejected_path, False)]
                if path
            ]
            for batch, reply in replies_in_order(engine, batches, most_open):
                output.write(reply.lines)
                for copy in copies:
                    copy.write(batch, reply)
                report.tally.add(reply)
                on_progress(len(batch.data), report.tally.records)
            for copy in copies:
                copy.finish()
            report.nodes = engine.finish()
        if report.tally.records == 0:
            raise SigfleetError("there are no records in the input")

    def _read_keyring(self) -> KeyringData | None:
        if self.keyring_path is None:
            return None
        if self.inputs[0] == STANDARD_INPUT:
            # In `gateway --keys-out K | verify --keys K`, K is ready only with the first record.
            wait_briefly_for_standard_input()
        return KeyringData.read(self.keyring_path, self.settings.gzip_ratio)
