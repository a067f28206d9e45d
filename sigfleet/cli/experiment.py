"""`sigfleet experiment`"""

from collections.abc import Callable
from contextlib import AbstractContextManager, closing
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from sigfleet.cli.declaring import command, given_options, number, option, whole_number
from sigfleet.cli.options import field_pair
from sigfleet.cli.ranks import cluster_options, ranks_in_use
from sigfleet.cli.terminal import announce, as_plain_line, progress_bar
from sigfleet.cluster.hostfile import Hostfile
from sigfleet.common.errors import SigfleetError
from sigfleet.common.extras import needing
from sigfleet.common.settings import BACKENDS

if TYPE_CHECKING:
    from sigfleet.cluster.world import World

# Each experiment's module, whose `run` takes a `Lab` and gives `Findings`.
EXPERIMENTS = {
    "nodes": "paper.nodes",
    "curves": "paper.curves",
    "crossover": "paper.crossover",
    "operations": "paper.operations",
    "cluster": "cluster.experiment",
    "invalid": "paper.invalid",
    "soundness": "paper.soundness",
    "merkle": "schemes.merkle",
    "mklhs": "schemes.mklhs",
    "elgamal": "schemes.elgamal",
    "ktp": "schemes.ktp",
    "schemes": "schemes.comparison",
    "attacks": "attacks.experiment",
}
_RANKS_OF_PAPER = 7
_REPEATS, _QUICK_REPEATS = 7, 3
# The flags that only some experiments take. With any other experiment they are an error...
_TAKEN_BY = {
    "--curve": ("nodes", "crossover", "cluster", "invalid", "attacks"),
    "--signers": ("nodes", "cluster", "invalid"),
    "--group-size": ("nodes", "curves", "invalid"),
    "--algorithm": ("nodes", "crossover", "soundness"),
    **dict.fromkeys(("--threads", "--batch-sizes"), ("nodes", "cluster")),
    **dict.fromkeys(("--bad", "--records", "--keys", "--field"), ("nodes",)),
    **dict.fromkeys(("--nodes", "--cores", "--link", "--latency"), ("cluster",)),
}
# ...except these, which only get a note.
_ONLY_NOTED = ("--curve", "--signers", "--group-size")

_nodes_option = partial(option, section="The nodes experiment")
_model_option = partial(option, section="The cluster to predict")


def _batch_sizes(text: str) -> list[int]:
    return sorted({int(whole_number(1, 1 << 20)(size)) for size in text.split(",")})


def _algorithm(text: str) -> str:
    return text if ":" in text else text.lower()


