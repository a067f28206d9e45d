"""Runs of `verify` in this process, and what they leave in a folder of parts."""

import json
from pathlib import Path

from sigfleet.common.settings import Settings
from sigfleet.pipeline.job import Job
from sigfleet.pipeline.report import Report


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


def joined_parts(folder: Path) -> bytes:
    """Asserts that the folder holds a manifest, the parts that it lists, and nothing else."""
    listed = json.loads((folder / "manifest.json").read_text())["parts"]
    parts = {path.name: path.read_bytes() for path in sorted(folder.iterdir())}
    del parts["manifest.json"]
    assert [{"name": name, "bytes": len(data)} for name, data in parts.items()] == listed
    return b"".join(parts.values())
