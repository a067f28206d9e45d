"""The options that several commands share."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from sigfleet import _kernel
from sigfleet.cli.ranks import cluster_options
from sigfleet.cluster.environment import launched
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.nodes import usable_cores
from sigfleet.common.settings import (
    ALGORITHMS,
    ALLOWABLE,
    BACKENDS,
    DEFAULT_TABLE_BYTES,
    FORMATS,
    Settings,
)
from sigfleet.pipeline.intake import STANDARD_INPUT

Command = TypeVar("Command", bound=Callable[..., Any])

_MEBIBYTE = 1 << 20


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _field(text: str) -> tuple[str, str]:
    name, is_pair, path = text.partition("=")
    if not is_pair:
        raise ValueError(f"{text!r} is not NAME=PATH, such as key_id=device.eui")
    return name, path


def _program(path: str) -> tuple[str, str]:
    with explained(f"read the program {path}"):
        data = Path(path).read_bytes()
    try:
        return path, data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SigfleetError(f"cannot read the program {path}: it is not UTF-8 text") from None


program_option = click.option(
    "--program",
    "programs",
    metavar="FILE",
    type=_program,
    multiple=True,
    help="Which mklhs readings a sum takes, with which weights. Repeat it for more sums.",
)

input_options = together(
    click.argument("files", nargs=-1, type=click.Path(allow_dash=True, readable=False)),
    click.option(
        "--format", type=click.Choice(FORMATS), default="auto", show_default=True, help="Of FILES."
    ),
    click.option(
        "--at",
        metavar="TIME",
        type=_kernel.parse_time,
        help="Hold keys' validity dates against this time.  [default: now]",
    ),
)

file_options = together(
    click.option(
        "--keys",
        metavar="PATH",
        help="A keyring, a JWK set, a folder of key files, or one key file. "
        "Without it, records' own keys are used.",
    ),
    input_options,
)

reading_options = together(
    click.option(
        "--field",
        "fields",
        metavar="NAME=PATH",
        type=_field,
        multiple=True,
        help="Take a record's field from another column or from nested JSON, as in "
        "key_id=device.eui. A last [START:END] takes some of its bytes.",
    ),
    click.option(
        "--max-record-bytes",
        "record_bytes",
        metavar="N",
        default=Settings.record_bytes,
        show_default=True,
        help="A longer record is malformed.",
    ),
    click.option(
        "--max-nesting",
        "nesting",
        metavar="N",
        default=Settings.nesting,
        show_default=True,
        help="JSON that is nested deeper is malformed.",
    ),
    click.option(
        "--max-gzip-ratio",
        "gzip_ratio",
        metavar="N",
        default=Settings.gzip_ratio,
        show_default=True,
        help="Refuse gzip data that unpacks to more than N times its size.",
    ),
)

policy_options = together(
    click.option("--lenient-der", is_flag=True, help="Accept DER with a missing or spare 00."),
    click.option("--low-s", is_flag=True, help="Refuse signatures whose s exceeds n/2."),
    click.option(
        "--allow",
        type=click.Choice(ALLOWABLE),
        multiple=True,
        help="Trust digest_hex or SHA-1 under a keyring. Repeat it for both.",
    ),
    program_option,
)

# A command takes `ranks`, `hostfile` and `batch_size` by name.
engine_options = together(
    click.option("--algorithm", type=click.Choice(ALGORITHMS), default="lanes", show_default=True),
    click.option("--backend", type=click.Choice(BACKENDS), default="auto", show_default=True),
    click.option(
        "-n",
        "--ranks",
        metavar="RANKS",
        type=click.IntRange(1, 4096),
        help="Start an MPI cluster of a master and RANKS - 1 workers.  "
        "[default: one process, or a rank for each slot of the hostfile]",
    ),
    cluster_options,
    click.option(
        "--threads",
        metavar="N",
        type=click.IntRange(1, 1024),
        help="Threads of each worker.  [default: every core in one process, 1 under MPI]",
    ),
    click.option(
        "--batch-size",
        metavar="N",
        type=click.IntRange(1, 1 << 30),
        help=f"Records that the master scatters at once.  [default: {DEFAULT_BATCH_SIZE} a worker]",
    ),
    click.option(
        "--group-size", metavar="T", type=int, help="Signatures under one batch equation."
    ),
    click.option(
        "--table-memory",
        metavar="MIB",
        type=click.IntRange(min=0),
        default=DEFAULT_TABLE_BYTES // _MEBIBYTE,
        show_default=True,
        help="Each worker's limit for the tables of busy keys.",
    ),
)


def inputs_from(files: tuple[str, ...]) -> tuple[str, ...]:
    if launched() and (not files or STANDARD_INPUT in files):
        raise SigfleetError(
            "standard input is unreliable under mpirun: name a file, or use -n in place of mpirun"
        )
    if not files and os.isatty(0):
        raise SigfleetError("name a file of records, or pipe one in; see --help")
    return files or (STANDARD_INPUT,)


def settings_from(ranks: int, *, threads: int | None, table_memory: int, **others: Any) -> Settings:
    """From the rest of the engine's options, and those of reading and policy."""
    return Settings(
        threads=threads or (len(usable_cores()) if ranks == 1 else 1),
        table_bytes=table_memory * _MEBIBYTE,
        **others,
    )
