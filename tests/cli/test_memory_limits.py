"""`sigfleet verify` under `ulimit`: smaller tables if they suffice, or else status 2 and why."""

import sys

import pytest

from tests.support.commands import run, shell
from tests.support.records import Device, lines, write_lines

DEVICES, REPEATS = 400, 2100


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Enough traffic for every key to earn 384 KiB of table."""
    folder = tmp_path_factory.mktemp("limits")
    devices = [Device(f"meter-{number}") for number in range(DEVICES)]
    write_lines(folder / "keys", [device.entry() for device in devices])
    records = [device.named() for device in devices] + [devices[0].named(message="altered")]
    write_lines(folder / "few", records)
    (folder / "many").write_bytes(lines(records) * REPEATS)
    return folder


@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_a_long_file_passes_on_smaller_tables(folder, flag):
    command = f"ulimit {flag} 300000; sigfleet verify --keys keys many"
    ended = shell(f"{command} | grep -c bad_signature; exit ${{PIPESTATUS[0]}}", folder)
    assert (ended.status, int(ended.stdout)) == (1, REPEATS), ended.stderr


def test_tables_that_cannot_fit_end_the_job_with_the_cause(folder):
    command = "sigfleet verify --keys keys --table-memory 1024 --threads 1 many > /dev/null"
    cause = shell(f"ulimit -v 200000; {command}", folder).error
    assert cause == "out of memory; `ulimit -v` allows a process only 195 MiB, so try raising that"


@pytest.mark.parametrize("kilobytes", range(30_000, 200_000, 20_000))
def test_any_limit_gives_the_right_verdicts_or_the_cause(folder, kilobytes):
    ended = shell(f"ulimit -v {kilobytes}; sigfleet verify --keys keys few", folder)
    if ended.status == 2:
        assert "out of memory" in ended.error
    else:
        assert (ended.status, ended.column("verdict")) == (1, ["valid"] * DEVICES + ["invalid"])


@pytest.mark.parametrize("kilobytes", range(24_000, 38_000, 2000))
def test_a_limit_too_tight_for_the_imports_is_named(folder, kilobytes):
    cause = shell(f"ulimit -v {kilobytes}; sigfleet verify --keys keys few", folder).error
    assert cause.startswith("out of memory; `ulimit -v` allows")


def test_the_status_is_2_even_if_there_is_no_room_to_describe_the_error(folder):
    program = """if True:
        from sigfleet.cli import main
        main.as_plain_line = lambda text: bytes(1 << 60)
        main.main()
    """
    ended = run(sys.executable, "-c", program, "verify", "missing", cwd=folder)
    assert ended.error == "out of memory"
