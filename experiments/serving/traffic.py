"""A recording of the gateway as request bodies, and the check of their answers."""

import itertools
from collections.abc import Iterable
from pathlib import Path

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.commands import Recording, require_truth
from sigfleet.experiments.serving.served import Response


def bodies_of(recording: Recording, records_each: int) -> list[bytes]:
    with recording.readings.open("rb") as lines:
        return list(iter(lambda: b"".join(itertools.islice(lines, records_each)), b""))


def protection(state: Path) -> list[object]:
    """The options for replay protection of the gateway's readings."""
    return ["--counter-field", "seq", "--state", state]


def verdicts_in(response: Response) -> bytes:
    if response.status != 200:
        raise SigfleetError(f"the service answered {response.status}: {response.body[:200]!r}")
    return response.body


def require_true(answers: Iterable[bytes], recording: Recording) -> None:
    verdicts = recording.readings.with_name("verdicts.jsonl")
    with verdicts.open("wb") as file:
        file.writelines(answers)
    require_truth(verdicts, recording.truth)
