"""Collects the verdicts that a service sends back."""

import json
from collections import Counter
from collections.abc import Sequence

from sigfleet.common.errors import SigfleetError
from sigfleet.common.output import Output
from sigfleet.gateway.packets import Packet


class Answers:
    """Counts verdicts, compares them with the truth, and writes them to `output` if given."""

    def __init__(self, output: Output | None) -> None:
        self._output = output
        self.are_kept = output is not None
        self._verdicts: Counter[str] = Counter()
        # Counts by (expected verdict, actual verdict).
        self._differences: Counter[tuple[str, str]] = Counter()

    def add(self, packets: Sequence[Packet], answer: bytes) -> None:
        lines = answer.splitlines()
        try:
            verdicts = [str(json.loads(line)["verdict"]) for line in lines]
        except (ValueError, LookupError, TypeError, RecursionError):
            raise SigfleetError(f"the answer is not verdicts: {excerpt(answer)}") from None
        if len(verdicts) != len(packets):
            raise SigfleetError(f"{len(packets):,} records got {len(verdicts):,} verdicts")
        if self._output:
            self._output.write(b"\n".join(lines) + b"\n")
        self._verdicts.update(verdicts)
        pairs = zip((packet.truth for packet in packets), verdicts, strict=True)
        self._differences.update((truth, got) for truth, got in pairs if truth != got)

    def finish(self) -> None:
        if self._output:
            self._output.write(b"")  # Replaces an earlier run's file even if no verdict came.

    def summary(self) -> str:
        """Sentences to append to a line."""
        if not self._verdicts:
            return ""
        counts = ", ".join(
            f"{count:,} {verdict}" for verdict, count in self._verdicts.most_common()
        )
        differences = "; ".join(
            f"{count:,} {got} where it has {truth}"
            for (truth, got), count in self._differences.most_common()
        )
        comparison = f"Unlike the truth: {differences}" if differences else "All match the truth"
        return f" Verdicts: {counts}. {comparison}."


def excerpt(answer: bytes) -> str:
    return answer[:200].decode(errors="replace").strip()
