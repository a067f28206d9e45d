"""The method that all experiments share: warm up, repeat in turn, and check every verdict."""

import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

from sigfleet.common.errors import SigfleetError
from sigfleet.common.keyring import KeyringData
from sigfleet.common.settings import DEFAULT_TABLE_BYTES
from sigfleet.common.verdicts import Verdicts
from sigfleet.experiments.trials.cluster import Cluster
from sigfleet.experiments.trials.estimate import Estimate
from sigfleet.experiments.trials.forms import LANES, Form
from sigfleet.experiments.trials.options import Options
from sigfleet.experiments.trials.traffic import Traffic, Workload
from sigfleet.experiments.trials.trial import RankInfo, Sample, Setup, Trial
from sigfleet.gateway.network import Network

# At least the limit of --signers, so that every key is in it.
_WARM_UP_BATCH = 1024

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
# Takes a step's name and its number of runs, and gives a function to call with those done.
Progress: TypeAlias = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


class Case(NamedTuple):
    """One thing to time: a form, its input, and how many workers share it."""

    form: Form
    workload: Workload
    workers: int = 1
    shares_each: int = 1


class Measured(NamedTuple):
    """The samples of one case."""

    step: str
    case: Case
    samples: list[Sample]


class Lab:
    """Runs and times the cases of one experiment, and keeps every sample for the report."""

    def __init__(self, cluster: Cluster, options: Options, progress: Progress) -> None:
        self.options = options
        self.ranks: list[RankInfo] = []
        self.log: list[Measured] = []
        # From `time_locally`: the step, the case, and the seconds of each repeat.
        self.local_log: list[tuple[str, Hashable, list[float]]] = []
        self.cluster, self.progress = cluster, progress

    def traffic(self, signers: int, count: int, curve: str | None = None) -> Traffic:
        network = Network(signers, curve or self.options.curve, self.options.seed, {})
        return Traffic.of(network, count)

    def load(self, keyring: KeyringData | None, *, key_tables: bool, **settings: Any) -> None:
        table_bytes = DEFAULT_TABLE_BYTES if key_tables else 0
        changed = replace(self.options.settings(), table_bytes=table_bytes, **settings)
        self.ranks = self.cluster.load(Setup(changed, keyring, self.options.own_checks))

    def build_tables(self, workload: Workload, workers: int) -> None:
        """Warm up the tables of the first `workers` workers, or of this process if that is 0."""
        # A copy for each, since any worker may meet any key later.
        copies = [workload.first(_WARM_UP_BATCH)] * max(1, workers)
        self.run(Case(LANES, Workload.join(copies), workers))

    def measure(self, step: str, cases: Mapping[Key, Case]) -> dict[Key, list[Sample]]:
        samples = self.interleave(
            step, {key: partial(self.run, case) for key, case in cases.items()}
        )
        self.log += [Measured(step, case, samples[key]) for key, case in cases.items()]
        return samples

    def time_locally(
        self, step: str, works: Mapping[Key, Callable[[], bool]]
    ) -> dict[Key, Estimate]:
        """CPU seconds in this process. Each function returns whether its result was right."""

        def timed(key: Key) -> float:
            started = time.thread_time()
            if not works[key]():
                raise SigfleetError(f"in {step}, the result of {key} differs from the truth")
            return time.thread_time() - started

        seconds = self.interleave(step, {key: partial(timed, key) for key in works})
        self.local_log += [(step, key, each) for key, each in seconds.items()]
        return {key: Estimate.of(each) for key, each in seconds.items()}

    def interleave(
        self, step: str, runs: Mapping[Key, Callable[[], Value]]
    ) -> dict[Key, list[Value]]:
        """Each round runs every case once, so drift in the machine's speed affects all alike."""
        values: dict[Key, list[Value]] = {key: [] for key in runs}
        rounds = 1 + self.options.repeats
        with self.progress(step, rounds * len(runs)) as advance:
            for round_number in range(rounds):
                for key, run in runs.items():
                    value = run()
                    if round_number > 0:  # The first is the warm-up.
                        values[key].append(value)
                    advance(1)
        return values

    def run(self, case: Case) -> Sample:
        valid, sample = self.run_unchecked(case)
        if valid != case.workload.truth:
            raise SigfleetError(
                f"the verdicts of {case.form.label} on {len(valid)} signatures, in groups of "
                f"up to {case.form.group_size}, differ from the truth"
            )
        return sample

    def run_unchecked(self, case: Case) -> tuple[list[bool], Sample]:
        trial = Trial(case.workers, case.form, case.shares_each)
        verdicts, sample = self.cluster.run(trial, case.workload.batch)
        return Verdicts([verdicts]).valid, sample
