"""How the commands that run on a cluster choose their ranks."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

from sigfleet.cluster.environment import launched
from sigfleet.cluster.hostfile import Hostfile
from sigfleet.cluster.site import INTERFACE_VARIABLE, MPIEXEC_VARIABLE
from sigfleet.common.errors import SigfleetError

_Command = TypeVar("_Command", bound=Callable[..., Any])


def cluster_options(command: _Command) -> _Command:
    """Of these, only `hostfile` is passed to the command."""
    hostfile = click.option(
        "--hostfile",
        metavar="FILE",
        type=Hostfile.read,
        help="Deal the ranks out to the hosts of this Open MPI hostfile. List this machine first.",
    )
    interface = click.option(
        "--interface",
        metavar="NAME|SUBNET",
        expose_value=False,
        callback=partial(_override, INTERFACE_VARIABLE),
        help=f"Keep MPI on this network, such as eth0 or 10.0.0.0/24.  [env: {INTERFACE_VARIABLE}]",
    )
    mpiexec = click.option(
        "--mpiexec",
        metavar="PATH",
        expose_value=False,
        callback=partial(_override, MPIEXEC_VARIABLE),
        help=f"Use the site's own Open MPI, 4.1 or later.  [env: {MPIEXEC_VARIABLE}]",
    )
    return hostfile(interface(mpiexec(command)))


def _override(variable: str, _: click.Context, option: click.Parameter, value: str | None) -> None:
    if value is None:
        return
    if launched():
        raise SigfleetError(f"--{option.name} comes too late: mpirun has started the ranks already")
    os.environ[variable] = value


def ranks_in_use(asked: int | None, hostfile: Hostfile | None, default: int) -> int:
    """Those that mpirun started, if it did; else those to start."""
    given = launched()
    if given is None:
        return asked or default
    if hostfile:
        raise SigfleetError("mpirun has placed the ranks already: give --hostfile to mpirun")
    if asked not in (None, given.size):
        raise SigfleetError(f"-n {asked} differs from the {given.size} that mpirun started")
    return given.size
