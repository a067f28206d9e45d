import re
from dataclasses import replace

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.common.nodes import Node
from sigfleet.experiments import scale
from sigfleet.experiments.scale import Costs, Run


def run_of(records, messages, master_seconds):
    worker = Node(1, "worker", "host", 9, 9, records=records, batches=messages)
    return Run([Node(0, "master", "host", master_seconds, 9), worker], 0)


def test_the_masters_costs_are_told_apart():
    costs = Costs.fit(run_of(4_000_000, 1000, 2.1), run_of(1_000_000, 50_000, 5.5))
    assert costs == pytest.approx((0.5e-6, 100e-6))
    assert costs.workers_fed(15e-6, share=100) == pytest.approx(10)


def test_an_impossible_cost_is_not_published():
    with pytest.raises(SigfleetError, match="noise"):
        Costs.fit(run_of(1000, 1, 2.0), run_of(1000, 100, 1.0))


def test_a_small_run_gives_limits_that_fall_with_the_share(monkeypatch):
    def as_on_a_quiet_machine(run):
        """On a busy one, so short a run's CPU time is noise."""
        seconds = run.records * 0.5e-6 + run.messages * 100e-6
        return run._replace(nodes=[replace(run.nodes[0], cpu_seconds=seconds), *run.nodes[1:]])

    fit = Costs.fit
    monkeypatch.setattr(Costs, "fit", lambda *runs: fit(*map(as_on_a_quiet_machine, runs)))
    text = scale.run(scale.Size(ranks=3, records=5000, passes=2), announce=lambda _: None)
    assert "2 workers verified 5,000" in text
    assert re.findall(r"The master, a \D+(\S+)", text) == ["0.50", "100.00"]
    limits = [float(n.replace(",", "")) for n in re.findall(r"sub-batches of \S+ +(\S+)", text)]
    assert len(limits) == 4
    assert limits == sorted(limits, reverse=True)
    assert limits[0] > limits[-1]
