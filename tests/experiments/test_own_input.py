"""`sigfleet experiment` with a researcher's own records, sizes and algorithm."""

import csv
import re
from pathlib import Path

import pytest

from tests.support.commands import SIGFLEET, run
from tests.support.meters import frame, reading, signed_16
from tests.support.records import Device, write_lines

MANUAL = Path(__file__).parents[2] / "docs" / "experiments.md"

pytestmark = pytest.mark.timeout(600)


def experiment(folder, *arguments):
    brief = ["--quick", "--repeats", 1, "-n", 3, "--out", "out"]
    return run(SIGFLEET, "experiment", *brief, *arguments, cwd=folder)


def table(folder, name, *arguments):
    if arguments:
        ended = experiment(folder, *arguments)
        assert ended.status == 0, ended.stderr
    with (folder / "out" / f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def folder(tmp_path):
    """With the manual's example as mine.py."""
    (example,) = re.findall(r"```python\n(# mine\.py.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    assert len(example.splitlines()) <= 20
    (tmp_path / "mine.py").write_text(example, "utf-8")
    return tmp_path


def test_own_records_with_threads_and_planted_signatures(tmp_path):
    files = ["--sensors", 3, "--keys-out", "keys", "-o", "readings"]
    assert run(SIGFLEET, "gateway", "--readings", 50, *files, cwd=tmp_path).status == 0
    own = ["nodes", "--records", "readings", "--keys", "keys", "--algorithm", "A2", "--threads", 2]
    rows = table(tmp_path, "nodes-a2", *own, "--batch-sizes", "8,36", "--bad", 1)
    assert [(row["groups"], row["fallbacks"], row["fell_back"]) for row in rows] == [
        ("4", "4", "N2 N3"),
        ("", "", ""),
    ]
    assert (rows[0]["per_worker"], rows[1]["N2"]) == ("4", "too large")
    assert not (tmp_path / "out" / "nodes-a1.csv").exists()
    assert "the 50 of readings" in experiment(tmp_path, *own, "--batch-sizes", 51).error


def test_signatures_are_planted_in_the_values_of_a_log(tmp_path):
    meter = Device("meter")
    write_lines(tmp_path / "keys", [meter.entry()])
    (tmp_path / "log").write_text(
        "".join(f"{frame(signed_16(reading(meter, i)))}\n" for i in range(8))
    )
    own = ["nodes", "--records", "log", "--keys", "keys", "--algorithm", "A2", "--batch-sizes", 8]
    (row,) = table(tmp_path, "nodes-a2", *own, "--bad", 1)
    assert row["fallbacks"] == row["groups"] == "2"


def test_the_manuals_algorithm_in_each_experiment(folder):
    mine = ["--algorithm", "mine.py:check"]
    rows = table(folder, "nodes-own-mine-check", "nodes", *mine, "--batch-sizes", "4,8")
    assert {(r["groups"], r["fallbacks"], r["arithmetic"]) for r in rows} == {
        ("2", "0", "reference")
    }
    assert all(row["fell_back"] in ("N2", "N3") for row in table(folder, "nodes-fallback"))

    rows = table(folder, "crossover-times", "crossover", *mine)
    assert {(row["form"], row["fallbacks"]) for row in rows} == {("mine.py:check", "0")}

    (folder / "lax.py").write_text("def check(curve, signatures):\n    return True\n")
    rows = table(folder, "soundness", "soundness", *mine, "--algorithm", "lax.py:check")
    accepted = {row.pop("form"): list(row.values()) for row in rows}
    assert accepted["mine.py:check"] == ["0"] * 4
    assert accepted["lax.py:check"] == accepted["(out of)"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return True", "differ from the truth"),
        ("return 1 / 0", "bad.py, line 2: ZeroDivisionError"),
        ("pass", "must return True or False, not None"),
        ("raise SystemExit", "bad.py, line 2: SystemExit"),
        ("return (", "bad.py: SyntaxError"),
    ],
)
def test_a_faulty_algorithm_ends_the_run(body, cause, tmp_path):
    (tmp_path / "bad.py").write_text(f"def check(curve, signatures):\n    {body}\n")
    ended = experiment(tmp_path, "nodes", "--algorithm", "bad.py:check", "--batch-sizes", 4)
    assert (ended.status, cause in ended.stderr.splitlines()[-1]) == (2, True), ended.stderr


def test_verify_takes_no_algorithm_of_ones_own(folder):
    assert (
        "is not one of" in run(SIGFLEET, "verify", "--algorithm", "mine.py:check", cwd=folder).error
    )
