"""The options that several commands share."""

import os
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any

import click

from sigfleet import _kernel
from sigfleet.cli.declaring import option, together, whole_number
from sigfleet.cli.ranks import cluster_options
from sigfleet.cluster.environment import launched
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.errors import SigfleetError
from sigfleet.common.keyring import AuthorityPath, CrlPath
from sigfleet.common.reading import STANDARD_INPUT
from sigfleet.common.settings import (
    ALGORITHMS,
    ALLOWABLE,
    BACKENDS,
    DEFAULT_TABLE_BYTES,
    FILE_FORMATS,
    Settings,
)
from sigfleet.schemes.keyrings import program_at

VERDICT_STATUSES = (
    "0 if every record is valid, 1 if some record is not, 2 if the run could not start or finish."
)
KEYS_HELP = "A keyring, a JWK set, a folder of key files, or one key file. May be repeated."
MEBIBYTE = 1 << 20

_reading_option = partial(option, section="Reading records")
_policy_option = partial(option, section="Policy")
_engine_option = partial(option, section="Engine")


def field_pair(text: str) -> tuple[str, str]:
    name, is_pair, path = text.partition("=")
    if not is_pair:
        raise ValueError(f"{text!r} is not NAME=PATH, such as key_id=device.eui")
    return name, path


def _with_authorities_among_keys(command: Callable[..., Any]) -> Callable[..., Any]:
    """--ca counts as a keyring, so a command gets it and --crl among the paths of its `keys`."""

    @wraps(command)
    def joined(*arguments: Any, ca: list[str], crl: list[str], **options: Any) -> Any:
        options["keys"] += (*map(AuthorityPath, ca), *map(CrlPath, crl))
        return command(*arguments, **options)

    return joined


authority_options = together(
    option(
        "--ca",
        metavar="FILE",
        multiple=True,
        help="Trust the certificates that lead to these authorities, in PEM or DER. May be "
        "repeated.",
    ),
    option(
        "--crl",
        metavar="FILE",
        multiple=True,
        help="Refuse the certificates that these revocation lists name. May be repeated.",
    ),
    _with_authorities_among_keys,
)

files_argument = click.argument(
    "files", metavar="[FILE ... | -]", nargs=-1, type=click.Path(allow_dash=True, readable=False)
)

program_option = partial(
    option, "--program", "programs", metavar="FILE", type=program_at, multiple=True
)

variant_option = option(
    "--curve",
    "--variant",
    "variant",
    metavar="NAME",
    help="The scheme's curve or parameter set.  [default: its first; for ECDSA, P-256]",
)

input_options = together(
    files_argument,
    option(
        "--format",
        type=click.Choice(FILE_FORMATS),
        default="auto",
        help="The format of every file.",
    ),
    option(
        "--at",
        metavar="TIME",
        type=_kernel.parse_time,
        help="Compare keys' validity dates with this time.  [default: now]",
    ),
)

file_options = together(
    option(
        "--keys",
        metavar="PATH",
        multiple=True,
        help=f"{KEYS_HELP} Without it or --ca, records' own keys are used, which does not show who "
        "signed.",
    ),
    authority_options,
    input_options,
    option(
        "--time-field",
        metavar="PATH",
        help="Compare keys' validity dates with each record's time of receipt, in this column or "
        "member. It must be a time that you wrote: a thief would backdate a device's.",
    ),
)

key_field_options = together(
    _reading_option(
        "--key-field",
        "key_fields",
        metavar="NAME=COLUMN",
        type=field_pair,
        multiple=True,
        help="Take a keyring's field from another column or from nested JSON, as in "
        "key_id=Serial. May be repeated.",
    ),
    _reading_option(
        "--ignore-key-field",
        "ignored_key_fields",
        metavar="COLUMN",
        multiple=True,
        help="This column of a keyring limits no key, even if it looks so. May be repeated.",
    ),
)

reading_options = together(
    _reading_option(
        "--field",
        "fields",
        metavar="NAME=PATH",
        type=field_pair,
        multiple=True,
        help="Take a record's field from another column or from nested JSON, as in "
        "key_id=device.eui. A last [START:END] takes some of its bytes. May be repeated.",
    ),
    key_field_options,
    _reading_option(
        "--max-record-bytes",
        "record_bytes",
        metavar="N",
        default=Settings.record_bytes,
        help="A longer record is malformed.",
    ),
    _reading_option(
        "--max-nesting",
        "nesting",
        metavar="N",
        default=Settings.nesting,
        help="JSON that is nested deeper is malformed.",
    ),
    _reading_option(
        "--max-gzip-ratio",
        "gzip_ratio",
        metavar="N",
        default=Settings.gzip_ratio,
        help="Refuse gzip, zstd or Parquet data that unpacks to more than N times its size.",
    ),
)

