"""The sink of `verify`: verdicts as JSON Lines, and copies of the records."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sigfleet.common.batches import Batch
from sigfleet.common.errors import SigfleetError
from sigfleet.common.output import Output, StagedOutput
from sigfleet.pipeline.checkpoint.progress import Progress, Recut, journal_path
from sigfleet.pipeline.delivery import Delivery
from sigfleet.pipeline.sinks.originals import Originals

if TYPE_CHECKING:
    from sigfleet.pipeline.replay.guard import ReplayGuard


@dataclass(frozen=True)
class Destinations:
    """All that a run writes, but for its report."""

    verdicts: Output
    valid: Output | None
    rejected: Output | None
    state_path: str | None

    def outputs(self) -> list[Output]:
        """The verdicts come last: once they have their name, all else is finished."""
        return list(filter(None, [self.valid, self.rejected, self.verdicts]))

    def side_paths(self) -> Iterator[str]:
        """What is written besides the outputs' own names."""
        yield from (each.partial_path for each in self.outputs() if isinstance(each, StagedOutput))
        if isinstance(self.verdicts, StagedOutput):
            yield journal_path(self.verdicts)
        if self.state_path:
            yield os.path.abspath(self.state_path)

    def what_is_kept(self) -> str:
        """To end the message of a run that fails."""
        output = self.verdicts
        if isinstance(output, StagedOutput) and output.is_unfinished():
            return f"; the verdicts so far are in {output.partial_path} (see --resume)"
        return ""

    def require_resumable(self) -> None:
        if not isinstance(output := self.verdicts, StagedOutput):
            raise SigfleetError("--resume needs -o FILE: a regular file, in a writable folder")
        is_finished = os.path.exists(output.final_path) and not os.path.exists(journal_path(output))
        if is_finished and self.state_path:
            raise SigfleetError(
                f"there is nothing to resume: {output.final_path} is finished, and to verify its "
                "readings again would find them replayed; for a new job, leave out --resume"
            )


class FileSink:
    """Writes each batch's verdicts and copies, then tells `on_written` the batch and its reasons.

    Where it can, it saves replay counters only once the file is finished. A job that fails has then
    spent none, and may as well be started afresh as resumed. `opened` closes what is opened here.
    """

    def __init__(
        self,
        to: Destinations,
        progress: Progress | None,
        guard: "ReplayGuard | None",
        opened: ExitStack,
        on_written: Callable[[Batch, bytes], None],
    ) -> None:
        self._to, self._progress, self._guard, self._on_written = to, progress, guard, on_written
        self._saves_each_batch = progress is None or progress.spends_counters
        for output in to.outputs():
            opened.enter_context(closing(output))
        copies = [(to.valid, True), (to.rejected, False)]
        self._copies = [Originals(output, valid=valid) for output, valid in copies if output]
        if guard and self._saves_each_batch:
            opened.enter_context(guard.saving())

    def catch_up(self, batches: Recut) -> None:
        """Go over what earlier runs finished. Only their verdicts are kept; the rest is remade."""
        for batch, lines, entry in (
            self._progress.finished_batches(batches) if self._progress else ()
        ):
            self._copy(batch, entry.reasons)
            if self._guard:
                self._guard.recall(lines, entry.cosigners)
            self._on_written(batch, entry.reasons)

    def deliver(self, batch: Batch, delivery: Delivery) -> None:
        with delivery.screen() as screening:
            verdicts = screening.verdicts.result()
            lines, reasons = verdicts.to_json_lines(), verdicts.reasons
            if self._progress:
                cosigners = verdicts.cosigners() if self._guard else []
                self._progress.write(batch, lines, reasons, cosigners)
            else:
                self._to.verdicts.write(lines)
            self._copy(batch, reasons)
            if self._guard and self._saves_each_batch:
                self._sync()
            screening.commit()
        self._on_written(batch, reasons)

    def finish(self) -> None:
        for copy in self._copies:
            copy.finish()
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

    def _copy(self, batch: Batch, reasons: bytes) -> None:
        for copy in self._copies:
            copy.write(batch, reasons)

    def _sync(self) -> None:
        """A power cut must not keep the counters and lose their verdicts."""
        for output in self._to.outputs():
            output.sync()
        if self._progress:
            self._progress.sync()
