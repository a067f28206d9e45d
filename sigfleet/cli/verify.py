"""`sigfleet verify`"""

import os
import time
from typing import TYPE_CHECKING, Any

import click

from sigfleet import _kernel
from sigfleet.cli.ranks import hostfile_option, ranks_in_use
from sigfleet.cli.summary import summary
from sigfleet.cli.terminal import progress_bar
from sigfleet.cluster.environment import launched
from sigfleet.cluster.hostfile import Hostfile
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.errors import ALL_VALID, SOME_NOT_VALID, SigfleetError
from sigfleet.common.nodes import usable_cores
from sigfleet.common.output import STANDARD_OUTPUT
from sigfleet.common.settings import ALGORITHMS, ALLOWABLE, BACKENDS, DEFAULT_TABLE_BYTES, Settings
from sigfleet.pipeline.intake import STANDARD_INPUT
from sigfleet.pipeline.job import Job

if TYPE_CHECKING:
    from sigfleet.cluster.world import World

_MEBIBYTE = 1 << 20


@click.command(
    epilog="Exit status: 0 if every record is valid, 1 if some record is not, 2 if the run could "
    "not start or finish.\n\nExample: sigfleet verify readings.jsonl --keys keys.jsonl -n 7"
)
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True, readable=False))
@click.option("--keys", metavar="PATH", help="The keyring. Without it, records' own keys are used.")
@click.option(
    "--format", type=click.Choice(["auto", "jsonl"]), expose_value=False, help="Of FILES."
)
@click.option(
    "-o", "--output", metavar="FILE", default=STANDARD_OUTPUT, help="Write verdicts here."
)
@click.option("--report", metavar="FILE", help="Write counts and per-node timings here, as JSON.")
@click.option(
    "--at",
    metavar="TIME",
    type=_kernel.parse_time,
    help="Hold keys' validity dates against this time.  [default: now]",
)
@click.option("--algorithm", type=click.Choice(ALGORITHMS), default="lanes", show_default=True)
@click.option("--backend", type=click.Choice(BACKENDS), default="auto", show_default=True)
@click.option(
    "-n",
    "--ranks",
    metavar="RANKS",
    type=click.IntRange(1, 4096),
    help="Start an MPI cluster of a master and RANKS - 1 workers.  "
    "[default: one process, or a rank for each slot of the hostfile]",
)
@hostfile_option
@click.option(
    "--threads",
    metavar="N",
    type=click.IntRange(1, 1024),
    help="Threads of each worker.  [default: every core in one process, 1 under MPI]",
)
@click.option(
    "--batch-size",
    metavar="N",
    type=click.IntRange(1, 1 << 30),
    help=f"Records that the master scatters at once.  [default: {DEFAULT_BATCH_SIZE} a worker]",
)
@click.option("--group-size", metavar="T", type=int, help="Signatures under one batch equation.")
@click.option(
    "--table-memory",
    metavar="MIB",
    type=click.IntRange(min=0),
    default=DEFAULT_TABLE_BYTES // _MEBIBYTE,
    show_default=True,
    help="Each worker's limit for the tables of busy keys.",
)
@click.option("--lenient-der", is_flag=True, help="Accept DER with a missing or spare 00.")
@click.option("--low-s", is_flag=True, help="Refuse signatures whose s exceeds n/2.")
@click.option(
    "--allow",
    type=click.Choice(ALLOWABLE),
    multiple=True,
    help="Trust digest_hex or SHA-1 under a keyring. Repeat it for both.",
)
@click.pass_obj
def verify(
    world: "World | None",
    /,
    files: tuple[str, ...],
    keys: str | None,
    output: str,
    report: str | None,
    at: float | None,
    ranks: int | None,
    hostfile: Hostfile | None,
    threads: int | None,
    batch_size: int | None,
    table_memory: int,
    **settings: Any,
) -> int:
    """Judge the signed records in FILES, or on standard input.

    Each record gets one verdict on standard output, in input order. Both are JSON Lines.
    """
    _require_usable_input(files)
    ranks = ranks_in_use(ranks, hostfile, default=hostfile.slots if hostfile else 1)
    job = Job(
        inputs=files or [STANDARD_INPUT],
        keyring_path=keys,
        output_path=output,
        report_path=report,
        settings=Settings(
            threads=threads or (len(usable_cores()) if ranks == 1 else 1),
            table_bytes=table_memory * _MEBIBYTE,
            **settings,
        ),
        ranks=ranks,
        hostfile=hostfile,
        batch_size=batch_size,
        now=time.time() if at is None else at,
    )
    verdicts_fill_terminal = output == STANDARD_OUTPUT and os.isatty(1)
    with progress_bar(_total_bytes(files), "B", shown=not verdicts_fill_terminal) as advance:
        account = job.run(world, advance)
    click.echo(summary(account), err=True)
    return ALL_VALID if account.tally.all_valid() else SOME_NOT_VALID


def _require_usable_input(files: tuple[str, ...]) -> None:
    if launched() and (not files or STANDARD_INPUT in files):
        raise SigfleetError(
            "standard input is unreliable under mpirun: name a file, or use -n in place of mpirun"
        )
    if not files and os.isatty(0):
        raise SigfleetError("name a file of records, or pipe one in; see sigfleet verify --help")


def _total_bytes(files: tuple[str, ...]) -> int | None:
    """None where the input is not all regular files."""
    return sum(map(os.path.getsize, files)) if files and all(map(os.path.isfile, files)) else None
