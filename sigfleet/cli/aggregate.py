"""`sigfleet aggregate`"""

import time
from typing import Any

import click

from sigfleet.cli.declaring import command, option
from sigfleet.cli.options import input_options, inputs_from, program_option, reading_options
from sigfleet.cli.summary import show_notes
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.keyring import KeyringData
from sigfleet.common.output import STANDARD_OUTPUT, json_lines, refuse_overwriting, write_whole
from sigfleet.common.reading import STANDARD_INPUT
from sigfleet.common.settings import Settings
from sigfleet.pipeline.sources.files import read_batches
from sigfleet.pipeline.sources.inputs import wait_briefly_for_standard_input
from sigfleet.schemes.keyrings import load_reader, programs_of


@command(example="sigfleet aggregate readings.jsonl --program mean.json --keys keys.jsonl")
@option(
    "--keys",
    metavar="PATH",
    required=True,
    multiple=True,
    help="A keyring, or one of several, with the programs' signers.",
)
@program_option(required=True, help="Which readings to add, with which weights. May be repeated.")
@input_options
@option("-o", "--output", metavar="FILE", default=STANDARD_OUTPUT, help="Write sums here.")
@reading_options
def aggregate(
    files: tuple[str, ...],
    keys: tuple[str, ...],
    format: str,
    at: float | None,
    output: str,
    **reading: Any,
) -> None:
    """Combine mklhs readings into signed sums.

    It makes one sum for each program. It needs the signers' public keys, and no secret. Check a
    sum with verify --program.
    """
    from sigfleet.schemes.interface import Claim
    from sigfleet.schemes.mklhs.aggregator import Aggregator
    from sigfleet.schemes.mklhs.groups import NAME
    from sigfleet.schemes.mklhs.trust import ring_of

    settings, now = Settings(**reading), time.time() if at is None else at
    programs = programs_of(settings)
    assert programs is not None
    files = inputs_from(files)
    refuse_overwriting([output], [*files, *keys, *(path for path, _ in settings.programs)])
    if files[0] == STANDARD_INPUT:
        wait_briefly_for_standard_input()
    keyring = KeyringData.read(keys, settings.gzip_ratio)
    reader = load_reader(settings, keyring)
    show_notes(reader.notes)

    aggregator, records = Aggregator(programs, ring_of(reader, now)), 0
    for batch in read_batches(files, format, settings, DEFAULT_BATCH_SIZE, now):
        claims = reader.read_batch(batch, now, all_keys=True).claims()
        aggregator.take(Claim(*claim) for scheme, *claim in claims if scheme == NAME)
        records += batch.records
    write_whole(output, json_lines(aggregator.records()))
    click.echo(f"Combined {aggregator.used:,} of {records:,} records.", err=True)
