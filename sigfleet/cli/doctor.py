"""`sigfleet doctor`"""

import sys
from collections.abc import Iterable

import click

from sigfleet.cli.declaring import command
from sigfleet.cli.ranks import cluster_options, ranks_in_use
from sigfleet.cli.terminal import as_plain_line, coloured
from sigfleet.cluster.environment import launched
from sigfleet.cluster.hostfile import Hostfile

_USUAL_RANKS = 7


@command(
    example="sigfleet doctor --hostfile hosts",
    statuses="0 if all is well, 1 if there is a fault, 2 if the checks could not run.",
)
@cluster_options(min_ranks=2, default=f"{_USUAL_RANKS}, or a rank for each slot of the hostfile")
def doctor(ranks: int | None, hostfile: Hostfile | None) -> int:
    """Check this machine or a cluster for the usual faults.

    It gives the remedy for each. Under your own mpirun or srun, it checks that this launcher
    matches the MPI library.
    """
    from sigfleet.cluster.doctor.checkup import check_cluster
    from sigfleet.cluster.doctor.finding import Finding
    from sigfleet.cluster.doctor.launchers import check_given_ranks

    ranks = ranks_in_use(ranks, hostfile, default=hostfile.slots if hostfile else _USUAL_RANKS)
    given = launched()
    findings: Iterable[Finding]
    findings = [check_given_ranks(given)] if given else check_cluster(ranks, hostfile)
    has_fault = False
    for finding in findings:
        has_fault |= finding.remedy is not None
        if given is None or given.rank == 0:
            state = coloured(
                "FAULT  " if finding.remedy else "ok     ", not finding.remedy, sys.stdout
            )
            click.echo(state + as_plain_line(f"{finding.subject}: {finding.observed}"))
            if finding.remedy:
                click.echo(as_plain_line(f"{'':7}{finding.remedy}"))
    return int(has_fault)
