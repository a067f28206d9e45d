"""The method of the experiments, without ranks."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

import sigfleet
from sigfleet.cli.experiment import NAMES
from sigfleet.cluster import messages
from sigfleet.cluster.handshake import greeting
from sigfleet.cluster.messages import Noted, Result, Task
from sigfleet.common.batches import Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.paper import soundness, suite
from sigfleet.experiments.paper.crossover import as_ranges
from sigfleet.experiments.paper.provenance import shared_cores
from sigfleet.experiments.trials.conductor import Conductor
from sigfleet.experiments.trials.estimate import Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, LANES, PAPER_ALGORITHMS
from sigfleet.experiments.trials.lab import Case, Lab, Options
from sigfleet.experiments.trials.station import Station
from sigfleet.experiments.trials.trial import Sample, Seat, Share, Trial
from tests.support.simulation import batch_of, echo

OPTIONS = Options(
    ranks=2,
    is_quick=True,
    backend="auto",
    curve="P-256",
    signers=1,
    group_size=None,
    repeats=3,
    seed=0,
)


class Bench:
    """A cluster in this process, whose wall time is the number of the run."""

    def __init__(self, alter=lambda trial: trial):
        self.forms, self._alter = [], alter

    def load(self, start):
        self.station = Station(start)
        return []

    def run(self, trial) -> tuple[Reply, Sample]:
        self.forms.append(trial.form)
        trial = self._alter(trial)
        reply, share = self.station.timed(trial.form, trial.batch)
        return reply, Sample(len(self.forms), 0, [share])


def lab_on(cluster):
    return Lab(cluster, OPTIONS, lambda *_: nullcontext(lambda _: None))


def loaded(cluster):
    lab = lab_on(cluster)
    lab.load(traffic := lab.traffic(2, 4), key_tables=False)
    return lab, traffic.first(4)


def test_no_module_outside_the_experiments_mentions_the_unsound_checks():
    package = Path(sigfleet.__file__).parent
    # Folder by folder, since the parts are symlinks.
    modules = [
        *package.glob("*.py"),
        *(m for part in package.glob("*/") for m in part.rglob("*.py")),
    ]
    assert package / "worker" / "verifier.py" in modules
    mentions = {
        module.relative_to(package).as_posix()
        for module in modules
        if any(name in module.read_text("utf-8") for name in ("verify_unsound", "group_answers"))
    }
    assert mentions == {"experiments/trials/station.py"}


def test_the_command_offers_every_experiment():
    assert tuple(suite.EXPERIMENTS) == NAMES


def test_cases_take_turns_and_the_warm_up_is_dropped():
    lab, workload = loaded(Bench())
    samples = lab.measure("step", {form: Case(form, workload) for form in (LANES, INDIVIDUAL)})
    assert [sample.wall for sample in samples[LANES]] == [3, 5, 7]
    assert [sample.wall for sample in samples[INDIVIDUAL]] == [4, 6, 8]


def test_settling_gives_every_key_a_table():
    lab = lab_on(bench := Bench())
    lab.load(traffic := lab.traffic(300, 2000), key_tables=True)
    lab.settle(traffic, workers=0)
    assert bench.station.node(0).key_tables == 300


def test_a_verdict_that_differs_from_the_truth_ends_the_experiment():
    lab, workload = loaded(Bench())
    with pytest.raises(SigfleetError, match="differ from the truth"):
        lab.measure("step", {0: Case(LANES, replace(workload, truth=[True, True, False, True]))})


def test_soundness_would_notice_a_sound_form_that_accepts_a_forgery():
    def drop_multipliers(trial):
        is_unsound = trial.form.algorithm in PAPER_ALGORITHMS
        return replace(trial, form=replace(trial.form, is_unsound=is_unsound))

    with pytest.raises(SigfleetError, match="A1 sound differ from the truth"):
        soundness.run(lab_on(Bench(drop_multipliers)))


class Latecomers:
    """A world whose workers each echo their task, the last worker first."""

    workers = range(1, 4)

    def __init__(self):
        self._arriving = [(worker, greeting()) for worker in self.workers]

    def post(self, worker, data):
        match messages.decode(data):
            case Noted(_, Task(number, batch)):
                share = Share(batch.records, 0, 0, worker, 0, 0)
                answer = Noted(vars(share), Result(number, echo(batch)))
            case _:
                answer = Noted({})
        self._arriving.append((worker, messages.encode(answer)))

    def wait(self, *_):
        return [self._arriving.pop()]


def test_verdicts_and_times_are_gathered_in_order_of_rank():
    reply, sample = Conductor(Latecomers()).run(Trial(LANES, batch_of(7), workers=3))
    assert reply == echo(batch_of(7))
    assert [(share.wall, share.records) for share in sample.shares] == [(1, 3), (2, 2), (3, 2)]


def test_one_stall_moves_neither_the_median_nor_the_spread():
    estimate = Estimate.of([9, 10, 1000, 11, 8], scale=2)
    assert (*estimate, estimate.spread) == (20, 18, 22, 20)


def test_sizes_that_pay_are_given_as_ranges():
    assert as_ranges([(2, False), (3, True), (4, True), (6, False), (8, True)]) == "3 to 4, 8"
    assert as_ranges([(2, False)]) == "none"


@pytest.mark.parametrize(
    ("places", "statement"),
    [
        ([("a", [0]), ("a", [1])], None),
        ([("a", [0]), ("b", [0])], None),
        ([("a", [0, 1])] * 3, "3 ranks share 2 cores on host-0, host-1, host-2."),
    ],
    ids=["bound to a core each", "two machines", "containers of one machine"],
)
def test_shared_cores_are_counted_by_machine(places, statement):
    seats = [
        Seat(rank, f"host-{rank}", "CPU", "portable", cores, machine, "MPI")
        for rank, (machine, cores) in enumerate(places)
    ]
    assert [statement in each for each in shared_cores(seats)] == ([True] if statement else [])