@command(example="sigfleet experiment nodes --quick --out out")
@click.argument("name", metavar="NAME", type=click.Choice([*EXPERIMENTS, "all"]))
@option(
    "-o", "--out", metavar="DIR", required=True, help="Write tables, plots and report.html here."
)
@option("--quick", "is_quick", is_flag=True, help="Small sizes and few repeats.")
@option(
    "--backend",
    type=click.Choice([name for name in BACKENDS if name != "reference"]),
    default="auto",
    help="The arithmetic: auto takes the fastest that the CPU has.",
)
@option(
    "--curve",
    metavar="NAME",
    default="P-256",
    help="The curve of nodes, crossover, cluster, invalid and attacks.",
)
@option(
    "--signers",
    metavar="N",
    type=whole_number(1, 1024),
    default=1,
    help="Keys with warm tables, in nodes, cluster and invalid.",
)
@option(
    "--group-size",
    metavar="T",
    type=int,
    help="Signatures under one equation of A1, A2 or A3, in nodes, curves and invalid.  "
    "[default: all of a batch or share; if tuned, the algorithm's own]",
)
@option(
    "--repeats",
    metavar="N",
    type=whole_number(1, 1000),
    help=f"Timed runs of each case.  [default: {_REPEATS}, or {_QUICK_REPEATS} with --quick]",
)
@option("--seed", metavar="N", default=0, help="Fixes keys and readings.")
@option(
    "--algorithm",
    "algorithms",
    metavar="NAME",
    type=_algorithm,
    multiple=True,
    help="One of a1, a2, a3 and lanes, or your own batch check as FILE.py:FUNCTION, in nodes, "
    "crossover and soundness. May be repeated.  [default: a1, a2 and a3]",
)
@option("--batch-sizes", metavar="N,N,...", type=_batch_sizes, help="Of nodes and cluster.")
@option(
    "--threads",
    metavar="N",
    type=whole_number(1, 1024),
    default=1,
    help="Threads of each worker, in nodes and cluster.",
)
@_nodes_option(
    "--bad",
    "bad_rate",
    metavar="RATE",
    type=number(0, 1),
    default=0,
    help="Make this share of each batch bad, and at least one signature.",
)
@_nodes_option("--records", metavar="FILE", help="Time your own records.")
@_nodes_option("--keys", metavar="PATH", multiple=True, help="Their keys, as for verify.")
@_nodes_option(
    "--field", "fields", metavar="NAME=PATH", type=field_pair, multiple=True, help="As for verify."
)
@_model_option(
    "--nodes", metavar="N", type=whole_number(2, 1024), default=7, help="With the master."
)
@_model_option("--cores", metavar="N", type=whole_number(1, 1024), default=20, help="Of each node.")
@_model_option(
    "--link", "link_gbits", metavar="GBITS", type=number(0.001, 10_000), default=1, help="Gbit/s."
)
@_model_option(
    "--latency",
    "latency_us",
    metavar="US",
    type=number(0, 10**6),
    default=50,
    help="Of a message, in µs.",
)
@cluster_options(min_ranks=2, default=_RANKS_OF_PAPER)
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
    """Measure the papers' tables and figures on MPI ranks.

    The numbered tables and figures are those of Kumar, Sharma and Kadam (2022).

    \b
    NAME is one of:
      nodes      the time of each node, and with k nodes (Tables V to VII)
      curves     time against batch size on three curves (Figures 8 to 13)
      crossover  the group sizes at which batching pays (Table VIII)
      operations field operations and memory, against the orders of growth
      cluster    predicted time and speed-up for any nodes and cores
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
    from sigfleet.experiments.reporting.folder import Folder
    from sigfleet.experiments.reporting.provenance import footer, with_provenance
    from sigfleet.experiments.reporting.text import as_plain_text
    from sigfleet.experiments.trials.cluster import Cluster
    from sigfleet.experiments.trials.lab import Lab
    from sigfleet.experiments.trials.options import Options

    _check_flags(name)
    options = Options(
        ranks=ranks_in_use(ranks, hostfile, default=_RANKS_OF_PAPER),
        repeats=repeats or (_QUICK_REPEATS if choices["is_quick"] else _REPEATS),
        **choices,
    )
    with needing("experiments", "experiment"):
        # Fail now, not after minutes of measuring.
        for package in ("matplotlib", "numpy", "simpy"):
            import_module(package)
    folder = Folder(out)
    warnings: dict[str, None] = {}
    with closing(Cluster(options.ranks, options.settings(), world, hostfile)) as cluster:
        for each in EXPERIMENTS if name == "all" else [name]:
            lab = Lab(cluster, options, partial(_step, each))
            module = import_module(f"sigfleet.experiments.{EXPERIMENTS[each]}")
            findings = with_provenance(module.run(lab), lab)
            folder.add(findings, footer(lab))
            left_out = folder.write_report(EXPERIMENTS)
            click.echo(f"\n{as_plain_text(findings.tables[0])}\n")
            warnings.update(dict.fromkeys(findings.warnings))
        cluster.finish()
    for warning in [*warnings, *left_out]:
        click.echo(as_plain_line(warning), err=True)
    click.echo(f"Wrote {as_plain_line(str(folder.report))}, and the files beside it.", err=True)


def _check_flags(name: str) -> None:
    for flag in (given.opts[-1] for given in given_options()):
        takers = _TAKEN_BY.get(flag, EXPERIMENTS)
        if name == "all" or name in takers:
            continue
        if flag not in _ONLY_NOTED:
            raise SigfleetError(f"{flag} is for {', '.join(takers)}, not for {name}")
        announce(f"{flag} has no effect except in {', '.join(takers)}")


def _step(name: str, step: str, runs: int) -> AbstractContextManager[Callable[[int], None]]:
    click.echo(f"{name}: {step}, {runs:,} runs", err=True)
    return progress_bar(runs, " runs")
