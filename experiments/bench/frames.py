"""The API on a data frame as a contender, and the kernel alone on the same readings."""

import time

import sigfleet
from sigfleet import _kernel
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.keyring import KeyringData, make_reader
from sigfleet.common.settings import DEFAULT_TABLE_BYTES, Settings
from sigfleet.experiments.bench.contender import Contender, Counted, Sampler, Unavailable
from sigfleet.experiments.bench.ours import FASTEST, Command
from sigfleet.pipeline.sources.files import read_batches


def polars_frame(command: Command) -> Contender:
    """From a frame and a keyring's file to the frame with a column of verdicts."""

    def start() -> Sampler:
        try:
            import polars
        except ImportError:
            raise Unavailable("Polars is not installed; `make peers` installs it.") from None
        recording = command.in_format("parquet")
        frame = polars.read_parquet(recording.readings)

        def sample(_: object) -> float:
            started = time.process_time()
            verdicts = sigfleet.verify(frame, recording.keyring)
            result = frame.with_columns(polars.DataFrame(verdicts.to_arrow().select(["verdict"])))
            seconds = time.process_time() - started
            result.select("id", "verdict").write_parquet(recording.verdicts)
            recording.check_verdicts()
            return seconds / len(frame)

        return sample

    return Contender(FASTEST, start, Counted(hashing=True, parsing=True, tables=True))


def kernel_alone(command: Command) -> Contender:
    """The arithmetic and the building of tables, on readings that are parsed and hashed."""

    def start() -> Sampler:
        recording, settings = command.recording, Settings()
        reader = make_reader(settings, KeyringData.read(str(recording.keyring)))
        batches = read_batches([str(recording.readings)], "jsonl", settings, DEFAULT_BATCH_SIZE, 0)
        parsed = [reader.read_batch(batch, batch.now) for batch in batches]

        def sample(_: object) -> float:
            started, verifier = time.process_time(), _kernel.Verifier(FASTEST, DEFAULT_TABLE_BYTES)
            signatures = sum(len(verifier.verify(each, "lanes", 1)[0]) for each in parsed)
            return (time.process_time() - started) / signatures

        return sample

    return Contender("the kernel alone", start)
