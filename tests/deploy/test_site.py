"""A site's own Open MPI, and the choice of a network."""

import os
from pathlib import Path

import pytest

from tests.support.commands import SCRIPTS, SIGFLEET, Running, mpiexec, read_json, run, verify
from tests.support.records import Device, line, mixed_traffic, parse_lines, write_lines

RECORD = Device("meter").carrying()


def libraries_of(running: Running) -> set[Path]:
    maps = (each.path for rank in running.ranks().values() for each in rank.memory_maps())
    return {Path(path) for path in maps if "/libmpi.so" in path}


def test_the_ranks_load_the_library_of_the_named_mpiexec_and_survive_a_death(system_mpiexec):
    with Running([SIGFLEET, "verify", "-n", 3, "--mpiexec", system_mpiexec]) as running:
        assert running.ask(RECORD)["verdict"] == "valid"
        (library,) = libraries_of(running)
        assert library.is_relative_to("/usr/lib")
        running.ranks()[2].kill()
        assert [running.ask(RECORD)["index"] for _ in range(4)] == [1, 2, 3, 4]
        assert running.finish().status == 0


def test_open_mpi_5_can_be_named_by_the_variable():
    named = f"SIGFLEET_MPIEXEC={SCRIPTS / 'mpiexec'}"
    with Running(["env", named, SIGFLEET, "verify", "-n", 2]) as running:
        assert running.ask(RECORD)["verdict"] == "valid"
        (library,) = libraries_of(running)
        assert library.samefile(running.ranks()[1].environ()["MPI4PY_LIBMPI"])
        assert library.is_relative_to(SCRIPTS.parent.resolve())
        assert running.finish().status == 0


def test_the_sites_own_mpirun_starts_one_world(system_mpiexec, tmp_path):
    records, truth = mixed_traffic(30)
    launcher = [
        system_mpiexec if each == SCRIPTS / "mpiexec" else each for each in mpiexec(3, tmp_path)
    ]
    job = ["verify", write_lines(tmp_path / "records", records), "-o", "out", "--report", "report"]
    run(*launcher, SIGFLEET, *job, cwd=tmp_path)
    assert [each["verdict"] for each in parse_lines((tmp_path / "out").read_bytes())] == truth
    assert len(read_json(tmp_path / "report")["nodes"]) == 3


@pytest.mark.parametrize(
    ("says", "cause"),
    [
        ("HYDRA build details:", "not of Open MPI 4.1 or later"),
        ("mpiexec (OpenRTE) 4.0.3", "not of Open MPI 4.1 or later"),
        ("mpiexec (Open MPI) 5.0.1", "set MPI4PY_LIBMPI"),
        (None, "is no program"),
    ],
)
def test_an_unusable_mpiexec_is_refused(says, cause, tmp_path):
    path = tmp_path / "bin" / "mpiexec"
    if says:
        path.parent.mkdir()
        path.write_text(f"#!/bin/sh\necho '{says}'\n")
        path.chmod(0o755)
    assert cause in verify("-n", 2, "--mpiexec", path, input=line(RECORD)).error


@pytest.fixture
def hostfile(tmp_path):
    (tmp_path / "hosts").write_text("localhost slots=2\n")
    return tmp_path / "hosts"


@pytest.mark.parametrize(("given", "passed"), [("lo", "lo"), ("127.0.0.1/8", "127.0.0.0/8")])
def test_the_interface_reaches_the_ranks(given, passed, hostfile):
    with Running([SIGFLEET, "verify", "--hostfile", hostfile, "--interface", given]) as running:
        assert running.ask(RECORD)["verdict"] == "valid"
        assert running.ranks()[1].environ()["OMPI_MCA_btl_tcp_if_include"] == passed
        assert running.finish().status == 0


@pytest.mark.parametrize(
    ("interface", "cause"),
    [
        ("nosuch0", "no address on nosuch0: it has lo (127.0.0.1/8)"),
        ("203.0.113.0/24", "no address on 203.0.113.0/24"),
        ("10.0.0/99", "neither a name"),
    ],
)
def test_an_interface_that_this_host_lacks_is_refused(interface, cause, hostfile):
    environment = os.environ | {"SIGFLEET_INTERFACE": interface}
    assert cause in verify("--hostfile", hostfile, input=line(RECORD), env=environment).error


def test_under_mpirun_it_is_too_late_to_choose(tmp_path):
    ended = run(*mpiexec(2, tmp_path), SIGFLEET, "verify", "records", "--interface", "lo")
    assert ended.status == 2
    assert "--interface comes too late" in ended.stderr
