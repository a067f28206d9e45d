"""Every pair of algorithm and backend that this build can run on this CPU."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import ALGORITHMS, BACKENDS, Settings


class Engine(NamedTuple):
    """An algorithm on a backend."""

    algorithm: str
    backend: str

    def __str__(self) -> str:
        return f"{self.algorithm}-{self.backend}"

    @property
    def options(self) -> dict[str, str]:
        return self._asdict()

    @property
    def flags(self) -> list[str]:
        return ["--algorithm", self.algorithm, "--backend", self.backend]

    @property
    def settings(self) -> Settings:
        return Settings(**self.options)


def _engines() -> Iterator[Engine]:
    for algorithm, backend in product(ALGORITHMS, BACKENDS):
        try:
            in_use = Settings(algorithm=algorithm, backend=backend).backend_on_this_cpu()
        except SigfleetError:
            continue
        yield Engine(algorithm, in_use)


ENGINES = list(dict.fromkeys(_engines()))
NATIVE_ENGINES = [engine for engine in ENGINES if engine.backend != "reference"]
LANES_ENGINES = [engine for engine in NATIVE_ENGINES if engine.algorithm == "lanes"]
GROUP_ENGINES = [engine for engine in ENGINES if engine.settings.group_size_in_use() > 1]


def each_engine(engines: list[Engine] = ENGINES) -> pytest.MarkDecorator:
    assert engines, "a test with no engine would be skipped"
    return pytest.mark.parametrize("engine", engines, ids=str)
