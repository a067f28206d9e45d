"""The ways of verifying that the experiments compare."""

import re
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from sigfleet import _kernel
from sigfleet.common.settings import Settings

PAPER_ALGORITHMS = ("a1", "a2", "a3")
# Ends the label of every unsound check, here and in the experiments on other schemes.
UNSOUND = "published (unsound)"

_TITLES = {"a1": "A1", "a2": "A2", "a3": "A3", "ecdsa-star": "ECDSA*"}

# tuned: that of `verify`, with vectors, tables and shortcuts. textbook: the kernel's scalar code
# with no table, as in individual verification, on every backend. reference: plain Python.
Arithmetic: TypeAlias = Literal["tuned", "textbook", "reference"]


@dataclass(frozen=True)
class Form:
    """An algorithm with its group size, either sound or as published."""

    algorithm: str
    group_size: int = 1
    # As the paper prints it, without random multipliers. Forgeries pass.
    is_unsound: bool = False
    arithmetic: Arithmetic = "tuned"
    # As in the paper, a whole batch or share is one equation. `group_size` is then its limit.
    is_one_equation: bool = False

    @classmethod
    def sound(cls, algorithm: str, group_size: int | None = None) -> Self:
        """As `verify` would run it, with the same default and the same limit."""
        return cls(algorithm, Settings(algorithm, group_size=group_size).group_size_in_use())

    @classmethod
    def published(cls, algorithm: str, group_size: int) -> Self:
        """The size is capped lower than a sound form's, whose shortcuts it lacks."""
        largest = _kernel.largest_group(algorithm, as_published=True)
        return cls(algorithm, min(group_size, largest), is_unsound=True)

    def fits(self, signatures: int) -> bool:
        return not self.is_one_equation or signatures <= self.group_size

    @property
    def is_own_check(self) -> bool:
        """Whether it is the user's own batch check, named as FILE.py:FUNCTION."""
        return ":" in self.algorithm

    @property
    def file_stem(self) -> str:
        name = re.sub(r"[^a-z0-9]+", "-", self.algorithm.lower().replace(".py:", "-")).strip("-")
        if self.is_own_check:
            name = f"own-{name}"
        if self.is_unsound:
            name += "-published-unsound"
        if self.arithmetic == "tuned" and self.algorithm in PAPER_ALGORITHMS:
            name += "-tuned"
        return name

    @property
    def title(self) -> str:
        return _TITLES.get(self.algorithm, self.algorithm)

    @property
    def label(self) -> str:
        """The name in every table and plot, so that no unsound form appears without the word."""
        if self.is_unsound:
            return f"{self.title} {UNSOUND}"
        return f"{self.title} sound" if self.algorithm in PAPER_ALGORITHMS else self.title


INDIVIDUAL, LANES = Form("individual", arithmetic="textbook"), Form("lanes")
