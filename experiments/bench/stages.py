"""Where the whole command's time goes. Its stages are run again here, one at a time."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from sigfleet import _kernel
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.errors import SigfleetError
from sigfleet.common.keyring import KeyringData, make_reader
from sigfleet.common.settings import DEFAULT_TABLE_BYTES, Settings
from sigfleet.experiments.bench.fleet import Fleet
from sigfleet.experiments.bench.ours import FASTEST, Command
from sigfleet.experiments.recording import Recording
from sigfleet.pipeline.sources.files import read_batches

STAGES = START_UP, FRAMING, PARSING, TABLES, ARITHMETIC, RENDERING, REST = (
    "Start-up",
    "Reading and framing",
    "Parsing and hashing",
    "Table building",
    "Arithmetic",
    "Rendering",
    "The rest",
)
_BATCHES_AGAIN = 9
_MAX_ROUNDS = 3

T = TypeVar("T")


def measure(command: Command) -> dict[str, float]:
    """Each stage's median CPU seconds a record."""
    size, folder = command.size, command.folder / "one"
    folder.mkdir()
    one_record = Fleet("P-256", size.keys).record(1, folder)
    rounds = []
    for _ in range(min(_MAX_ROUNDS, size.command_rounds)):
        whole = command.recording.verify("--threads", "1").cpu_seconds
        seconds = _time_stages(command.recording, size.records)
        seconds[START_UP] = one_record.verify("--threads", "1").cpu_seconds
        rounds.append(seconds | {REST: whole - sum(seconds.values())})
    return {
        name: statistics.median(each[name] for each in rounds) / size.records for name in STAGES
    }


def _time_stages(recording: Recording, records: int) -> dict[str, float]:
    """The verdicts must be those that the command has just written, which were checked."""
    seconds = dict.fromkeys([FRAMING, PARSING, TABLES, RENDERING], 0.0)

    def timed(stage: str, work: Callable[..., T], *arguments: object) -> T:
        outcome, taken = _timed(work, *arguments)
        seconds[stage] += taken
        return outcome

    reader = make_reader(Settings(), KeyringData.read(str(recording.keyring)))
    verifier = _kernel.Verifier(FASTEST, DEFAULT_TABLE_BYTES)
    batches = read_batches([str(recording.readings)], "auto", Settings(), DEFAULT_BATCH_SIZE, 0)
    latest: deque[_kernel.Parsed] = deque(maxlen=_BATCHES_AGAIN)
    with recording.verdicts.open("rb") as checked:
        while batch := timed(FRAMING, next, batches, None):
            latest.append(timed(PARSING, batch.parse, reader))
            holds, _, _ = timed(TABLES, verifier.verify, latest[-1], "lanes", 1)
            verdicts = timed(RENDERING, latest[-1].verdicts, holds, [], verifier)
            assert verdicts is not None, "each id has one key, so there is one round"
            lines = timed(RENDERING, verdicts.to_json_lines)
            if lines != checked.read(len(lines)):
                raise SigfleetError("a verdict in the benchmark differs from the command's")

    # The kernel builds tables as it goes. What it takes once it has them is the arithmetic.
    again = [_timed(verifier.verify, parsed, "lanes", 1) for parsed in latest]
    arithmetic = records * statistics.median(taken / len(holds) for (holds, _, _), taken in again)
    return seconds | {ARITHMETIC: arithmetic, TABLES: seconds[TABLES] - arithmetic}


def _timed(work: Callable[..., T], *arguments: object) -> tuple[T, float]:
    started = time.process_time()
    return work(*arguments), time.process_time() - started
