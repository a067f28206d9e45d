"""The sink of `verify`: files of verdicts, and copies of the records."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from sigfleet.common.batches import Batch, BatchStream, Bytes
from sigfleet.common.errors import SigfleetError
from sigfleet.common.output import Output, StagedOutput
from sigfleet.common.parts import Part
from sigfleet.common.ranges import RangeVerified, RenderRange
from sigfleet.common.rendering import COLUMNS, OutputFormat, Rendered, Style, render
from sigfleet.common.verdicts import count_reasons
from sigfleet.pipeline.checkpoint.progress import Progress
from sigfleet.pipeline.delivery import Delivery
from sigfleet.pipeline.sinks.originals import Originals
from sigfleet.pipeline.sinks.parts import PartsOutput

if TYPE_CHECKING:
    from sigfleet.pipeline.replay.guard import ReplayGuard

# Takes the size of some records, and each reason number that they got with its count.
OnWritten: TypeAlias = Callable[[int, list[tuple[int, int]]], None]


class _Copies(Protocol):
    """Writes the records themselves."""

    def write(self, batch: Batch, reasons: bytes) -> None: ...
    def finish(self) -> None: ...


@dataclass(frozen=True)
class Destinations:
    """All that a run writes, but for its report."""

    verdicts: Output
    valid: Output | None
    rejected: Output | None
    state_path: str | None
    skips_valid: bool
    format_name: str
    format: OutputFormat

    @property
    def has_footer(self) -> bool:
        """Whether the verdicts go to one file that cannot be read, or resumed, before it ends."""
        return bool(self.format.writer) and not isinstance(self.verdicts, PartsOutput)

    def outputs(self) -> list[Output]:
        """The verdicts come last: once they have their name, all else is finished."""
        return list(filter(None, [self.valid, self.rejected, self.verdicts]))

    def side_paths(self) -> Iterator[str]:
        """What is written besides the outputs' own names."""
        yield from (each.partial_path for each in self.outputs() if isinstance(each, StagedOutput))
        if isinstance(self.verdicts, StagedOutput):
            yield self.verdicts.journal_path
        if self.state_path:
            yield os.path.abspath(self.state_path)

    def what_is_kept(self) -> str:
        """To end the message of a run that fails."""
        output = self.verdicts
        if isinstance(output, StagedOutput) and output.is_unfinished():
            remedy = "" if self.has_footer else " (see --resume)"
            return f"; the verdicts so far are in {output.partial_path}{remedy}"
        return ""

    def require_resumable(self) -> None:
        if self.has_footer:
            raise SigfleetError(
                f"--resume cannot continue one {self.format_name.title()} file: "
                "write parts, with -o DIR/"
            )
        if not isinstance(output := self.verdicts, StagedOutput):
            raise SigfleetError(
                "--resume needs -o FILE (a regular file, in a writable folder) or -o DIR/"
            )
        is_finished = output.is_finished() and not os.path.exists(output.journal_path)
        if is_finished and self.state_path:
            raise SigfleetError(
                f"there is nothing to resume: {output.final_path} is finished, and to verify its "
                "readings again would find them replayed; for a new job, leave out --resume"
            )


