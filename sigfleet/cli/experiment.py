"""`sigfleet experiment`"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from sigfleet.cli.ranks import cluster_options, ranks_in_use
from sigfleet.cli.terminal import as_plain_line, progress_bar
from sigfleet.cluster.hostfile import Hostfile

if TYPE_CHECKING:
    from sigfleet.cluster.world import World
    from sigfleet.experiments.trials.trial import Cluster

NAMES = (
    "nodes",
    "curves",
    "crossover",
    "invalid",
    "soundness",
    "merkle",
    "mklhs",
    "elgamal",
    "ktp",
    "schemes",
    "attacks",
)
_RANKS_OF_PAPER = 7
_REPEATS, _QUICK_REPEATS = 7, 3


@click.command(epilog="Example: sigfleet experiment nodes --quick --out out")
@click.argument("name", metavar="NAME", type=click.Choice([*NAMES, "all"]))
@click.option(
    "--out", metavar="DIR", required=True, help="Write tables, plots and report.html here."
)
@click.option("--quick", "is_quick", is_flag=True, help="Small sizes and few repeats.")
@click.option(
    "-n",
    "--ranks",
    metavar="RANKS",
    type=click.IntRange(2, 4096),
    help=f"A master and RANKS - 1 workers.  [default: {_RANKS_OF_PAPER}]",
)
@cluster_options
@click.option(
    "--backend", type=click.Choice(["auto", "ifma", "portable"]), default="auto", show_default=True
)
@click.option(
    "--curve",
    metavar="NAME",
    default="P-256",
    show_default=True,
    help="Of nodes, crossover, invalid and attacks.",
)
@click.option(
    "--signers",
    metavar="N",
    type=click.IntRange(1, 1024),
    default=1,
    show_default=True,
    help="Keys with warm tables, in nodes and invalid.",
)
@click.option(
    "--group-size",
    metavar="T",
    type=int,
    help="Of A1, A2 and A3 in nodes, curves and invalid.  [default: each one's own]",
)
@click.option(
    "--repeats",
    metavar="N",
    type=click.IntRange(1, 1000),
    help=f"Timed runs of each case.  [default: {_REPEATS}, or {_QUICK_REPEATS} with --quick]",
)
@click.option("--seed", metavar="N", default=0, show_default=True, help="Fixes keys and readings.")
@click.pass_obj
def experiment(
    world: "World | None",
    /,
    name: str,
    out: str,
    ranks: int | None,
    hostfile: Hostfile | None,
    repeats: int | None,
    **choices: Any,
) -> None:
    """Repeat the experiments of Kumar, Sharma and Kadam (2022) on MPI ranks, and others.

    \b
    NAME is one of:
      nodes      the time of each node, and with k nodes (Tables V to VII)
      curves     time against batch size on three curves (Figures 8 to 13)
      crossover  the group sizes at which batching pays (Table VIII)
      invalid    cost against the share of bad signatures
      soundness  forgeries that the published, unsound checks accept
      merkle     Merkle batch signatures against their bases
      mklhs      signed sums, against their bare arithmetic
      elgamal    ElGamal screening, sound and as printed
      ktp        KTP batches, repaired and as printed
      schemes    bytes, signing, verifying and latency of every scheme
      attacks    what signatures catch in a simulated network, and what they cannot
      all        each of these in turn
    """
    from sigfleet.experiments.paper import suite
    from sigfleet.experiments.reporting.folder import Folder
    from sigfleet.experiments.reporting.text import as_plain_text
    from sigfleet.experiments.trials.lab import Options

    options = Options(
        ranks=ranks_in_use(ranks, hostfile, default=_RANKS_OF_PAPER),
        repeats=repeats or (_QUICK_REPEATS if choices["is_quick"] else _REPEATS),
        **choices,
    )
    folder = Folder(out)
    warnings: dict[str, None] = {}
    with _cluster(world, options.ranks, hostfile) as cluster:
        for each in NAMES if name == "all" else [name]:
            findings, left_out = suite.run(each, cluster, options, folder, partial(_step, each))
            click.echo(f"\n{as_plain_text(findings.tables[0])}\n")
            warnings.update(dict.fromkeys(findings.warnings))
    for warning in [*warnings, *left_out]:
        click.echo(as_plain_line(warning), err=True)
    click.echo(f"Wrote {as_plain_line(str(folder.report))}, and the files beside it.", err=True)


@contextmanager
def _cluster(world: "World | None", ranks: int, hostfile: Hostfile | None) -> Iterator["Cluster"]:
    from sigfleet.experiments.trials.conductor import Conductor
    from sigfleet.experiments.trials.remote import Remote

    if world:
        yield Conductor(world)
        return
    with closing(Remote(ranks, hostfile)) as remote:
        yield remote
        remote.dismiss()


def _step(name: str, step: str, runs: int) -> AbstractContextManager[Callable[[int], None]]:
    click.echo(f"{name}: {step}, {runs:,} runs", err=True)
    return progress_bar(runs, " runs")
