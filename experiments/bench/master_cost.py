"""What one record costs the command and the master, measured on a real job with one worker."""

import tempfile
from pathlib import Path
from typing import NamedTuple, Self

from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import Settings
from sigfleet.experiments.recording import Recording
from sigfleet.pipeline.job import Job
from sigfleet.pipeline.report import Report


class Mode(NamedTuple):
    """One way to write the verdicts."""

    title: str
    in_parts: bool = False
    skips_valid: bool = False
    refuses_replays: bool = False


IN_PARTS = Mode("-o DIR/", in_parts=True)


class Cost(NamedTuple):
    """What one record costs, start-up aside."""

    # CPU time of the command and the master together.
    seconds: float
    master_bytes: float
    worker_seconds: float

    @classmethod
    def of(cls, report: Report) -> Self:
        master, *workers = report.nodes
        totals = (
            report.effort.cpu_seconds + master.cpu_seconds,
            master.bytes_sent + master.bytes_received,
            sum(worker.cpu_seconds for worker in workers),
        )
        return cls(*(total / report.tally.records for total in totals))


def measure(recording: Recording, mode: Mode) -> Cost:
    """Raises if any verdict differs from the truth."""
    with tempfile.TemporaryDirectory(dir=recording.verdicts.parent) as folder:
        output = Path(folder, "verdicts")
        job = Job(
            inputs=[str(recording.readings)],
            output_path=f"{output}/" if mode.in_parts else str(output),
            keyring_paths=[str(recording.keyring)],
            skips_valid=mode.skips_valid,
            settings=Settings(threads=None, counter_field="seq" if mode.refuses_replays else None),
            state_path=f"{folder}/state" if mode.refuses_replays else None,
            ranks=2,
        )
        report = run_without_faults(job)
        paths = sorted(output.glob("part-*")) if mode.in_parts else [output]
        recording.check_answers(map(Path.read_bytes, paths), skips_valid=mode.skips_valid)
    return Cost.of(report)


def run_without_faults(job: Job) -> Report:
    report = job.run(None, on_progress=lambda *_: None)
    if report.events:
        raise SigfleetError(f"a fault spoiled the measurement: {report.events[0]}")
    return report
