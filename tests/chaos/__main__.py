"""`python -m tests.chaos [RUNS [FIRST_SEED]]`"""

import statistics
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

from sigfleet.common.nodes import usable_cores
from sigfleet.experiments.machine import cpu_name
from tests.chaos.faults import FAULTS
from tests.chaos.feeds import Traffic
from tests.chaos.scenario import Outcome, plan, run_scenario, writes_parts


def main(runs: int = 100, first_seed: int = 0) -> int:
    outcomes, failed = [], []
    with tempfile.TemporaryDirectory(prefix="sigfleet-chaos-") as scratch:
        traffic = Traffic.make(Path(scratch))
        for seed in range(first_seed, first_seed + runs):
            feed = "parts" if writes_parts(seed) else "pipe"
            print(
                f"seed {seed}, {feed}: {'; '.join(f.name for f in plan(seed))}:",
                end=" ",
                flush=True,
            )
            (folder := Path(scratch) / str(seed)).mkdir()
            try:
                outcomes.append(run_scenario(seed, traffic, folder))
                print(f"{outcomes[-1].records:,} correct verdicts")
            except Exception as error:
                failed.append(seed)
                print("FAILED", repr(error), *getattr(error, "__notes__", []), sep="\n")
    verdicts = sum(outcome.records for outcome in outcomes)
    print(f"\n7 ranks on {len(usable_cores())} cores. CPU: {cpu_name()}")
    print(
        f"The longest wait for a verdict after a single fault, in seconds:\n\n{pauses(outcomes)}\n"
    )
    print(f"{len(outcomes)} of {runs} runs passed, with {verdicts:,} verdicts.")
    if failed:
        print(f"To repeat the first that failed: make chaos RUNS=1 SEED={failed[0]}")
    return 1 if failed else 0


def pauses(outcomes: list[Outcome]) -> str:
    """A table of how long each fault paused the job. It is not checked: it depends on the load."""
    rows = []
    for fault in FAULTS:
        alone = (each.pause_seconds for each in outcomes if each.faults == [fault])
        if seconds := [each for each in alone if each is not None]:
            rows.append([fault.name, len(seconds), statistics.median(seconds), max(seconds)])
    return tabulate(rows, ["fault", "runs", "median", "longest"], floatfmt=".2f")


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
