"""The doctor's checks, in their order."""

import socket
from collections.abc import Iterator

from sigfleet import _kernel
from sigfleet.cluster.doctor.finding import Finding
from sigfleet.cluster.doctor.hosts import check_hosts
from sigfleet.cluster.doctor.launchers import check_launchers_on_path, try_launch
from sigfleet.cluster.hostfile import Host, Hostfile
from sigfleet.cluster.installation import chosen_mpi
from sigfleet.common.errors import SigfleetError


def check_cluster(ranks: int, hostfile: Hostfile | None) -> Iterator[Finding]:
    yield Finding("sigfleet", _kernel.VERSION)
    try:
        mpi = chosen_mpi()
    except SigfleetError as error:
        yield Finding.of("MPI", error)
        return
    yield Finding("MPI", str(mpi))
    yield from check_launchers_on_path(mpi)

    hostfile = hostfile.dealt(ranks) if hostfile else None
    hosts = hostfile.hosts if hostfile else [Host(socket.gethostname(), ranks)]
    of_hosts = list(check_hosts(hosts, mpi))
    yield from of_hosts
    # On hosts that are known to be unfit, it could only hang or say the same less clearly.
    if not any(finding.remedy for finding in of_hosts):
        yield try_launch(ranks, hostfile)
