"""A researcher's own batch check, given as FILE.py:FUNCTION, on the reference arithmetic."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Self

from sigfleet.common.arithmetic.points import Affine, EllipticCurve, points_of
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.worker.reference.individual import Signature


@dataclass(frozen=True)
class CurveGroup(EllipticCurve):
    """What the function gets as its curve: the group law, the order and the generator."""

    n: int
    generator: Affine


@dataclass(frozen=True)
class OwnCheck:
    """A user's batch check. Its source travels to the ranks, so they need no copy of the file."""

    file: str
    function: str
    source: bytes

    @classmethod
    def read(cls, text: str) -> Self:
        path, _, function = text.rpartition(":")
        with explained(f"read {path}"):
            check = cls(os.path.basename(path), function, Path(path).read_bytes())
        check.load()  # Fail now, not on a rank.
        return check

    @property
    def name(self) -> str:
        return f"{self.file}:{self.function}"

    def load(self) -> Callable[[Sequence[Signature]], bool]:
        module = sys.modules[self.name] = ModuleType(self.name)
        with self._reporting_errors():
            exec(compile(self.source, self.file, "exec", dont_inherit=True), vars(module))
        if not callable(function := getattr(module, self.function, None)):
            raise SigfleetError(f"{self.file} has no function {self.function!r}")

        def accepts(group: Sequence[Signature]) -> bool:
            curve, law = group[0].curve, points_of(group[0].curve)
            with self._reporting_errors():
                answer = function(
                    CurveGroup(law.p, law.a, law.b, curve.n, (curve.gx, curve.gy)), group
                )
            if not isinstance(answer, bool):
                raise SigfleetError(f"{self.name} must return True or False, not {answer!r:.40}")
            return answer

        return accepts

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [f", line {frame.lineno}" for frame in frames if frame.filename == self.file]
            raise SigfleetError(
                f"{self.file}{''.join(lines[-1:])}: {type(error).__name__}: {error}"
            ) from None
