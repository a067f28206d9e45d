"""The result of one check."""

from dataclasses import dataclass
from typing import Self

from sigfleet.common.errors import SigfleetError


@dataclass(frozen=True)
class Finding:
    """One line of the doctor's output: what was checked, and what was seen."""

    subject: str
    observed: str
    # None unless this is a fault.
    remedy: str | None = None

    @classmethod
    def of(cls, subject: str, error: SigfleetError) -> Self:
        """The finding for an error whose message has the form "fault: remedy"."""
        observed, _, remedy = str(error).partition(": ")
        return cls(subject, observed, f"{remedy[:1].upper()}{remedy[1:]}.")
