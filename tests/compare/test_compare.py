"""A little of `make compare`, and that it would notice a disagreement."""

import itertools

from click.testing import CliRunner

from sigfleet import _kernel
from sigfleet.experiments.bench.peers import openssl
from tests.compare import oracle
from tests.compare.__main__ import main
from tests.compare.comparison import compare
from tests.compare.corpus import KINDS, SHARES, Chunk, chunks_of
from tests.compare.runs import TABLE_SIZES, Run, schedule

FASTEST = _kernel.BACKENDS[0]
# Too late in its series to have the named cases, which are slow to make.
CHUNK = Chunk("P-256", 19, 300, seed=0)


def test_a_small_run_agrees(tmp_path):
    chunk = Chunk("P-256", 1, 1500, seed=0)
    outcome = compare(chunk, schedule([chunk])[chunk], tmp_path)
    assert outcome.disagreements == []
    assert all(outcome.signatures["P-256", kind] > 200 for kind in KINDS)
    assert 900 < outcome.accepted["P-256"] < 1200
    assert outcome.verdicts.total() == 1500 * len(_kernel.BACKENDS)


def test_ed25519_agrees_on_every_backend_and_size(tmp_path):
    chunk = Chunk("Ed25519", 0, 1000, seed=0)
    outcome = compare(chunk, schedule([chunk])[chunk], tmp_path)
    assert outcome.disagreements == []
    assert outcome.verdicts.total() == 2000 * len(_kernel.BACKENDS) * len(TABLE_SIZES)
    rare = [signed.is_valid for kind, signed in chunk.signatures() if kind == "constructed"]
    assert 20 < sum(rare) < len(rare) - 20


def test_the_full_run_meets_every_curve_backend_and_size():
    runs = schedule(chunks_of(11_000_000, seed=0))
    assert sum(chunk.size for chunk in runs) == 11_000_000
    assert all(FASTEST in (run.backend for run in each) for each in runs.values())
    met = {(chunk.curve, run.backend, run.table_size) for chunk in runs for run in runs[chunk]}
    assert met == set(itertools.product(SHARES, _kernel.BACKENDS, TABLE_SIZES))


def test_a_wrong_verdict_is_reported_with_its_record(tmp_path, monkeypatch):
    honest = Run.verdicts

    def flip_the_last(*arguments):
        *rest, last = honest(*arguments)
        return bytes([*rest, 1 - last])

    arguments = ["--count", "6", "--processes", "1", "--cache", str(tmp_path)]
    monkeypatch.setattr("tests.compare.__main__.chunks_of", lambda *_: [CHUNK])
    assert CliRunner().invoke(main, arguments).exit_code == 0
    monkeypatch.setattr(Run, "verdicts", flip_the_last)
    ended = CliRunner().invoke(main, arguments)
    assert ended.exit_code == 1
    assert "300 signatures, 300 verdicts of the kernel, 1 disagreements" in ended.output
    assert CHUNK.signatures()[-1][1].signature.hex() in ended.output


def test_a_run_of_nothing_does_not_pass():
    ended = CliRunner().invoke(main, ["--count", "100", "--curve", "P-521"])
    assert ended.exit_code == 2
    assert "no signature at all" in ended.output


def test_the_cache_serves_only_the_same_signatures_and_openssl(tmp_path, monkeypatch):
    signatures = [signed for kind, signed in CHUNK.signatures() if kind == "valid"][:3]
    assert oracle.verdicts_of("P-256", signatures, tmp_path) == b"\1\1\1"
    (kept,) = tmp_path.iterdir()
    kept.write_bytes(b"\0\0\0")
    assert oracle.verdicts_of("P-256", signatures, tmp_path) == b"\0\0\0"
    changed = [*signatures[:2], signatures[2].altered()]
    assert oracle.verdicts_of("P-256", changed, tmp_path) == b"\1\1\0"
    monkeypatch.setattr(openssl, "VERSION", "another")
    assert oracle.verdicts_of("P-256", signatures, tmp_path) == b"\1\1\1"


def test_a_damaged_cache_is_a_disagreement(tmp_path):
    compare(CHUNK, [], tmp_path)
    (kept,) = tmp_path.iterdir()
    kept.write_bytes(bytes(CHUNK.size))
    assert (
        "invalid by OpenSSL, valid by its making" in compare(CHUNK, [], tmp_path).disagreements[0]
    )
