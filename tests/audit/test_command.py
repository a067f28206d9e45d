"""`sigfleet audit`, as a user meets it."""

import csv
import json
from random import Random

import duckdb
import pytest

from tests.support.certificates import authority, holder
from tests.support.commands import SIGFLEET, audit, mpiexec, run, shell
from tests.support.fleets import simulate
from tests.support.records import Device, lines, parse_lines, write_lines

METER = Device("meter")


@pytest.fixture(scope="module")
def fleet():
    return simulate(seed=1)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    write_lines(tmp_path / "keys", [METER.entry()])
    write_lines(tmp_path / "in", [METER.named()])
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_every_planted_fault_is_found_alike_on_threads_and_ranks(fleet, folder):
    arguments = [*fleet.write(folder), "--batch-size", 120, "-o", "-"]
    alone = audit(*arguments, "--threads", 1)
    assert alone.status == 1
    assert {row["key_id"]: row["findings"] for row in alone.lines} == fleet.truth
    assert len({name for findings in fleet.truth.values() for name in findings}) == 10
    assert sum(alone.column("records")) == len(fleet.records)
    assert audit(*arguments, "--threads", 3).stdout == alone.stdout
    assert audit(*arguments, "-n", 7).stdout == alone.stdout
    assert run(*mpiexec(3, folder), SIGFLEET, "audit", *arguments).stdout == alone.stdout


def test_in_any_order_and_any_files_examples_lead_to_the_same_records(fleet, folder):
    def rows(*inputs):
        found = audit(*inputs, *arguments[1:], "--threads", 2, "-o", "-").lines
        for example in (it for row in found for each in row["examples"].values() for it in each):
            record = parse_lines((folder / example.pop("file")).read_bytes())[
                example.pop("line") - 1
            ]
            example["signed"] = record.get("ocmf") or record["message"]
        # Any few of an unknown id's records will do.
        return [row | {"examples": None} if "unknown" in row["findings"] else row for row in found]

    arguments = fleet.write(folder)
    shuffled = Random(0).sample(fleet.records, len(fleet.records))
    (folder / "days").mkdir()
    for day in range(30):
        write_lines(folder / "days" / f"{day}.jsonl", shuffled[day::30])
    assert rows("days") == rows(arguments[0])


def test_the_three_formats_hold_the_same_table(fleet, folder):
    for suffix in ("jsonl", "csv", "parquet"):
        assert audit(*fleet.write(folder), "-o", f"devices.{suffix}").status == 1
    rows = parse_lines((folder / "devices.jsonl").read_bytes())
    table = duckdb.sql("FROM 'devices.parquet'").fetchall()
    assert [(*row[:-1], json.loads(row[-1])) for row in table] == [tuple(r.values()) for r in rows]
    with (folder / "devices.csv").open() as file:
        for cells, row in zip(csv.DictReader(file), rows, strict=True):
            assert json.loads(cells.pop("examples")) == row.pop("examples")
            assert cells.pop("findings").split() == row.pop("findings")
            assert cells == {name: "" if it is None else str(it) for name, it in row.items()}


def test_records_in_parquet(fleet, folder):
    _, *options = fleet.write(folder)
    duckdb.sql("COPY (FROM 'readings.jsonl') TO 'readings.parquet' (ROW_GROUP_SIZE 2048)")
    ended = audit("readings.parquet", *options, "--threads", 2, "-o", "-")
    assert {row["key_id"]: row["findings"] for row in ended.lines} == fleet.truth


def test_devices_that_an_authority_vouches_for(folder):
    root = authority("root")
    (folder / "ca.pem").write_bytes(root.pem)
    ours, foreign = holder("ours", root), holder("foreign", authority("other"))
    records = [ours.record(text=json.dumps({"seq": n})) for n in (1, 3)] + [foreign.record()]
    ended = audit("--ca", "ca.pem", "--counter-field", "seq", "-o", "-", input=lines(records))
    assert ended.lines[-1]["key_id"] == "ours"
    assert (ended.status, ended.lines[-1]["findings"]) == (1, ["gap"])
    assert sum(ended.column("valid")) == 2


