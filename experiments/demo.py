"""`make run`: a simulated sensor network's readings, verified on seven ranks by each algorithm."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from sigfleet.common.errors import COULD_NOT_FINISH, SigfleetError
from sigfleet.common.settings import ALGORITHMS
from sigfleet.experiments.recording import Recording
from sigfleet.gateway.network import Network

RANKS, SENSORS, READINGS, TAMPERED = 7, 50, 30_000, 0.01
# At the default size, so few readings would leave half of the workers idle.
_BATCH_SIZE = 512
_EXPERIMENT = ["experiment", "nodes", "--quick", "--out", "out/demo"]


def demonstrate() -> None:
    print(
        f"{SENSORS} simulated sensors sign {READINGS:,} readings on P-256, and an attacker alters "
        f"{TAMPERED:.0%} of them.\nA master and {RANKS - 1} workers verify them."
    )
    if (cores := os.cpu_count() or 1) < RANKS:
        print(f"The {RANKS} ranks share {cores} cores here, so wall times are oversubscribed.")
    with tempfile.TemporaryDirectory(prefix="sigfleet-") as folder:
        network = Network(SENSORS, "P-256", seed=0, attacks={"tamper": TAMPERED}, hints=True)
        recording = Recording.of(network, READINGS, Path(folder))
        for algorithm in ALGORITHMS:
            options = ["-n", str(RANKS), "--batch-size", str(_BATCH_SIZE), "--algorithm", algorithm]
            print("\n$ sigfleet verify readings.jsonl --keys keys.jsonl", *options, flush=True)
            print(recording.verify(*options).summary)
            print(f"All {READINGS:,} verdicts match the gateway's truth.")
    print(
        "\nTo go on: `source .venv/bin/activate`, then `sigfleet --help` or the README's example."
    )
    print("\nLast, the paper's tables of seven nodes:\n\n$ sigfleet", *_EXPERIMENT, flush=True)
    if subprocess.run([sys.executable, "-P", "-m", "sigfleet", *_EXPERIMENT]).returncode:
        raise SigfleetError("the experiment failed")


if __name__ == "__main__":
    try:
        demonstrate()
    except (SigfleetError, KeyboardInterrupt) as error:
        print(f"sigfleet: {str(error) or 'interrupted'}", file=sys.stderr)
        sys.exit(COULD_NOT_FINISH)
