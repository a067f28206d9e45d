"""The supervisor's bookkeeping: the rows of ranks, its patience, and the hosts it leaves out."""

import pytest

from sigfleet.cluster.hostfile import Host, Hostfile
from sigfleet.common.errors import SigfleetError
from sigfleet.common.nodes import Node
from sigfleet.master.recovery.node_table import NodeTable
from sigfleet.master.recovery.planner import LaunchPlanner
from sigfleet.master.recovery.retries import Retries


def test_a_rank_keeps_its_number_and_its_counts_across_launches():
    def launch(*hosts):
        return [Node(rank, "worker", host, 1, 1, records=10) for rank, host in enumerate(hosts)]

    def rows():
        return [(node.rank, node.host, node.records, node.up) for node in table.nodes]

    table = NodeTable()
    table.update(launch("a", "b", "c", "a"))
    table.end_launch()
    for _ in range(2):
        table.update(launch("a", "c", "a"))
    assert rows() == [
        (0, "a", 20, True),
        (1, "b", 10, False),
        (2, "c", 20, True),
        (3, "a", 20, True),
    ]
    assert table.first_rank(1) == 2


def test_only_losses_in_a_row_count_against_a_cluster():
    retries = Retries(ranks=7)
    for now in range(100):
        retries.started(now, 1)
        retries.got_verdict()
        retries.lost(now, "a busy one")
    for now in range(1000, 100_000, 1000):
        retries.started(now, 1)
        retries.lost(now + 999, "an idle one")
    retries.started(0, 1)
    for _ in range(10):
        retries.lost(1, "in vain")
    with pytest.raises(SigfleetError, match="12 times"):
        retries.lost(1, "in vain")


def test_repairs_that_do_not_last_become_rarer():
    retries, waits = Retries(ranks=7), []
    for now in range(7):
        waits.append(retries.seconds_to_repair(now, is_urgent=False))
        retries.repaired(now)
    assert waits == [10, 20, 40, 80, 160, 300, 300]
    assert retries.seconds_to_repair(10_000, is_urgent=False) == 10


@pytest.mark.parametrize(("start", "patience"), [(0.5, 4), (9, 9)])
def test_where_a_start_is_slow_a_host_may_be_slow_to_answer(start, patience):
    retries = Retries(ranks=7)
    retries.started(now=100, seconds=start)
    assert retries.seconds_to_answer() == patience


def test_a_host_that_only_ssh_reaches_is_left_out(monkeypatch):
    monkeypatch.setattr("sigfleet.master.recovery.planner.unusable_hosts", lambda *_: {})
    events = []
    hostfile = Hostfile((Host("a", 1), Host("b", 2), Host("c", 1)))
    state = LaunchPlanner(4, hostfile, events.append)
    state.next_launch()
    state.on_heartbeat(
        [Node(rank, "worker", "", 0, 0, up=up) for rank, up in enumerate([1, 1, 0, 0])]
    )
    assert state.next_launch()[0] == 4
    state.lost("the ranks did not start")
    assert [host.name for host in state.next_launch()[1].hosts] == ["a", "b"]
    assert [(event.kind, event.host) for event in events][-1] == ("host_lost", "c")