class FileSink:
    """Writes the verdicts and copies of each batch or range, then tells `on_written`.

    Where it can, it saves replay counters only once the file is finished. A job that fails has then
    spent none, and may as well be started afresh as resumed. `opened` closes what is opened here.
    If the input is Parquet, `whole_rows` gives its rows for the copies.
    """

    def __init__(
        self,
        to: Destinations,
        progress: Progress | None,
        guard: "ReplayGuard | None",
        opened: ExitStack,
        on_written: OnWritten,
        whole_rows: Iterator[tuple[str, Any]] | None = None,
    ) -> None:
        self._to, self._progress, self._guard, self._on_written = to, progress, guard, on_written
        self._parts = to.verdicts if isinstance(to.verdicts, PartsOutput) else None
        for output in to.outputs():
            opened.enter_context(closing(output))
        self._writer = None
        if to.format.writer and to.has_footer:
            self._writer = opened.enter_context(closing(to.format.writer(to.verdicts)))
        self._copies: list[_Copies] = []
        if whole_rows:
            from sigfleet.pipeline.sinks.rows import Rows

            self._copies += [opened.enter_context(closing(Rows(whole_rows, to.valid, to.rejected)))]
        else:
            copies = [(to.valid, True), (to.rejected, False)]
            self._copies += [Originals(output, valid=valid) for output, valid in copies if output]
        # What goes into a file with a footer is delivered only once that is written.
        delivers_at_end = to.has_footer or whole_rows is not None
        self._saves_each_batch = not delivers_at_end and (
            progress is None or progress.spends_counters
        )
        if guard and self._saves_each_batch:
            opened.enter_context(guard.saving())

    def style_from(self, index: int) -> Style:
        """For the verdicts that start at this index."""
        format = COLUMNS if self._writer else self._to.format_name
        return Style(format, self._to.skips_valid, starts_file=bool(self._parts) or index == 0)

    def catch_up(self, batches: BatchStream) -> None:
        """Go over what earlier runs finished. Only their verdicts are kept; the rest is remade."""
        for finished in self._progress.finished_batches(batches) if self._progress else ():
            reasons = finished.entry.reasons
            if self._guard:
                self._guard.recall(finished.counters(), reasons)
            for batch in finished.batches:
                own, reasons = reasons[: batch.records], reasons[batch.records :]
                self._copy(batch, own)
                self._on_written(len(batch.data), count_reasons(own))

    def deliver(self, batch: Batch, delivery: Delivery) -> None:
        with delivery.screen() as screening:
            verdicts = screening.verdicts.result()
            rendered = render(verdicts, self.style_from(batch.place_of(0).number))
            # Without a header, batches can share a part.
            part = self.next_part() if self._to.format.has_header else None
            self._write(batch, rendered, verdicts.counters() if self._guard else b"", part)
            self._copy(batch, verdicts.reasons)
            self._sync_if_saving()
            screening.commit()
        self._on_written(len(batch.data), rendered.counts)

    def next_part(self) -> Part | None:
        """Where a worker is to write the next range. None if it is to send the verdicts here."""
        if not (self._parts and self._progress):
            return None
        self._progress.begin()  # It locks the folder, before any earlier part is removed.
        return self._parts.next_part()

    def deliver_range(self, task: RenderRange, verified: RangeVerified, rendered: Rendered) -> None:
        self._write(verified, rendered, verified.counters, task.part)
        self._sync_if_saving()
        self._on_written(task.range.size, rendered.counts)

    def finish(self) -> None:
        for copy in self._copies:
            copy.finish()
        if self._writer:
            self._writer.finish()
        if self._guard:
            self._sync()
        for output in self._to.outputs():
            output.finish()
        try:
            if self._guard:
                self._guard.save()
        except SigfleetError as error:
            remedy = "; --resume will save them" if self._progress else ""
            raise SigfleetError(
                f"{error}; the verdicts are finished, but not their counters{remedy}"
            ) from error
        if self._progress:
            self._progress.finish()

    def _write(
        self, records: Batch | RangeVerified, rendered: Rendered, counters: Bytes, part: Part | None
    ) -> None:
        if self._progress:
            self._progress.begin()
        if self._parts and part:
            self._parts.add(part, rendered.size, rendered.data)
        else:
            assert rendered.data is not None
            (self._writer or self._to.verdicts).write(rendered.data)
        if self._progress:
            self._progress.note(records, rendered, counters)

    def _copy(self, batch: Batch, reasons: bytes) -> None:
        for copy in self._copies:
            copy.write(batch, reasons)

    def _sync_if_saving(self) -> None:
        if self._guard and self._saves_each_batch:
            self._sync()

    def _sync(self) -> None:
        """A power cut must not keep the counters and lose their verdicts."""
        for output in self._to.outputs():
            output.sync()
        if self._progress:
            self._progress.sync()
