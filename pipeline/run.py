"""What `verify` and `audit` share: records from files, through an engine, to a sink."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.messages import Start
from sigfleet.common.batches import DEFAULT_BATCH_SIZE, Batch
from sigfleet.common.errors import SigfleetError
from sigfleet.common.events import Event, OnEvent
from sigfleet.common.framing import Framing
from sigfleet.common.keyring import KeyringData
from sigfleet.common.reading import STANDARD_INPUT
from sigfleet.common.settings import Settings
from sigfleet.pipeline.bottleneck import Effort
from sigfleet.pipeline.engines import RANK_PROGRAM, Engine, start_engine
from sigfleet.pipeline.pipeline import Pipeline, max_open_for
from sigfleet.pipeline.ranges import RangeRun, Sink
from sigfleet.pipeline.report import Report
from sigfleet.pipeline.sources.files import FileSource
from sigfleet.pipeline.sources.inputs import wait_briefly_for_standard_input

if TYPE_CHECKING:
    from sigfleet.cluster.world import World
    from sigfleet.pipeline.replay.guard import ReplayGuard


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The inputs, keys and engine that the user asks for."""

    # Files, pipes and folders.
    inputs: Sequence[str]
    format: str = "auto"
    keyring_paths: Sequence[str] = ()
    settings: Settings
    ranks: int = 1
    hostfile: Hostfile | None = None
    batch_size: int | None = None
    # The time that keys' dates are compared with, if not the job's start.
    at: float | None = None
    on_event: OnEvent = lambda _: None
    on_notes: Callable[[list[str]], None] = lambda _: None
    rank_program: str = RANK_PROGRAM

    def new_report(self, subfolders: Iterable[str]) -> Report:
        notes = [f"{each} is a folder within an input, and is not read" for each in subfolders]
        return Report(self.settings, has_keyring=bool(self.keyring_paths), notes=notes)

    def paths_read(self, files: Iterable[str]) -> list[str]:
        programs = (path for path, _ in self.settings.programs)
        return list(filter(None, [*files, *self.keyring_paths, *programs]))

    def read_keyring(self) -> KeyringData | None:
        if not self.keyring_paths:
            return None
        if self.inputs[0] == STANDARD_INPUT:
            # In `gateway --keys-out K | verify --keys K`, K is ready only with the first record.
            wait_briefly_for_standard_input()
        return KeyringData.read(self.keyring_paths, self.settings.gzip_ratio)


class FileRun:
    """A source and an engine, which `opened` closes. What they do goes into the report."""

    _engine: Engine

    def __init__(
        self, options: RunOptions, files: list[str], now: float, report: Report, opened: ExitStack
    ) -> None:
        self._options, self._report, self._opened = options, report, opened
        batch_size = options.batch_size or DEFAULT_BATCH_SIZE * max(1, options.ranks - 1)
        framing = Framing(options.format, options.settings, batch_size, now)
        # No record is read before the engine has started.
        self.source = FileSource(files, framing, lambda: self._engine.input_buffer())
        opened.callback(self.source.close)

    def start(self, world: "World | None", settings: Settings, keyring: KeyringData | None) -> None:
        options, report = self._options, self._report

        def note(event: Event) -> None:
            report.events.append(event)
            options.on_event(event)

        start, ranks = Start(settings, keyring), options.ranks
        engine = start_engine(start, ranks, world, options.hostfile, note, options.rank_program)
        self._engine = self._opened.enter_context(closing(engine))
        report.notes += engine.keyring_notes
        options.on_notes(report.notes)

    def verify(
        self,
        batches: Iterable[Batch],
        sink: Sink,
        guard: "ReplayGuard | None" = None,
        *,
        needs_records: bool = False,
    ) -> None:
        """`batches` are the source's first. A sink that `needs_records` gets no ranges."""
        source, engine, report, ranks = self.source, self._engine, self._report, self._options.ranks
        began, nodes = Effort.so_far(source), engine.nodes()
        run = partial(Pipeline(engine, guard, max_open_for(nodes)).run, sink=sink.deliver)
        threads = sum(node.threads for node in nodes)
        if (threads > 1 or ranks > 1) and not needs_records:
            batch_size = max(1, source.framing.batch_size // max(1, ranks - 1))
            source.use_ranges(batch_size, threads, is_local=ranks == 1)
        run(batches)
        ranges = RangeRun(source, engine, guard, sink, run)
        while not source.is_finished:
            ranges.run()
            run(source.batches())

        report.effort = Effort.so_far(source).since(began)
        first, *others = engine.finish()
        report.nodes = [report.effort.added_to(first), *others]
        report.unsigned = source.framing.unsigned
        if report.tally.records == 0:
            only = f", only {report.unsigned:,} frames or entries without a signature"
            raise SigfleetError(f"there are no records in the input{only * bool(report.unsigned)}")
