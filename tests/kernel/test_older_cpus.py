"""One build runs on any x86-64 CPU. QEMU refuses the instructions that its model lacks."""

import platform
import shutil
import sys
from random import Random

import pytest

from tests.support.commands import read_json, run
from tests.support.records import lines
from tests.support.signatures import CURVES, honest, oracle
from tests.support.system import require

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="this is no x86-64")

MODELS = {"SSE2 alone": "qemu64,-pni,-cx16", "AVX2 without ADX": "Haswell-v4"}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_verdicts_agree_with_openssl(model, tmp_path):
    require(shutil.which("qemu-x86_64"), "qemu-user is not installed")
    rng = Random(64)
    genuine = [case for curve in CURVES.values() for case in honest(curve, 12, 2, rng)]
    cases = [*genuine, *(case.altered() for case in genuine)]

    emulated = ["qemu-x86_64", "-cpu", model, sys.executable, "-m", "sigfleet"]
    records = lines([case.record() for case in cases])
    ended = run(*emulated, "verify", "--report", "report.json", input=records, cwd=tmp_path)
    assert ended.column("verdict") == ["valid" if oracle(each) else "invalid" for each in cases]
    (node,) = read_json(tmp_path / "report.json")["nodes"]
    assert node["backend"] == "portable"
