"""Compares the kernel's verdicts on a chunk with OpenSSL's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sigfleet.experiments.bench.workloads import carrying_key
from sigfleet.pipeline.sources.files import batch_of_lines
from tests.compare.corpus import Chunk
from tests.compare.oracle import verdicts_of
from tests.compare.runs import Run

_WORDS = ("invalid", "valid", "malformed")


@dataclass
class Outcome:
    """What a comparison counted, and where the verdicts differed."""

    # Signatures by curve and kind, and those of them that OpenSSL accepts.
    signatures: Counter[tuple[str, str]] = field(default_factory=Counter)
    accepted: Counter[str] = field(default_factory=Counter)
    # The kernel's verdicts by curve, backend and table size.
    verdicts: Counter[tuple[str, str, int | None]] = field(default_factory=Counter)
    disagreements: list[str] = field(default_factory=list)

    def add(self, other: "Outcome") -> None:
        self.signatures += other.signatures
        self.accepted += other.accepted
        self.verdicts += other.verdicts
        self.disagreements += other.disagreements


def compare(chunk: Chunk, runs: Sequence[Run], cache: Path) -> Outcome:
    """OpenSSL's verdicts are checked against how each signature was made, to catch a bad cache."""
    kinds, signatures = zip(*chunk.signatures(), strict=True)
    expected = verdicts_of(chunk.curve, signatures, cache)
    outcome = Outcome(
        Counter({(chunk.curve, kind): count for kind, count in Counter(kinds).items()}),
        Counter({chunk.curve: sum(expected)}),
    )

    def hold(witness: object, verdicts: bytes) -> None:
        if verdicts != expected:
            outcome.disagreements += [
                f"{chunk.name}, {kinds[index]} signature {index}: {_WORDS[theirs]} by OpenSSL, "
                f"{_WORDS[ours]} by {witness}\n{carrying_key(chunk.curve, signatures[index])}"
                for index, (ours, theirs) in enumerate(zip(verdicts, expected, strict=True))
                if ours != theirs
            ]

    hold("its making", bytes(each.is_valid for each in signatures))
    if runs:
        lines = "".join([carrying_key(chunk.curve, each) for each in signatures])
        records = batch_of_lines(lines.encode(), 0)
        for run in runs:
            hold(run, run.verdicts(chunk, records))
            outcome.verdicts[chunk.curve, run.backend, run.table_size] += chunk.size
    return outcome
