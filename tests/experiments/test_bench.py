"""The benchmark measures every row, checks every verdict, and makes up no figure."""

import json
import re
import sys
from dataclasses import replace

import pytest

from sigfleet import _kernel
from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.bench import inputs, rounds, suite, tables
from sigfleet.experiments.bench.contender import Contender, Unavailable
from sigfleet.experiments.bench.fleet import Fleet
from sigfleet.experiments.bench.ours import kernel, worker
from sigfleet.experiments.bench.rivals import CRYPTO_MB, ECDSA, LIBSECP256K1
from sigfleet.experiments.bench.rounds import OWN, Result, Row
from sigfleet.experiments.bench.stages import STAGES
from sigfleet.experiments.bench.workloads import Size

TINY = Size(1, 1, keys=2, large_fleet_keys=20, peer=4, warm=32, cold=32, records=200)


def row_of(name, contender=None, rival=None, kind="speed"):
    return Row(name, "work", kind, contender, inputs.repeating("P-256", 2, 8), rival)


def test_a_run_writes_every_row_and_stage(tmp_path):
    text = suite.run(TINY, lambda _: None, out=str(tmp_path))
    stored = json.loads((tmp_path / "bench.json").read_text())
    found = {table["name"]: table["rows"] for table in stored["tables"]}
    assert stored["version"] == 1
    medians = {name: median for name, _, median, _, _ in found["bench_comparisons"]}
    assert len(medians) == 14
    assert all(name in text for name in medians)
    assert all(
        medians[name] > 0
        for name in ("half-invalid", "command-ca", "curve-P-192", "curve-P-224", "mpi")
    )
    names = {row[0] for row in found["bench_speeds"]}
    assert names >= {f"{row}-{each}" for row in ("warm", "a1") for each in _kernel.BACKENDS}
    assert names >= {"command-csv", "ecdsa-star", "mpi", "peer-ecdsa-P-256"}
    assert [row[0] for row in found["bench_stages"]] == list(STAGES)
    assert (tmp_path / "bench.png").read_bytes().startswith(b"\x89PNG")


def test_only_the_rows_asked_for_are_run():
    steps = []
    suite.run(TINY, steps.append, only=["slow-leaving-2", "half"])
    assert steps == ["1 of 2: half-invalid", "2 of 2: slow-leaving-2"]
    with pytest.raises(SigfleetError, match=r"no row begins with 'wram'; there are warm-"):
        suite.run(TINY, steps.append, only=["wram"])


def test_a_missing_peer_is_named_and_its_comparison_left_empty(monkeypatch):
    monkeypatch.setitem(sys.modules, "coincurve", None)
    monkeypatch.delitem(sys.modules, "sigfleet.experiments.bench.peers.libsecp256k1", raising=False)
    text = suite.run(TINY, lambda _: None, only=["curve-secp256k1", "peer-libsecp256k1"])
    assert text.count("pip install coincurve") == 1
    assert re.search(r"^curve-secp256k1 +× libsecp256k1 *$", text, re.MULTILINE)
    assert "peer-libsecp256k1" not in text


@pytest.mark.parametrize(
    ("peer", "curve"),
    [(ECDSA, "P-256"), (LIBSECP256K1, "secp256k1"), (CRYPTO_MB, "P-256"), (CRYPTO_MB, "P-384")],
    ids=lambda each: getattr(each, "name", each),
)
def test_a_peer_tells_valid_from_invalid(peer, curve):
    digested = [each.digested() for each in Fleet(curve, 3, invalid=0.2).send(43).signatures]
    try:
        verdicts = peer.load().prepare(curve, digested)()
    except Unavailable as why:
        pytest.skip(str(why))
    assert set(verdicts) == {0, 1}
    assert verdicts == bytes(each.is_valid for each in digested)


@pytest.mark.parametrize("contender", [kernel(is_warm=True), worker(0), ECDSA.contender(100)])
def test_a_wrong_verdict_ends_the_benchmark(contender):
    workload = Fleet("P-256", 2).send(8)
    assert contender.start()(workload) > 0
    signatures = [workload.signatures[0]._replace(is_valid=False), *workload.signatures[1:]]
    with pytest.raises(SigfleetError, match="differs from the truth"):
        contender.start()(replace(workload, signatures=signatures))


def test_a_command_that_writes_nothing_ends_the_benchmark(tmp_path, monkeypatch):
    recording = Fleet("P-256", 2, invalid=0.5).record(8, tmp_path)
    recording.verify()
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(SigfleetError, match="failed"):
        recording.verify()


def test_contenders_take_turns_and_the_warm_up_is_not_counted():
    calls = []

    def counting(name):
        return Contender(name, lambda: lambda _: calls.append(name) or len(calls))

    row = row_of("row", counting("ours"), counting("rival"))
    result = rounds.measure(row, replace(TINY, rounds=2))
    assert calls == ["rival", "ours", "ours", "rival", "rival", "ours"]
    assert result.ratios("rival") == [4 / 3, 5 / 6]


def test_a_comparison_gives_the_median_and_range_of_its_rounds():
    seconds = {OWN: [2e-7, 4e-7, 8e-7], "peer": [8e-7] * 3}
    rows = [row_of("a", rival=Contender("peer", None)), row_of("b"), row_of("c", kind="overhead")]
    assert tables.comparisons([Result(row, "P-256", seconds) for row in rows]).rows == [
        ["a", "× peer", 2, 1, 4],
        ["c", "ns a record", *map(pytest.approx, (400, 200, 800))],
    ]
