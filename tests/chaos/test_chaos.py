"""A few of the runs of `make chaos`, on fewer ranks. They mostly wait, so they go side by side."""

from concurrent.futures import ThreadPoolExecutor

from tests.chaos.feeds import Traffic
from tests.chaos.scenario import plan, run_scenario, writes_parts

SEEDS = [2, 3, 4, 10, 21]


def test_no_verdict_is_wrong_lost_doubled_or_out_of_order(tmp_path):
    met = {fault.name for seed in SEEDS for fault in plan(seed)}
    assert met >= {"worker killed", "worker stopped", "master stopped", "mpiexec killed"}
    assert set(map(writes_parts, SEEDS)) == {False, True}
    traffic = Traffic.make(tmp_path)

    def run(seed):
        (folder := tmp_path / str(seed)).mkdir()
        return run_scenario(seed, traffic, folder, ranks=3)

    with ThreadPoolExecutor(len(SEEDS)) as pool:
        assert all(outcome.records for outcome in pool.map(run, SEEDS))
