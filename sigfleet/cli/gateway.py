"""`sigfleet gateway`"""

import math
import os
from contextlib import closing

import click

from sigfleet.cli.terminal import progress_bar
from sigfleet.common.output import STANDARD_OUTPUT, refuse_overwriting


def _attack(text: str) -> tuple[str, float]:
    kind, _, rate = text.partition("=")
    try:
        return kind, float(rate)
    except ValueError:
        raise ValueError(f"{text!r} is not KIND=RATE, such as tamper=0.01") from None


def _positive(text: str) -> float:
    if not float(text) >= 0.001:  # Nor is NaN.
        raise ValueError(f"{text} is not a number of at least 0.001")
    return float(text)


@click.command(
    epilog="Example: sigfleet gateway --sensors 100 --readings 10000 --attack tamper=0.01 "
    "--keys-out keys.jsonl -o readings.jsonl"
)
@click.option("--sensors", metavar="N", type=click.IntRange(min=1), required=True)
@click.option(
    "--readings",
    metavar="TOTAL",
    type=click.IntRange(min=1),
    required=True,
    help="How many the sensors take. Loss and attacks make the records fewer or more.",
)
@click.option("--scheme", metavar="NAME", default="ecdsa", show_default=True)
@click.option("--curve", metavar="NAME", help="Or parameter set.  [default: the scheme's own]")
@click.option("--seed", metavar="N", default=0, show_default=True, help="Fixes keys and readings.")
@click.option(
    "--attack",
    "attacks",
    metavar="KIND=RATE",
    type=_attack,
    multiple=True,
    help="May be repeated. RATE is a share of the readings, from 0 to 1.",
)
@click.option("--loss", metavar="RATE", default=0.0, help="The chance of loss on each hop.")
@click.option("--delay", metavar="SECONDS", default=0.0, help="The mean delay of each hop.")
@click.option("--duplicates", metavar="RATE", default=0.0, help="The chance of a copy on each hop.")
@click.option("--hints", is_flag=True, help="Add the recovery_id that ecdsa-star uses.")
@click.option("--keys-out", metavar="FILE", help="Write the sensors' keyring here.")
@click.option("--truth", metavar="FILE", help="Write the verdict that each record should get here.")
@click.option("-o", "--output", metavar="FILE", help="Write records here.  [default: -]")
@click.option("--rate", metavar="N", type=_positive, help="At most so many records a second.")
@click.option(
    "--batch-size",
    metavar="N",
    type=click.IntRange(1, 1 << 20),
    default=1024,
    show_default=True,
    help="At most so many records in a write, request or message.",
)
def gateway(
    sensors: int,
    readings: int,
    scheme: str,
    curve: str | None,
    seed: int,
    attacks: tuple[tuple[str, float], ...],
    loss: float,
    delay: float,
    duplicates: float,
    hints: bool,
    keys_out: str | None,
    truth: str | None,
    output: str | None,
    rate: float | None,
    batch_size: int,
) -> None:
    """Simulate a sensor network under attack, and write or send what reaches its sink.

    \b
    KIND is one of:
      tamper       alters readings after they are signed
      replay       sends recorded readings again
      sybil        forges readings, under made-up names and real ones
      flood        sends junk
      blackhole    captures relays, which then drop everything
      wormhole     draws readings through a tunnel, unchanged
      hello-flood  makes sensors send to a neighbour that is out of their reach
    """
    from sigfleet.gateway.network import Network
    from sigfleet.gateway.radio import Radio
    from sigfleet.gateway.recording import File, deliver

    output = output or STANDARD_OUTPUT
    refuse_overwriting(filter(None, [output, keys_out, truth]))
    radio = Radio(loss, delay, duplicates)
    network = Network(sensors, curve, seed, dict(attacks), hints, scheme_name=scheme, radio=radio)
    records_fill_terminal = output == STANDARD_OUTPUT and os.isatty(1)
    with (
        closing(File(output)) as destination,
        progress_bar(readings, " readings", shown=not records_fill_terminal) as advance,
    ):
        deliver(
            network,
            readings,
            destination,
            keyring_path=keys_out,
            truth_path=truth,
            rate=rate or math.inf,
            batch_size=batch_size,
            on_progress=advance,
        )
