"""Starts `mpiexec`, and removes its processes and files afterwards."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.installation import chosen_mpi
from sigfleet.cluster.link import Link
from sigfleet.cluster.network import network_variables
from sigfleet.cluster.ssh import SSH_VARIABLES
from sigfleet.common.errors import ClusterLostError, explained, note_on_address_space

_SECONDS_TO_START = 120
_SECONDS_TO_EXIT, _SECONDS_TO_EXPLAIN = 3, 1
# mpiexec takes a quarter of a second to end its ranks on Open MPI 5, and one second on 4.
_SECONDS_TO_TERMINATE = 1.5


class Launch:
    """One run of `mpiexec`, with a `link` to its rank 0.

    Each rank runs `module`, whose argument is the path of the link's socket on this host.
    With `survives_deaths`, the other ranks go on when one dies, if the MPI library has ULFM.
    """

    def __init__(
        self,
        ranks: int,
        module: str,
        hostfile: Hostfile | None = None,
        seconds_to_start: float = _SECONDS_TO_START,
        cancelled: threading.Event | None = None,
        *,
        survives_deaths: bool = False,
    ) -> None:
        with ExitStack() as cleanup, explained("start mpiexec"):
            # Shared-memory segments go here too, so that they cannot outlive a killed mpiexec.
            memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
            self._folder = Path(tempfile.mkdtemp(prefix="sigfleet-", dir=memory))
            cleanup.callback(shutil.rmtree, self._folder, ignore_errors=True)
            address = str(self._folder / "link")
            listener = cleanup.enter_context(socket.socket(socket.AF_UNIX))
            listener.bind(address)
            listener.listen()
            if hostfile:
                (self._folder / "hosts").write_text(hostfile.for_ranks(ranks).text())

            # -P: a file in the user's folder must not shadow a module.
            program = [sys.executable, "-P", "-m", module, address]
            mpiexec = _mpiexec_command(self._folder, hostfile, survives_deaths)
            self._log = cleanup.enter_context(tempfile.TemporaryFile())
            self._process = subprocess.Popen(
                [*mpiexec, "-n", str(ranks), *program],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=subprocess.STDOUT,
                env=_environment(self._folder, hostfile),
                start_new_session=True,  # Ctrl-C is for the supervisor alone.
            )
            cleanup.callback(self._end_process)
            connection = self._accept(listener, seconds_to_start, cancelled or threading.Event())
            self.link = Link.accepted(cleanup.enter_context(connection))
            cleanup.callback(self.link.hang_up)
            self._cleanup = cleanup.pop_all()

    def exit_cause(self) -> str:
        """Waits briefly for `mpiexec` to exit, and returns the cause from its log, on one line."""
        self.wait(_SECONDS_TO_EXPLAIN)
        log = os.pread(self._log.fileno(), 1 << 16, 0).decode(errors="replace")
        text = " ".join(re.sub(r"-{5,}|\0", " ", log).split())
        if death := re.search(
            r"rank (\d+) with PID \d+ on node (\S+) exited on (signal \d+)", text
        ):
            return "rank {} on {} died by {}".format(*death.groups())
        if remote := re.search(r"Remote (?:daemon: \S+ on node|host:) (\S+)", text):
            return f"mpiexec lost touch with {remote[1]}"
        if (status := self._process.returncode or 0) < 0:
            return f"mpiexec died by signal {-status}"
        if complaint := re.search(r"sigfleet: rank \d+: (.+)", log):
            return complaint[1].strip()
        if step := re.search(r"(\S.*)\n +--> Returned", log):
            return f"MPI could not be initialised: {step[1]}"
        if self._process.returncode is None:
            return text[-400:] or "the master is gone"
        return text[-400:] or f"mpiexec ended with status {status}"

    def wait(self, seconds: float = _SECONDS_TO_EXIT) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def close(self) -> None:
        self._cleanup.close()

    def _accept(
        self, listener: socket.socket, seconds: float, cancelled: threading.Event
    ) -> socket.socket:
        listener.settimeout(0.05)
        deadline = time.monotonic() + seconds
        while self._process.poll() is None:
            with suppress(TimeoutError):
                return listener.accept()[0]
            if time.monotonic() > deadline or cancelled.is_set():
                raise ClusterLostError(f"the ranks did not start within {seconds:.0f} s")
        cause = self.exit_cause().removesuffix(note := note_on_address_space())
        raise ClusterLostError(f"the ranks did not start: {cause}{note}")

    def _end_process(self) -> None:
        # On SIGTERM mpiexec ends its ranks on every host, unless it is stopped or stuck itself.
        self._process.send_signal(signal.SIGTERM)
        self._process.send_signal(signal.SIGCONT)
        self.wait(_SECONDS_TO_TERMINATE)
        self._process.kill()
        _kill_session(self._process.pid)
        self._process.wait()


def _kill_session(leader: int) -> None:
    """Ranks and ssh clients outlive a killed mpiexec, and each has a process group of its own."""
    with suppress(FileNotFoundError):  # Without /proc, ranks are left to notice and end themselves.
        for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
            with suppress(OSError):
                if os.getsid(pid) == leader:
                    os.kill(pid, signal.SIGKILL)


def _environment(folder: Path, hostfile: Hostfile | None) -> dict[str, str]:
    if not hostfile:
        return {**os.environ, "TMPDIR": str(folder)}
    # Other hosts lack the folder. There MPI keeps its files in its usual places, and its daemon
    # removes them. Open MPI 4 has such a setting too, but its ranks then refuse to start.
    only_here = {"PRTE_MCA_prte_local_tmpdir_base": str(folder)}
    return {**SSH_VARIABLES, **only_here, **os.environ, **network_variables()}


def _mpiexec_command(folder: Path, hostfile: Hostfile | None, survives_deaths: bool) -> list[str]:
    mpi = chosen_mpi()
    command = [mpi.mpiexec, *mpi.exports(), "--oversubscribe", "--bind-to", "none"]
    # Naming the transports saves a second of probing for others.
    parameters = {"pml": "ob1"}
    if hostfile:
        # The file has a slot for each rank. Mapping by node would give every host the same number.
        command += ["--hostfile", str(folder / "hosts"), "--map-by", "slot", "--rank-by", "node"]
        parameters["btl"] = "self,vader,tcp"
    else:
        parameters |= {"btl": "self,vader", "btl_sm_backing_directory": str(folder)}
    if survives_deaths and mpi.has_ulfm:
        command += ["--with-ft", "ulfm"]
        parameters["async_mpi_finalize"] = "1"  # Or a dead rank can hang MPI_Finalize.
    if os.geteuid() == 0:
        command.append("--allow-run-as-root")
    for name, value in parameters.items():
        command += ["--mca", name, value]
    return command
