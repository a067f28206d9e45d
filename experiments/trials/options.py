"""The user's choices for a run of experiments."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import Settings
from sigfleet.experiments.trials.forms import PAPER_ALGORITHMS, Arithmetic, Form
from sigfleet.experiments.trials.own_check import OwnCheck
from sigfleet.gateway.network import Network


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `sigfleet experiment`, checked."""

    ranks: int
    is_quick: bool
    backend: str
    curve: str
    signers: int
    group_size: int | None
    repeats: int
    seed: int
    threads: int = 1
    # Names, and FILE.py:FUNCTION. With none, all three of the paper.
    algorithms: Sequence[str] = ()
    batch_sizes: Sequence[int] | None = None
    bad_rate: float = 0.0
    # The user's own data, in place of a simulated network's.
    records: str | None = None
    keys: Sequence[str] = ()
    fields: Sequence[Sequence[str]] = ()
    # The cluster to predict.
    nodes: int = 7
    cores: int = 20
    link_gbits: float = 1.0
    latency_us: float = 50.0

    def __post_init__(self) -> None:
        """Fail now, not in the middle of a long run."""
        if self.ranks < 2:
            raise SigfleetError("an experiment needs at least 2 ranks: a master and a worker")
        if (self.keys or self.fields) and not self.records:
            raise SigfleetError("--keys and --field need --records")
        for name in self.algorithms:
            if name not in (*PAPER_ALGORITHMS, "lanes") and ":" not in name:
                raise SigfleetError(
                    f"algorithm {name!r} is not one of a1, a2, a3, lanes or FILE.py:FUNCTION"
                )
        if len({Form(check.name).file_stem for check in self.own_checks}) < len(self.own_checks):
            raise SigfleetError("two of your algorithms have the same name: rename a file")
        self.tuned_forms()  # Refuses a bad --group-size.
        Network(1, self.curve, self.seed, {})  # Refuses a bad --curve.

    @cached_property
    def own_checks(self) -> tuple[OwnCheck, ...]:
        return tuple(OwnCheck.read(name) for name in dict.fromkeys(self.algorithms) if ":" in name)

    @property
    def paper_algorithms(self) -> list[str]:
        return [name for name in PAPER_ALGORITHMS if name in (self.algorithms or PAPER_ALGORITHMS)]

    @property
    def shared_arithmetic(self) -> Arithmetic:
        """The arithmetic for both sides of a comparison. A user's check runs only in Python."""
        return "reference" if self.own_checks else "textbook"

    def settings(self) -> Settings:
        return Settings(backend=self.backend, threads=self.threads, fields=self.fields)

    def tuned_forms(self) -> list[Form]:
        return [Form.sound(algorithm, self.group_size) for algorithm in self.paper_algorithms]