def test_the_terminal_shows_totals_and_the_worst_devices():
    counters = [METER.named(json.dumps({"seq": n})) for n in (1, 1, 5)]
    strangers = [METER.named(key_id=f"\x1b[2J{n:02}") for n in range(20)]
    options = ["--keys", "keys", "--counter-field", "seq"]
    said = audit(*options, input=lines([*strangers, *counters, "{junk"])).stdout.decode()
    words = [" ".join(line.split()) for line in said.splitlines()]
    assert "Devices that need attention: 1 of 1; unknown ids: 20" in words
    assert "20 unknown The keyring lacks the id" in words
    first = words.index("key_id records valid missing findings") + 1
    assert words[first : first + 2] == [
        "meter 3 3 3 duplicate, gap",
        r"\x1b[2J00 1 0 - bad_records, unknown",
    ]
    assert "and 11 more; -o and --html list them" in words
    assert "Records that name no device, and so are in no row: 1." in words


def test_a_mistyped_counter_field_is_named():
    record = METER.named(json.dumps({"seq": 1}))
    said = audit("--keys", "keys", "--counter-field", "sequence", input=lines([record])).stdout
    assert b"no usable counter at --counter-field: 1." in said


def test_a_sound_fleet_has_status_0_and_hears_what_was_not_looked_for():
    ended = audit("in", "--keys", "keys")
    assert (ended.status, ended.stderr) == (0, "")
    assert b"give --counter-field" in ended.stdout


def test_senders_text_is_no_formula(folder):
    names = ["=1+1", "@SUM(A1)", 'a,"b"\n', "x;-2"]
    records = lines(METER.named(key_id=name) for name in names)
    assert audit("--keys", "keys", "-o", "out.csv", input=records).status == 1
    with (folder / "out.csv").open(newline="") as file:
        written = [row["key_id"] for row in csv.DictReader(file)]
    assert written == ["'=1+1", "'@SUM(A1)", 'a,"b"\\u000a', "meter", "x;'-2"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("in", "needs a keyring"),
        ("in --keys keys --silent-after 3d", "needs --time-field"),
        ("in --keys keys --time-field at --silent-after 3months", "is not a duration"),
        ("in --keys keys --time-field at --silent-after 0s", "is not a duration"),
        ("in --keys keys --counter-field [0:9]", "from 1 to 8 bytes"),
        ("in --keys keys -o out.xlsx", "must end in .jsonl, .csv or .parquet"),
        ("in --keys keys -o nowhere/out.csv", "cannot write nowhere/out.csv"),
        ("in --keys keys --html keys", "it is also being read"),
        ("in --keys keys -o out.csv --html out.csv", "it is also being written"),
        ("in --keys keys -o /dev/full", "No space left"),
        ("--keys keys", "there are no records"),
    ],
)
def test_what_cannot_finish(options, cause):
    assert cause in audit(*options.split()).error


def test_a_failed_audit_leaves_the_last_result(folder):
    (folder / "out.csv").write_text("earlier")
    assert "absent" in audit("in", "absent", "--keys", "keys", "-o", "out.csv").error
    assert [path.read_text() for path in folder.glob("out*")] == ["earlier"]


def test_a_flood_of_invented_ids_is_more_than_the_memory(folder):
    """600 MB of ids, under a limit of 500 MB. `-v` would count what is only reserved."""
    flood = """python -c 'for n in range(60_000): print("{\\"key_id\\":\\"%010000d\\"}" % n)'"""
    command = "sigfleet audit --keys keys --threads 1 --html page.html"
    ended = shell(f"{flood} | (ulimit -d 500000; TMPDIR=. {command})", folder, patience=120)
    assert ended.status == 1, ended.stderr
    assert b"60,000 unknown" in ended.stdout
    assert sorted(path.name for path in folder.iterdir()) == ["in", "keys", "page.html"]
    assert (folder / "page.html").stat().st_size < 6e6
