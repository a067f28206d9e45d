"""Checks whether MPI launchers start ranks that can reach each other."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing

from sigfleet.cluster.doctor.finding import Finding
from sigfleet.cluster.environment import Launched
from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.installation import LIBRARY_VARIABLE, Mpi
from sigfleet.cluster.launch import Launch
from sigfleet.cluster.world import World
from sigfleet.common.errors import SigfleetError

_SECONDS_TO_START = 30
_PRINT_SIZE = "from mpi4py import MPI; print(f'<world of {MPI.COMM_WORLD.size}>')"
# As variables, since a launcher of another MPI would refuse Open MPI's options.
_PERMISSIONS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def try_launch(ranks: int, hostfile: Hostfile | None) -> Finding:
    """Start ranks as `-n` does."""
    module = "sigfleet.cluster.doctor.trial"
    try:
        with closing(Launch(ranks, module, hostfile, _SECONDS_TO_START)) as launch:
            hosts = json.loads(bytes(launch.link.receive()))
            launch.wait()
    except (SigfleetError, ConnectionError) as error:
        remedy = "Unset MPI4PY_LIBMPI and any OMPI_MCA_ variable that you do not need."
        if hostfile:
            remedy += " Choose a network with --interface, and open it to TCP between the hosts."
        return Finding("trial", str(error), remedy)
    return Finding("trial", f"{len(hosts)} ranks answered, on {', '.join(dict.fromkeys(hosts))}")


def check_launchers_on_path(mpi: Mpi) -> Iterator[Finding]:
    """Checks the launchers that the user would get by typing `mpirun` or `mpiexec`."""
    found = filter(None, map(shutil.which, ["mpiexec", "mpirun"]))
    library = {LIBRARY_VARIABLE: mpi.library} if mpi.library else {}
    # Only -n passes the library on by itself.
    condition = f", given {LIBRARY_VARIABLE}={mpi.library}" if mpi.library else ""
    for launcher in {os.path.dirname(path): path for path in found}.values():
        sizes = re.findall(r"<world of (\d+)>", _start_two_ranks(launcher, library))
        if sizes == ["2", "2"]:
            yield Finding("launcher", f"{launcher} matches the MPI library{condition}")
        else:
            fault = "starts each rank in a world of its own" if "1" in sizes else "starts no world"
            yield Finding(
                "launcher",
                f"{launcher} {fault} with the MPI library that sigfleet loads",
                f"Use sigfleet's own -n, or put {os.path.dirname(mpi.mpiexec)} first on PATH.",
            )


def check_given_ranks(given: Launched) -> Finding:
    """Runs on each process that the user's own launcher started."""
    try:
        World().leave()
    except SigfleetError as error:
        return Finding.of("launcher", error)
    return Finding("launcher", f"its {given.size} ranks are one world")


def _start_two_ranks(launcher: str, library: dict[str, str]) -> str:
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        # A rank that is alone in its world leaves its files behind.
        places = {"TMPDIR": scratch, "OMPI_MCA_btl_sm_backing_directory": scratch}
        try:
            process = subprocess.Popen(
                [launcher, "-n", "2", sys.executable, "-P", "-c", _PRINT_SIZE],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.DEVNULL,
                env={**_PERMISSIONS, **os.environ, **library, **places},
            )
        except OSError:
            return ""
        try:
            process.wait(_SECONDS_TO_START)
        except subprocess.TimeoutExpired:
            return ""
        finally:
            process.terminate()  # SIGKILL would give it no time to end its ranks.
        output.seek(0)
        return output.read().decode(errors="replace")
