"""Runs of `verify` in this process, and what they leave in a folder of parts."""

import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import Settings
from sigfleet.pipeline.job import Job
from sigfleet.pipeline.report import Report
from sigfleet.pipeline.sinks.files import FileSink


def run_job(
    *inputs: Path, output: object, threads: int = 2, batch_size: int = 2, **options
) -> Report:
    """With two threads, files are cut into ranges: from 256 bytes for each record of a batch."""
    settings = Settings(threads=threads, **options.pop("settings", {}))
    job = Job(
        inputs=list(map(str, inputs)),
        output_path=str(output),
        settings=settings,
        batch_size=batch_size,
        **options,
    )
    return job.run(None, lambda *_: None)


@contextmanager
def interrupted(method: str, *, after: int, saying: str):
    """The job within must fail, since this method of its sink does after so many calls."""
    original, calls = getattr(FileSink, method), iter(range(after))

    def failing(*arguments):
        if next(calls, None) is None:
            raise SigfleetError("interrupted")
        original(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FileSink, method, failing)
        with pytest.raises(SigfleetError, match=saying):
            yield


def joined_parts(folder: Path) -> bytes:
    """Asserts that the folder holds a manifest, the parts that it lists, and nothing else."""
    listed = json.loads((folder / "manifest.json").read_text())["parts"]
    parts = {path.name: path.read_bytes() for path in sorted(folder.iterdir())}
    del parts["manifest.json"]
    assert [{"name": name, "bytes": len(data)} for name, data in parts.items()] == listed
    return b"".join(parts.values())
