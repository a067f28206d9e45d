"""The ways of verifying that the experiments compare."""

from dataclasses import dataclass
from typing import Self

from sigfleet import _kernel
from sigfleet.common.settings import Settings

PAPER_ALGORITHMS = ("a1", "a2", "a3")

_TITLES = {"a1": "A1", "a2": "A2", "a3": "A3", "ecdsa-star": "ECDSA*"}


@dataclass(frozen=True)
class Form:
    """An algorithm with its group size, either sound or as published."""

    algorithm: str
    group_size: int = 1
    # As the paper prints it, without random multipliers. Forgeries pass.
    is_unsound: bool = False

    @classmethod
    def sound(cls, algorithm: str, group_size: int | None = None) -> Self:
        """As `verify` would run it, with the same default and the same limit."""
        return cls(algorithm, Settings(algorithm, group_size=group_size).group_size_in_use())

    @classmethod
    def published(cls, algorithm: str, group_size: int) -> Self:
        """The size is capped lower than a sound form's, whose shortcuts it lacks."""
        largest = _kernel.largest_group(algorithm, as_published=True)
        return cls(algorithm, min(group_size, largest), is_unsound=True)

    @property
    def title(self) -> str:
        return _TITLES.get(self.algorithm, self.algorithm)

    @property
    def label(self) -> str:
        """The name in every table and plot, so that no unsound form appears without the word."""
        if self.is_unsound:
            return f"{self.title} published (unsound)"
        return f"{self.title} sound" if self.algorithm in PAPER_ALGORITHMS else self.title


INDIVIDUAL, LANES = Form("individual"), Form("lanes")
