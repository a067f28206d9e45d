"""The cluster model, on costs whose outcome can be worked out by hand."""

from dataclasses import replace

import pytest

from sigfleet.experiments.cluster.model import Costs, Hardware, Simulation, time_alone

# A millisecond a record, and nothing else.
COSTS = Costs([(1, 0.001), (1000, 1.0)], 1, 0, 0, 0, record_bytes=100, verdict_bytes=0)
RECORDS = 12_288


def seconds(machines, cores, threads, link=1e15, costs=COSTS, is_scattered=True):
    hardware = Hardware(machines, dict.fromkeys(machines, cores), threads, link, latency=0)
    return Simulation(costs, hardware, is_scattered=is_scattered).seconds_for(RECORDS)


@pytest.mark.parametrize(
    ("machines", "cores", "threads", "at_once"),
    [("ab", 1, 1, 1), ("abcd", 1, 1, 3), ("abcd", 4, 4, 12), ("abcd", 2, 4, 6), ("aaaa", 2, 1, 2)],
)
def test_work_is_divided_by_the_cores_that_can_run_at_once(machines, cores, threads, at_once):
    # The master notices the end within a twentieth of the time that it has waited.
    assert 1 <= seconds(machines, cores, threads) / (RECORDS / 1000 / at_once) <= 1.06


def test_a_slow_link_bounds_scattering_but_not_workers_that_read_for_themselves():
    assert seconds("abcd", 4, 4, link=10_000) > RECORDS * 100 / 10_000
    assert seconds("abcd", 4, 4, link=10_000, is_scattered=False) < 2


def test_the_master_handles_one_message_at_a_time():
    assert seconds("abcd", 4, 4, costs=replace(COSTS, message=10)) >= 2 * 12 * 10


def test_one_node_is_slower_when_its_cores_crowd_each_other():
    assert time_alone(COSTS, RECORDS, 4) == pytest.approx(3.072)
    assert time_alone(replace(COSTS, crowding=1.5), RECORDS, 4) == pytest.approx(4.608)
