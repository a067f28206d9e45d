"""On a CPU with AVX-512 but no IFMA, that backend's machine code still gets a short test."""

import json
import subprocess
import sys
from pathlib import Path
from random import Random

import pytest

from sigfleet import _kernel
from tests.support import constructions
from tests.support.signatures import CURVES, honest, oracle

EMULATOR = Path(__file__).parents[1] / "support" / "ifma"
CANNOT_EMULATE = 77
VERIFIER = """
import json, sys, sigfleet
records = json.load(sys.stdin)
without_tables = sigfleet.Verifier(backend="ifma", table_bytes=0).verify(records)
with_tables = sigfleet.Verifier(backend="ifma").verify(records * int(sys.argv[1]))
json.dump([[each.verdict for each in run] for run in (without_tables, with_tables)], sys.stdout)
"""

pytestmark = pytest.mark.skipif(
    "ifma" in _kernel.BACKENDS, reason="IFMA is present, so the other tests cover that backend"
)


def emulated(*command: str | Path, given: str = "") -> str:
    done = subprocess.run([EMULATOR / "run", *command], input=given, capture_output=True, text=True)
    if done.returncode == CANNOT_EMULATE:
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_emulator_agrees_with_plain_arithmetic(tmp_path):
    emulated("true")
    check = tmp_path / "check"
    subprocess.run(["cc", "-O2", "-pthread", "-o", check, EMULATOR / "check.c"], check=True)
    assert emulated(check) == "all forms agree\n"


def test_the_ifma_backend_agrees_with_openssl():
    emulated("true")
    rng = Random(52)
    cases = list(constructions.constructed(CURVES["P-256"], rng).values())
    for curve in ("P-192", "P-224", "P-256", "P-384", "secp256k1"):
        genuine = honest(CURVES[curve], 10, 2, rng)
        cases += [*genuine, *(case.altered() for case in genuine)]
    expected = ["valid" if oracle(case) else "invalid" for case in cases]

    uses = 4  # Enough to earn tables, and for P-256 to be added in affine rounds.
    records = json.dumps([case.record() for case in cases])
    verdicts = emulated(sys.executable, "-c", VERIFIER, str(uses), given=records)
    assert json.loads(verdicts) == [expected, expected * uses]
