"""How the commands that run on a cluster choose their ranks."""

import os
from collections.abc import Callable
from functools import partial

import click

from sigfleet.cli.declaring import Function, option, together, whole_number
from sigfleet.cluster.environment import launched
from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.installation import MPIEXEC_VARIABLE
from sigfleet.cluster.network import INTERFACE_VARIABLE
from sigfleet.common.errors import SigfleetError

_cluster_option = partial(option, section="Cluster")


def cluster_options(*, min_ranks: int, default: object) -> Callable[[Function], Function]:
    """Of these, only `ranks` and `hostfile` are passed to the command."""
    return together(
        _cluster_option(
            "-n",
            "--ranks",
            metavar="RANKS",
            type=whole_number(min_ranks, 4096),
            help=f"Start a master and RANKS - 1 workers under MPI.  [default: {default}]",
        ),
        _cluster_option(
            "--hostfile",
            metavar="FILE",
            type=Hostfile.read,
            help="Spread the ranks over the hosts of this Open MPI hostfile, this machine first.",
        ),
        _cluster_option(
            "--interface",
            metavar="NAME|SUBNET",
            expose_value=False,
            callback=partial(_override, INTERFACE_VARIABLE),
            help="With a hostfile, keep MPI on this network, such as eth0 or 10.0.0.0/24.  "
            f"[env: {INTERFACE_VARIABLE}]",
        ),
        _cluster_option(
            "--mpiexec",
            metavar="PATH",
            expose_value=False,
            callback=partial(_override, MPIEXEC_VARIABLE),
            help=f"Use the site's own Open MPI, 4.1 or later.  [env: {MPIEXEC_VARIABLE}]",
        ),
    )


def _override(variable: str, _: click.Context, flag: click.Parameter, value: str | None) -> None:
    if value is None:
        return
    if launched():
        raise SigfleetError(f"--{flag.name} comes too late: mpirun has started the ranks already")
    os.environ[variable] = value


def ranks_in_use(asked: int | None, hostfile: Hostfile | None, default: int) -> int:
    """The number of ranks that mpirun started, or without mpirun the number to start."""
    given = launched()
    if given is None:
        return asked or default
    if hostfile:
        raise SigfleetError("mpirun has placed the ranks already: give --hostfile to mpirun")
    if asked not in (None, given.size):
        raise SigfleetError(f"-n {asked} differs from the {given.size} that mpirun started")
    return given.size


def placement(
    asked: int | None, hostfile: Hostfile | None, *, per_host: bool
) -> tuple[int, Hostfile | None]:
    """The ranks and hosts of `verify` and `serve`."""
    if per_host and asked is not None:
        raise SigfleetError("--per-host chooses the number of ranks: leave out -n")
    if per_host and hostfile:
        hostfile = hostfile.with_one_worker_each()
    default = hostfile.slots if hostfile else 2 if per_host else 1
    return ranks_in_use(asked, hostfile, default), hostfile
