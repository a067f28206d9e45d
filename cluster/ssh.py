"""Runs programs on other hosts in the same way as `mpiexec`: by ssh, or by srun under Slurm."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from sigfleet import _kernel
from sigfleet.cluster.hostfile import Host

# Without the keep-alives, a cut link blocks the job for eight minutes.
_OPTIONS = "-o BatchMode=yes -o ServerAliveInterval=2 -o ServerAliveCountMax=2"
# Open MPI 5's names, then 4's. They are variables so that each version ignores the other's and the
# user can override them. Without tree spawning, only this host needs to reach the others by ssh.
SSH_VARIABLES = {
    "PRTE_MCA_plm_ssh_args": _OPTIONS,
    "PRTE_MCA_plm_ssh_no_tree_spawn": "1",
    "OMPI_MCA_plm_rsh_args": _OPTIONS,
    "OMPI_MCA_plm_rsh_no_tree_spawn": "1",
}
_PROBES_AT_ONCE = 64
_PRINT_VERSION = "from sigfleet._kernel import VERSION; print('sigfleet', VERSION)"


def run_on(host: Host, program: Sequence[str], seconds: float) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ssh_command(host, program),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=seconds,
        start_new_session=True,  # Ctrl-C is for the supervisor alone.
        check=False,
    )


def ssh_command(host: Host, program: Sequence[str]) -> list[str]:
    if "SLURM_JOB_ID" in os.environ:  # There mpiexec uses srun, and a site may forbid ssh.
        return ["srun", "--overlap", "--nodes=1", "--ntasks=1", f"--nodelist={host.name}", *program]
    agent = _setting("agent", "ssh").split(":")[0]  # Open MPI takes a list of choices.
    stated = dict(re.findall(r"(\w+)\s*=\s*(\S+)", host.options))
    return [
        *shlex.split(agent),
        *shlex.split(_setting("args", _OPTIONS)),
        *(["-p", stated["port"]] if "port" in stated else []),
        *(["-l", stated["username"]] if "username" in stated else []),
        host.name,
        shlex.join(program),
    ]


def unusable_hosts(hosts: Sequence[Host], seconds: float) -> dict[str, str]:
    """The hosts that cannot run a rank now, each with the reason. `seconds` limits each probe."""
    with ThreadPoolExecutor(_PROBES_AT_ONCE, thread_name_prefix="probe") as pool:
        faults = zip(hosts, pool.map(lambda host: _fault_of(host, seconds), hosts), strict=True)
        return {host.name: fault for host, fault in faults if fault}


def _fault_of(host: Host, seconds: float) -> str | None:
    try:
        done = run_on(host, [sys.executable, "-P", "-c", _PRINT_VERSION], seconds)
    except subprocess.TimeoutExpired:
        return f"no answer by ssh within {seconds:.0f} s"
    except OSError as error:
        return f"cannot run ssh: {error.strerror}"
    # A login script may print something first.
    if found := re.search(r"^sigfleet (\S+)\s*\Z", done.stdout, re.MULTILINE):
        is_same = found[1] == _kernel.VERSION
        return None if is_same else f"it has sigfleet {found[1]}, but this is {_kernel.VERSION}"
    return done.stderr.strip().rpartition("\n")[2] or f"ssh ended with status {done.returncode}"


def _setting(name: str, default: str) -> str:
    given = os.environ.get(f"PRTE_MCA_plm_ssh_{name}") or os.environ.get(f"OMPI_MCA_plm_rsh_{name}")
    return given or default
