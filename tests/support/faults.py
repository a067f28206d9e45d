"""Faults for real ranks, made from outside the product, and several hosts simulated on this one."""

import os
import shlex
import socket
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from tests.support.commands import Running, read_json, wait_until

_SITE = Path(__file__).with_name("site")
# A recovery may take a wait, a probe and several starts.
_RECOVERY_SECONDS = 120

# Stands in for ssh. A host is a folder, with its own temporary files and shared memory, and
# a namespace for its name: Open MPI confuses hosts of one name.
_SSH = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do
    [ "$1" = -o ] && shift
    shift
done
host={folder}/$1
[ -e "$host/down" ] && echo "ssh: connect to host $1: No route to host" >&2 && exit 255
[ -e "$host/cut" ] && exec sleep 60
export TMPDIR="$host" OMPI_MCA_btl_sm_backing_directory="$host"
name=node${{1##*.}}
shift
setup="hostname $name && . $host/mounts"
exec unshare --map-current-user --keep-caps --uts --mount sh -c "$setup && $*"
"""


def faulty(**faults: object) -> dict[str, str]:
    """An environment with the faults of site/sitecustomize.py, such as `poison="kill"`."""
    path = os.pathsep.join(filter(None, [str(_SITE), os.environ.get("PYTHONPATH")]))
    named = {f"FAULT_{name.upper()}": str(value) for name, value in faults.items()}
    return {**os.environ, "PYTHONPATH": path, **named}


def wait_for_event(running: Running, start: str) -> None:
    wait_until(lambda: f"sigfleet: {start}" in running.stderr_so_far(), start, _RECOVERY_SECONDS)


def events_in(report: Path) -> list[str]:
    return [event["kind"] for event in read_json(report)["events"]]


def _own_interface() -> str:
    """Between hosts Open MPI shuns loopback, so the ranks meet at this host's own address."""
    states = psutil.net_if_stats()
    return next(
        name
        for name, addresses in psutil.net_if_addrs().items()
        if name != "lo" and states[name].isup
        if any(address.family == socket.AF_INET for address in addresses)
    )


class SimulatedHosts:
    """This host and others at loopback addresses, each with an Open MPI daemon, over TCP."""

    def __init__(self, folder: Path, slots: list[int]) -> None:
        self._folder = folder
        self.others = [f"127.0.0.{number + 1}" for number in range(1, len(slots))]
        self.hostfile = folder / "hostfile"
        lines = zip(["localhost", *self.others], slots, strict=True)
        self.hostfile.write_text("".join(f"{name} slots={count}\n" for name, count in lines))
        for name in self.others:
            (folder / name).mkdir()
            (folder / name / "mounts").touch()
        (ssh := folder / "ssh").write_text(_SSH.format(folder=shlex.quote(str(folder))))
        ssh.chmod(0o755)
        self.environment = faulty() | {
            "PRTE_MCA_plm_ssh_agent": str(ssh),
            "OMPI_MCA_btl_tcp_if_include": _own_interface(),
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for name in self.others:
            self.crash(name)

    def processes(self, *names: str) -> list[psutil.Process]:
        """Found by their folder, since a daemon leaves its parent."""
        folders = [str(self._folder / name) for name in names or self.others]
        found = psutil.process_iter(["environ"])
        return [each for each in found if (each.info["environ"] or {}).get("TMPDIR") in folders]

    def mount(self, name: str, folder: Path, at: Path) -> None:
        """Before the launch: give this host alone another folder at that path."""
        with (self._folder / name / "mounts").open("a") as script:
            print(shlex.join(["mount", "--bind", str(folder), str(at)]), file=script)

    def crash(self, name: str) -> None:
        (self._folder / name / "down").touch()
        for process in self.processes(name):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def cut_off(self, name: str) -> None:
        """Nothing more is heard from it, and no connection is closed."""
        (self._folder / name / "cut").touch()
        for process in self.processes(name):
            with suppress(psutil.NoSuchProcess):
                process.suspend()

    def restore(self, name: str) -> None:
        for mark in ("down", "cut"):
            (self._folder / name / mark).unlink(missing_ok=True)
        for process in self.processes(name):
            with suppress(psutil.NoSuchProcess):
                process.resume()
