"""`sigfleet doctor`"""

from collections.abc import Iterable

import click

from sigfleet.cli.ranks import cluster_options, ranks_in_use
from sigfleet.cli.terminal import as_plain_line
from sigfleet.cluster.environment import launched
from sigfleet.cluster.hostfile import Hostfile

_USUAL_RANKS = 7


@click.command(
    epilog="Exit status: 0 if all is well, 1 if there is a fault, 2 if the checks could not run."
    "\n\nExample: sigfleet doctor --hostfile hosts"
)
@click.option(
    "-n",
    "--ranks",
    metavar="RANKS",
    type=click.IntRange(2, 4096),
    help=f"The ranks to check for.  [default: {_USUAL_RANKS}, or the slots of the hostfile]",
)
@cluster_options
def doctor(ranks: int | None, hostfile: Hostfile | None) -> int:
    """Check this machine or a cluster for the usual faults, and give the remedy for each.

    Under your own mpirun or srun, it checks that this launcher matches the MPI library.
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
            state = "FAULT" if finding.remedy else "ok"
            click.echo(as_plain_line(f"{state:7}{finding.subject}: {finding.observed}"))
            if finding.remedy:
                click.echo(as_plain_line(f"{'':7}{finding.remedy}"))
    return int(has_fault)