policy_options = together(
    _policy_option("--lenient-der", is_flag=True, help="Accept DER with a missing or spare 00."),
    _policy_option("--low-s", is_flag=True, help="Refuse signatures whose s exceeds n/2."),
    _policy_option(
        "--allow",
        type=click.Choice(ALLOWABLE),
        multiple=True,
        help="Trust digest_hex or SHA-1 under a keyring. May be repeated.",
    ),
    program_option(section="Policy", help="Accept the mklhs sum of this program. May be repeated."),
)

replay_options = together(
    _policy_option(
        "--counter-field",
        metavar="NAME",
        help="Refuse replays, by this counter in each signed message. It needs --state, and "
        "--keys or --ca.",
    ),
    _policy_option(
        "--state",
        metavar="FILE",
        help="Keep the counters of replay protection in this file, which is created if needed.",
    ),
)

# A command takes `ranks`, `hostfile` and `batch_size` by name.
engine_options = together(
    _engine_option(
        "--algorithm",
        type=click.Choice(ALGORITHMS, case_sensitive=False),
        default=Settings.algorithm,
        help="How ECDSA signatures are checked. All give the same verdicts.",
    ),
    _engine_option(
        "--backend",
        type=click.Choice(BACKENDS),
        default=Settings.backend,
        help="The arithmetic: auto takes the fastest that the CPU has.",
    ),
    _engine_option(
        "--threads",
        metavar="N",
        type=whole_number(1, 1024),
        help="Threads of each worker.  [default: every core; under MPI, 1 unless --per-host]",
    ),
    _engine_option(
        "--batch-size",
        metavar="N",
        type=whole_number(1, 1 << 30),
        help=f"Records handed to the workers at once.  [default: {DEFAULT_BATCH_SIZE} a worker]",
    ),
    _engine_option(
        "--group-size",
        metavar="T",
        type=int,
        help="Signatures under one equation of a1, a2, a3 or ecdsa-star.  "
        "[default: the algorithm's own]",
    ),
    _engine_option(
        "--table-memory",
        metavar="MIB",
        type=whole_number(0),
        help="Each worker's limit for the tables of busy keys.  [default: "
        f"{DEFAULT_TABLE_BYTES // MEBIBYTE}, or less where memory is short]",
    ),
    cluster_options(min_ranks=1, default="one process, or a rank for each slot of the hostfile"),
    option(
        "--per-host",
        is_flag=True,
        section="Cluster",
        help="Run one worker on each host, with a thread for each core that it may use.",
    ),
)


def check_replay_options(
    counter_field: str | None, state: str | None, keys: tuple[str, ...]
) -> None:
    if counter_field is not None and state is None:
        raise SigfleetError("--counter-field needs --state FILE, where the counters are kept")
    if counter_field is not None and not keys:
        raise SigfleetError(
            "replay protection needs a keyring, which names the devices: --keys or --ca"
        )


def inputs_from(files: tuple[str, ...]) -> tuple[str, ...]:
    refuse_standard_input_under_mpirun(files or [STANDARD_INPUT])
    return files_or_standard_input(files)


def refuse_standard_input_under_mpirun(paths: Sequence[str]) -> None:
    if launched() and STANDARD_INPUT in paths:
        raise SigfleetError(
            "standard input is unreliable under mpirun: name a file, or use -n in place of mpirun"
        )


def files_or_standard_input(files: tuple[str, ...]) -> tuple[str, ...]:
    if not files and os.isatty(0):
        raise SigfleetError("name a file to read, or pipe one in; see --help")
    return files or (STANDARD_INPUT,)


def settings_from(
    ranks: int, *, threads: int | None, table_memory: int | None, per_host: bool, **others: Any
) -> Settings:
    """Settings from the engine, reading and policy options that a command does not take itself."""
    return Settings(
        threads=threads or (None if ranks == 1 or per_host else 1),
        table_bytes=None if table_memory is None else table_memory * MEBIBYTE,
        **others,
    )
