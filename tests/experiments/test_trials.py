"""The method of the experiments, without ranks."""

from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from pathlib import Path
from random import Random

import pytest
from msgspec import msgpack

import sigfleet
from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import Settings
from sigfleet.experiments.paper import soundness
from sigfleet.experiments.paper.crossover_tables import as_ranges
from sigfleet.experiments.reporting.provenance import shared_cores
from sigfleet.experiments.trials.estimate import Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, LANES, PAPER_ALGORITHMS, Form
from sigfleet.experiments.trials.lab import Case, Lab
from sigfleet.experiments.trials.options import Options
from sigfleet.experiments.trials.ranks import EqualShares
from sigfleet.experiments.trials.traffic import Traffic
from sigfleet.experiments.trials.trial import RankInfo, Sample, Share, Trial
from sigfleet.experiments.trials.verifier import TrialVerifier
from sigfleet.master.scheduler import Scheduler
from sigfleet.schemes.keyrings import load_reader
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


class OneProcess:
    """A cluster in this process, whose wall time is the number of the run."""

    def __init__(self, alter=lambda trial: trial):
        self.verifier, self._alter, self._runs = TrialVerifier(0, Settings(), None), alter, 0

    def load(self, setup):
        self.verifier.verify(Trial(0, setup=setup).ping())
        return []

    def run(self, trial, batch):
        self._runs += 1
        verdicts, (note,) = self.verifier.verify(self._alter(trial).on(batch))
        return verdicts, Sample(self._runs, 0, [msgpack.decode(note, type=Share)])


def lab_on(cluster):
    return Lab(cluster, OPTIONS, lambda *_: nullcontext(lambda _: None))


def loaded(cluster):
    lab = lab_on(cluster)
    traffic = lab.traffic(2, 4)
    lab.load(traffic.keyring, key_tables=False)
    return lab, traffic.first(4)


def test_no_module_outside_the_experiments_mentions_the_unsound_checks():
    package = Path(sigfleet.__file__).parent
    # Folder by folder, since the parts are symlinks.
    modules = [
        *package.glob("*.py"),
        *(m for part in package.glob("*/") for m in part.rglob("*.py")),
    ]
    names = ("verify_unsound", "verify_by_textbook", "count_operations", "group_answers")
    assert package / "worker" / "verifier.py" in modules
    mentions = {
        module.relative_to(package).as_posix()
        for module in modules
        if any(name in module.read_text("utf-8") for name in names)
    }
    assert mentions == {"experiments/trials/verifier.py", "experiments/trials/counting.py"}


def test_cases_take_turns_and_the_warm_up_is_dropped():
    lab, workload = loaded(OneProcess())
    samples = lab.measure("step", {form: Case(form, workload) for form in (LANES, INDIVIDUAL)})
    assert [sample.wall for sample in samples[LANES]] == [3, 5, 7]
    assert [sample.wall for sample in samples[INDIVIDUAL]] == [4, 6, 8]


def test_every_key_gets_a_table_and_loses_it_at_the_next_load():
    lab = lab_on(cluster := OneProcess())
    traffic = lab.traffic(300, 2000)
    lab.load(traffic.keyring, key_tables=True)
    lab.build_tables(traffic.whole, workers=0)
    assert cluster.verifier.node(0).key_tables == 300
    lab.load(traffic.keyring, key_tables=True)
    assert cluster.verifier.node(0).key_tables == 0


def test_a_verdict_that_differs_from_the_truth_ends_the_experiment():
    lab, workload = loaded(OneProcess())
    with pytest.raises(SigfleetError, match="differ from the truth"):
        lab.measure("step", {0: Case(LANES, replace(workload, truth=[True, True, False, True]))})


def test_soundness_would_notice_a_sound_form_that_accepts_a_forgery():
    def drop_multipliers(trial):
        is_unsound = trial.form.algorithm in PAPER_ALGORITHMS
        return replace(trial, form=replace(trial.form, is_unsound=is_unsound))

    with pytest.raises(SigfleetError, match="A1 sound differ from the truth"):
        soundness.run(lab_on(OneProcess(drop_multipliers)))


def test_the_scheduler_gives_each_of_the_first_workers_one_equal_share():
    scheduler = Scheduler(tasks_per_worker=2, shares=EqualShares())
    for worker in range(1, 7):
        scheduler.joined(worker)
    # One scheduler for all, since earlier batches change the order in which it picks workers.
    for number, (records, workers) in enumerate(product([1, 2, 7, 64, 4096], [2, 6, 1, 5, 3])):
        batch = Trial(workers).on(batch_of(records))
        sends = scheduler.submitted(number, batch)
        sizes = sorted((send.worker, send.task.work.records) for send in sends)
        assert sizes == [(n, part.records) for n, part in enumerate(batch.split(workers), 1)]
        for send in sends:
            scheduler.answered(send.worker, send.task.number, echo(send.task.work))


def test_each_thread_of_each_worker_gets_a_share():
    scheduler = Scheduler(tasks_per_worker=6, shares=EqualShares())
    for worker in range(1, 4):
        scheduler.joined(worker)
    sends = scheduler.submitted(0, Trial(3, shares_each=4).on(batch_of(60)))
    assert [(send.worker, send.task.work.records) for send in sends] == [(1, 5), (2, 5), (3, 5)] * 4


def test_planted_signatures_are_bad_but_fail_only_their_own_groups():
    lab = lab_on(OneProcess())
    traffic = lab.traffic(3, 40)
    lab.load(traffic.keyring, key_tables=False)
    planted = traffic.first(100).with_bad(7, load_reader(Settings(), traffic.keyring), Random(1))
    assert (len(planted.truth), planted.truth.count(False)) == (100, 7)
    sample = lab.run(Case(Form("a1", 4, arithmetic="textbook"), planted))
    failed = {place // 4 for place, is_valid in enumerate(planted.truth) if not is_valid}
    assert (sample.groups, sample.fallbacks) == (25, len(failed))


def test_records_of_which_none_is_valid_are_not_timed(tmp_path):
    (path := tmp_path / "records").write_text('{"key_id":"a","message":"","signature":"00"}\n')
    with pytest.raises(SigfleetError, match="the first is unknown_key"):
        Traffic.read(str(path), [], Settings(), 10)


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
    ranks = [
        RankInfo(rank, f"host-{rank}", "CPU", "portable", cores, machine, "MPI")
        for rank, (machine, cores) in enumerate(places)
    ]
    assert [statement in each for each in shared_cores(ranks)] == ([True] if statement else [])
