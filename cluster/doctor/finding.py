"""The result of one check."""

from dataclasses import dataclass
from typing import Self

from sigfleet.common.errors import SigfleetError


@dataclass(frozen=True)
class Finding:
    subject: str
    observed: str
    # Only a fault has one.
    remedy: str | None = None

    @classmethod
    def of(cls, subject: str, error: SigfleetError) -> Self:
        """From an error that gives its remedy after a colon."""
        observed, _, remedy = str(error).partition(": ")
        return cls(subject, observed, f"{remedy[:1].upper()}{remedy[1:]}.")
