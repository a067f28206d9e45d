"""`sigfleet doctor` on one machine. Faults between real hosts are in test_containers.py."""

import os
import socket
from pathlib import Path

import pytest

from tests.support.commands import SCRIPTS, SIGFLEET, mpiexec, run


def program(path: Path, script: str) -> None:
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def doctor(*arguments: object, first_on_path: Path = SCRIPTS, **variables: str) -> tuple[int, str]:
    path = os.pathsep.join(map(str, [first_on_path, SCRIPTS, os.defpath]))
    ended = run(SIGFLEET, "doctor", *arguments, env=os.environ | {"PATH": path} | variables)
    return ended.status, ended.stdout.decode() + ended.stderr


def test_a_sound_machine_has_no_fault():
    status, said = doctor("-n", 3)
    assert (status, {line.split()[0] for line in said.splitlines()}) == (0, {"ok"}), said
    assert f"3 ranks answered, on {socket.gethostname()}" in said


def test_a_launcher_that_starts_worlds_of_one(tmp_path):
    program(tmp_path / "mpirun", 'shift 2; "$@"; "$@"')
    status, said = doctor("-n", 2, first_on_path=tmp_path)
    assert status == 1
    assert f"FAULT  launcher: {tmp_path}/mpirun starts each rank in a world of its own" in said
    assert f"put {SCRIPTS} first on PATH" in said


def test_launchers_are_tried_with_the_library_of_the_named_mpiexec(system_mpiexec, tmp_path):
    program(tmp_path / "mpirun", f'echo "$MPI4PY_LIBMPI" > {tmp_path}/library')
    doctor("-n", 2, "--mpiexec", system_mpiexec, first_on_path=tmp_path)
    assert (tmp_path / "library").read_text().startswith("/usr/lib")


def test_under_a_matching_launcher(tmp_path):
    ended = run(*mpiexec(2, tmp_path), SIGFLEET, "doctor")
    assert (ended.status, ended.stdout.count(b"its 2 ranks are one world")) == (0, 1)


def test_a_library_that_does_not_load():
    status, said = doctor("-n", 2, MPI4PY_LIBMPI=os.devnull)
    assert status == 1
    assert "FAULT  trial" in said
    assert "Unset MPI4PY_LIBMPI" in said


def test_a_missing_mpiexec():
    status, said = doctor("--mpiexec", "/no/mpiexec")
    assert status == 1
    assert "FAULT  MPI: /no/mpiexec is no program" in said


def test_each_host_gets_its_own_diagnosis(tmp_path):
    """With a stand-in for ssh, and addresses set aside for documentation."""
    program(
        tmp_path / "ssh",
        r"""case "$*" in
        *203.0.113.1\ *) printf 'Connection refused \033[2J' >&2; exit 255;;
        *203.0.113.2\ *) echo Welcome; echo '{"version": "0.0.1"}';;
        *203.0.113.3\ *) echo 'No module named sigfleet' >&2; exit 1;;
        esac""",
    )
    (tmp_path / "hosts").write_text("203.0.113.1\n203.0.113.2\n203.0.113.3\n")
    status, said = doctor(
        "--hostfile", tmp_path / "hosts", "--interface", "lo", first_on_path=tmp_path
    )
    assert status == 1
    assert [line for line in said.splitlines() if line.startswith("FAULT")] == [
        "FAULT  203.0.113.1: it is first in the hostfile, but is not this host",
        r"FAULT  203.0.113.1: Connection refused \x1b[2J",
        "FAULT  203.0.113.2: it has sigfleet 0.0.1",
        "FAULT  203.0.113.3: sigfleet does not run there: No module named sigfleet",
    ]
    assert "trial" not in said


@pytest.mark.parametrize("arguments", [["--hostfile", "/no/hosts"], ["--interface", "10/8"]])
def test_bad_usage_is_no_diagnosis(arguments):
    assert doctor(*arguments)[0] == 2
