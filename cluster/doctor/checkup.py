"""Runs the checks of `sigfleet doctor` in order."""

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

    hostfile = hostfile.for_ranks(ranks) if hostfile else None
    hosts = hostfile.hosts if hostfile else [Host(socket.gethostname(), ranks)]
    host_findings = list(check_hosts(hosts, mpi))
    yield from host_findings
    # On faulty hosts, a trial launch would only hang or report the same fault less clearly.
    if not any(finding.remedy for finding in host_findings):
        yield try_launch(ranks, hostfile)
