"""How the commands that run on a cluster choose their ranks."""

import click

from sigfleet.cluster.environment import launched
from sigfleet.cluster.hostfile import Hostfile
from sigfleet.common.errors import SigfleetError

hostfile_option = click.option(
    "--hostfile",
    metavar="FILE",
    type=Hostfile.read,
    help="Deal the ranks out to the hosts of this Open MPI hostfile. List this machine first.",
)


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
