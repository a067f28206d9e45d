"""The last step of `verify`: refuse replays, write, and only then let the counters count."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sigfleet.common.batches import Batch, Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.common.output import Output, StagedOutput
from sigfleet.pipeline.checkpoint.progress import Progress, Recut, journal_path
from sigfleet.pipeline.sinks.originals import Originals

if TYPE_CHECKING:
    from sigfleet.pipeline.replay.guard import ReplayGuard


@dataclass(frozen=True)
class Destinations:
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
                f"there is nothing to resume: {output.final_path} is finished, and to judge its "
                "readings again would find them replayed; for a new job, leave out --resume"
            )


class Delivery:
    """What is opened here is closed by `opened`.

    Where it can, it holds the counters back until the file is finished. A job that fails has then
    spent none, and may as well be started afresh as resumed.
    """

    def __init__(self, to: Destinations, progress: Progress | None, opened: ExitStack) -> None:
        self._to, self._progress = to, progress
        self._holds_back = progress is not None and not progress.spends_counters
        for output in to.outputs():
            opened.enter_context(closing(output))
        copies = [(to.valid, True), (to.rejected, False)]
        self._copies = [Originals(output, valid=valid) for output, valid in copies if output]
        self._guard: ReplayGuard | None = None
        if to.state_path:
            from sigfleet.pipeline.replay import guard

            self._guard = opened.enter_context(closing(guard.ReplayGuard(to.state_path)))
            if not self._holds_back:
                opened.enter_context(self._guard.saving())

    def catch_up(self, batches: Recut) -> Iterator[tuple[Batch, Reply]]:
        """Go over what earlier runs finished. Only their verdicts are kept; the rest is remade."""
        for batch, reply in self._progress.finished_batches(batches) if self._progress else ():
            self._copy(batch, reply)
            if self._guard:
                self._guard.recall(reply.lines)
            yield batch, reply

    def deliver(self, batch: Batch, reply: Reply) -> Reply:
        """Gives the verdicts as they were written."""
        if self._guard is None:
            self._write(batch, reply)
            return reply
        with self._guard.screen(reply) as screening:
            reply = screening.verdicts.result()
            self._write(batch, reply)
            if not self._holds_back:
                self._sync()
            screening.commit()
        return reply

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

    def _write(self, batch: Batch, reply: Reply) -> None:
        if self._progress:
            self._progress.write(batch, reply)
        else:
            self._to.verdicts.write(*reply.stretches)
        self._copy(batch, reply)

    def _copy(self, batch: Batch, reply: Reply) -> None:
        for copy in self._copies:
            copy.write(batch, reply)

    def _sync(self) -> None:
        """A power cut must not keep the counters and lose their verdicts."""
        for output in self._to.outputs():
            output.sync()
        if self._progress:
            self._progress.sync()
